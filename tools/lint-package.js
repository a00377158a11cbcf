// Packs both packages, and has publint and attw check that their files, exports and types agree for every kind of user.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const folder = mkdtempSync(join(tmpdir(), 'recloser-lint-'));
const run = (program, ...args) => execFileSync(program, args, { stdio: 'inherit' });

try {
  run('npm', 'pack', '--silent', '--pack-destination', folder);
  run(process.execPath, 'tools/pack-core.js', folder);
  for (const tarball of readdirSync(folder).map((name) => join(folder, name))) {
    run('npx', '--no-install', 'publint', 'run', '--strict', tarball);
    run('npx', '--no-install', 'attw', '--no-definitely-typed', tarball);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
