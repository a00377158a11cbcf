// Bundles the modules that tsc wrote to dist/. Functions and classes keep their names, for stack traces.
import { cpSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'rolldown';
import { commonJsOf, declarationOf, entryPoints, manifest, SQLITE_WORKER, withImports } from './package-files.js';

/**
 * Node spends longer on finding a small module than on compiling it. So the code of the main entry point moves into
 * two files in dist/bundle/, and each module that it came from is replaced with a re-export. The stores, the gateway
 * and the tests still import those modules, and get the same classes as users do.
 *
 * One file has what `createCircuit` needs, and the other has the rest, which a user's bundler can then drop whole.
 */
export async function bundleMainEntry() {
  const modules = withImports(['dist/index.js']);
  const circuit = new Set(withImports(['dist/circuit/circuit.js']).map((file) => resolve(file)));
  await bundle(modules, {
    dir: 'dist',
    codeSplitting: {
      groups: [
        { name: 'circuit', test: (file) => circuit.has(file) },
        { name: 'extras', test: (file) => file !== resolve('dist/index.js') },
      ],
    },
  });
}

/** The library again, in dist/cjs/, for loaders that cannot require an ES module, such as Jest's. Node never loads it. */
export async function bundleCommonJs() {
  const entries = entryPoints(manifest.exports);
  const compress = { target: 'node20', keepNames: { function: true, class: true } };
  const minify = { compress, mangle: { toplevel: false, keepNames: true } };
  await bundle([...entries, SQLITE_WORKER], { dir: 'dist/cjs', format: 'cjs', minify });
  // TypeScript takes a declaration's module system from the nearest package.json, so copies will do.
  for (const file of withImports(entries.map(declarationOf))) cpSync(file, commonJsOf(file));
  writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
}

/**
 * Writes the ES modules of `recloser-core` to `dir`. No gateway imports single modules there, so each entry point becomes
 * one file. The two files of `bundleMainEntry` stay apart, for users' bundlers.
 */
export function bundleCore(entries, dir) {
  const groups = ['circuit', 'extras'].map((name) => ({
    name,
    test: (file) => file === resolve(`dist/bundle/${name}.js`),
  }));
  return bundle([...entries, SQLITE_WORKER], { dir, codeSplitting: { groups } });
}

/** Each of `files` keeps its path and its exports. Code that several of them use is written once. */
function bundle(files, output) {
  return build({
    input: Object.fromEntries(files.map((file) => [file.slice('dist/'.length, -'.js'.length), file])),
    external: (specifier, importer, isResolved) => Boolean(importer) && !isResolved && !specifier.startsWith('.'),
    platform: 'node',
    preserveEntrySignatures: 'strict',
    output: { chunkFileNames: 'bundle/[name].js', minifyInternalExports: false, comments: { jsdoc: false }, ...output },
  });
}
