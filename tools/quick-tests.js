// Chooses the tests of `npm run test:quick` by what they import, so that nobody has to keep a list.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** Each of these means that a test starts another process, a browser or a gateway. */
const SLOW_IMPORT = /^node:child_process$|^playwright|\/(dist|src)\/(admin|gateway|cli)\//;

/** The test files that import nothing slow, either themselves or through a helper. */
export function quickTests() {
  const files = readdirSync('test', { recursive: true }).map((file) => `test/${file}`);
  return files.filter((file) => file.endsWith('.test.ts') && !importsSomethingSlow(file));
}

function importsSomethingSlow(testFile) {
  const files = new Set([testFile]);
  for (const file of files) {
    for (const [, specifier] of readFileSync(file, 'utf8').matchAll(/ from '([^']+)'/g)) {
      if (SLOW_IMPORT.test(specifier)) return true;
      const helper = posix.join(posix.dirname(file), specifier).replace(/\.js$/, '.ts');
      if (helper.endsWith('.ts') && existsSync(helper)) files.add(helper);
    }
  }
  return false;
}
