// The library again, in dist/cjs/, for loaders that cannot require an ES module, such as Jest's. Node never loads it.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const WORKER = 'dist/stores/sqlite/worker.js';
const OWN_URL = "require('node:url').pathToFileURL(__filename).href";

const withoutImportMeta = {
  name: 'without-import-meta',
  setup({ onLoad }) {
    onLoad({ filter: /\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', OWN_URL),
    }));
  },
};

export async function buildCommonJs() {
  // File by file, so that the subpaths share their classes.
  await build({
    entryPoints: await libraryFiles(),
    outbase: 'dist',
    outdir: 'dist/cjs',
    format: 'cjs',
    platform: 'node',
    plugins: [withoutImportMeta],
    logLevel: 'error',
  });
  // TypeScript takes a declaration's module system from the nearest package.json, so copies will do.
  for (const file of readdirSync('dist', { recursive: true })) {
    const isLibraryType = file.endsWith('.d.ts') && !/^(cli|admin|gateway)\b/.test(file);
    if (isLibraryType) cpSync(`dist/${file}`, `dist/cjs/${file}`);
  }
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
}

/** Every file that a subpath, or the SQLite thread, can load. */
async function libraryFiles() {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const { metafile } = await build({
    entryPoints: [...Object.values(exports).flatMap((subpath) => subpath.default ?? []), WORKER],
    outdir: 'dist/cjs',
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    metafile: true,
    write: false,
  });
  return Object.keys(metafile.inputs);
}
