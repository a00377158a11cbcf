// Bundles the modules that tsc wrote to dist/. Functions and classes keep their names, for stack traces.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { build } from 'rolldown';
import { commonJsOf, declarationOf, entryPoints, manifest, SQLITE_WORKER, withImports } from './package-files.js';
import { publicDeclarations } from './public-declarations.js';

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
  for (const [file, text] of publicDeclarations(entries.map(declarationOf))) {
    mkdirSync(dirname(commonJsOf(file)), { recursive: true });
    writeFileSync(commonJsOf(file), text);
  }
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

/**
 * Joins the command's hundreds of modules into a few files in dist/command/, split wherever the source has an `import()`.
 * The command shares its process with no other code, so it can have its own copy of the library. Dependencies stay
 * outside, where users can update them.
 */
export function bundleCommand() {
  // The SQLite store looks for its thread's file beside its own.
  const input = { 'cli/main': 'dist/cli/main.js', 'command/worker': SQLITE_WORKER };
  return bundleAs(input, { dir: 'dist', chunkFileNames: 'command/[name].js' });
}

/** Each of `files` keeps its path and its exports. */
function bundle(files, output) {
  return bundleAs(Object.fromEntries(files.map((file) => [file.slice('dist/'.length, -'.js'.length), file])), output);
}

/** `input` gives each entry point under the name that it is written to. Code that several of them use is written once. */
function bundleAs(input, output) {
  return build({
    input,
    external: (specifier, importer, isResolved) => Boolean(importer) && !isResolved && !specifier.startsWith('.'),
    platform: 'node',
    preserveEntrySignatures: 'strict',
    output: { chunkFileNames: 'bundle/[name].js', minifyInternalExports: false, comments: { jsdoc: false }, ...output },
  });
}
