// Chooses the tests of `npm run test:quick`, mostly by what they import.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** Each of these means that a test starts another process, a browser or a gateway. */
const SLOW_IMPORT = /^node:child_process$|^playwright|\/(dist|src)\/(admin|gateway|cli)\//;

/** These import nothing slow, but each takes over five seconds. */
const SLOW_FILES = [
  'test/backlog/fates.test.ts',
  'test/circuit/simulation.test.ts',
  'test/circuit/stalls.test.ts',
  'test/clients/backlog.test.ts',
  'test/stores/sqlite.test.ts',
];

/** The other test files that import nothing slow, either themselves or through a helper. */
export function quickTests() {
  const files = readdirSync('test', { recursive: true }).map((file) => `test/${file}`);
  return files.filter((file) => file.endsWith('.test.ts') && !SLOW_FILES.includes(file) && !importsSomethingSlow(file));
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
