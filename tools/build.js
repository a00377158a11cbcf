// Builds dist/ from nothing, so that a deleted source file is never packed.
import { execSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { build } from 'rolldown';
import outputs, { manifest } from '../rolldown.config.js';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no-install tsc --emitDeclarationOnly', { stdio: 'inherit' });
await build(outputs);
chmodSync(manifest.bin.recloser, 0o755);
