// Compiles src/ into dist/, from nothing, so that a deleted source file is never packed.
import { execSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { bundleDashboard } from './bundle-dashboard.js';
import { bundleCommonJs, bundleMainEntry } from './bundle-library.js';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no-install tsc', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
await bundleDashboard();
await bundleCommonJs();
// This comes last, because it overwrites the modules that the CommonJS build reads.
await bundleMainEntry();
