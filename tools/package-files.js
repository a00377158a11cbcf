// Finds the built files that an entry point needs.
import { readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** No file imports it: the SQLite store starts it as a thread. */
export const SQLITE_WORKER = 'dist/stores/sqlite/worker.js';

export const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

/** The ES module of each subpath, such as `dist/index.js`. */
export function entryPoints(exports) {
  return Object.values(exports).flatMap((subpath) => (subpath.default ? posix.normalize(subpath.default) : []));
}

export const declarationOf = (file) => file.replace(/\.js$/, '.d.ts');
export const commonJsOf = (file) => file.replace('dist/', 'dist/cjs/');

const RELATIVE_IMPORT = /\b(?:from |import[ (]|require\()['"](\.[^'"]+\.js)['"]/g;

/** The given modules or declarations, and all that they import, directly or not. Other packages are left out. */
export function withImports(files) {
  const found = new Set(files);
  for (const file of found) {
    for (const [, specifier] of readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)) {
      const imported = posix.join(posix.dirname(file), specifier);
      found.add(file.endsWith('.d.ts') ? declarationOf(imported) : imported);
    }
  }
  return [...found];
}
