// Compiles src/ into dist/, from nothing, so that a deleted source file is never packed.
import { execSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no-install tsc', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
