// What is built from src/. docs/architecture.md says why each output exists.
import { readdirSync, readFileSync } from 'node:fs';
import { posix, resolve, sep } from 'node:path';
import { dts } from 'rolldown-plugin-dts';
import { dashboard } from './tools/dashboard-plugin.js';

export const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

/** Each source file under its module's name, such as `circuit/circuit`. The dashboard's script is no part of them. */
const sources = Object.fromEntries(
  readdirSync('src', { recursive: true })
    .map((path) => path.replaceAll(sep, '/'))
    .filter((path) => path.endsWith('.ts') && !path.startsWith('admin/page/'))
    .sort()
    .map((path) => [path.replace(/(\.d)?\.ts$/, ''), `src/${path}`]),
);

const moduleOf = (builtFile) => posix.relative('dist', builtFile).replace(/\.js$/, '');
const inputOf = (modules) => Object.fromEntries(modules.map((name) => [name, sources[name]]));

/** The module of each subpath. */
export const entriesOf = ({ exports }) =>
  Object.values(exports).flatMap((subpath) => (subpath.default ? moduleOf(subpath.default) : []));

const command = moduleOf(manifest.bin.recloser);

/** No module imports it. The SQLite store starts it as a thread, and looks for it beside its own file. */
const worker = Object.keys(sources).find((name) => name.endsWith('sqlite/worker'));

/** Dependencies stay outside, where users can update them. Functions and classes keep their names, for stack traces. */
const bundle = ({ output, ...options }) => ({
  platform: 'node',
  external: (specifier, importer, isResolved) => Boolean(importer) && !isResolved && !specifier.startsWith('.'),
  resolve: { extensionAlias: { '.js': ['.ts', '.d.ts'] } },
  plugins: [dashboard],
  preserveEntrySignatures: 'strict',
  // On a busy machine, this would print a report about slow plugins.
  checks: { bundlerTimings: false },
  ...options,
  output: { chunkFileNames: 'bundle/[name].js', minifyInternalExports: false, comments: { jsdoc: false }, ...output },
});

/**
 * Node spends longer on finding a small module than on compiling it, so the code of the main entry point is in two files.
 * One has what `createCircuit` needs. The other has the rest, which a user's bundler can then drop whole.
 * A group takes the module that it names and all that this imports.
 */
const isMainEntry = (id) => id === resolve(sources.index);
const definesCreateCircuit = (id, graph) =>
  !isMainEntry(id) && graph.getModuleInfo(id).exports.includes('createCircuit');
const groups = [
  { name: (id, graph) => (definesCreateCircuit(id, graph) ? 'circuit' : null), debugName: 'circuit', priority: 1 },
  { name: 'extras', test: isMainEntry },
];

/**
 * Each of `modules` keeps its path and its exports. Code that several of them use is written once, so each class exists once.
 * They are not minified, since that would save little time in loading and make stack traces unreadable.
 */
export const esModules = (modules, dir) =>
  bundle({
    input: inputOf([...modules, worker]),
    // An inlined constant leaves an import with no names behind, which users' bundlers warn about.
    optimization: { inlineConst: false },
    output: { dir, codeSplitting: { groups } },
  });

/** The library and its declarations for loaders that cannot require an ES module, such as Jest's. Node never loads it. */
export const commonJs = (entries, dir) => [
  bundle({
    input: inputOf([...entries, worker]),
    plugins: [dashboard, markAsCommonJs],
    output: {
      dir,
      format: 'cjs',
      minify: {
        compress: { target: 'node20', keepNames: { function: true, class: true } },
        mangle: { toplevel: false, keepNames: true },
      },
    },
  }),
  // Of the declarations that tsc wrote, this keeps those that the public types need.
  // The plugin stays at 0.23, because later versions do not support Node 20. It never loads TypeScript, so `overrides` in
  // package.json lets it install beside TypeScript 7.
  bundle({
    input: Object.fromEntries(entries.map((name) => [name, `dist/${name}.d.ts`])),
    plugins: [dts({ dtsInput: true })],
    // With 'strict', an entry point that another imports is rewritten, and the classes that it exports as types become values.
    preserveEntrySignatures: 'allow-extension',
    output: { dir, comments: true },
  }),
];

/** Loaders and TypeScript take a file's module system from the nearest package.json. */
const markAsCommonJs = {
  name: 'mark-as-commonjs',
  generateBundle() {
    this.emitFile({
      type: 'asset',
      fileName: 'package.json',
      source: '{ "type": "commonjs", "sideEffects": false }\n',
    });
  },
};

export default [
  // Every module is an entry point, so that a test can import any of them and get the same classes as users do.
  esModules(
    Object.keys(sources).filter((name) => name !== command),
    'dist',
  ),
  ...commonJs(entriesOf(manifest), 'dist/cjs'),
  // The command shares its process with no other code, so it has its own copy of the library, split at each `import()`.
  bundle({
    input: { [command]: sources[command], 'command/worker': sources[worker] },
    output: { dir: 'dist', chunkFileNames: 'command/[name].js' },
  }),
];
