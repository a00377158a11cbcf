// Compiles src/ into dist/, from nothing, so that a deleted source file is never packed.
import { execSync } from 'node:child_process';
import { chmodSync, rmSync } from 'node:fs';
import { bundleDashboard } from './bundle-dashboard.js';
import { bundleCommand, bundleCommonJs, bundleMainEntry } from './bundle-library.js';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no-install tsc', { stdio: 'inherit' });
await bundleDashboard();
await Promise.all([bundleCommonJs(), bundleCommand()]);
chmodSync('dist/cli/main.js', 0o755);
// This comes last, because it overwrites the modules that the other bundles read.
await bundleMainEntry();
