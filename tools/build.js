// Compiles src/ into dist/, from nothing, so that a deleted source file is never packed.
import { execSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync } from 'node:fs';
import { build } from 'esbuild';
import { bundleCommonJs, bundleMainEntry } from './bundle-library.js';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no-install tsc', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
await Promise.all([bundleDashboard(), bundleCommonJs()]);
// This comes last, because it overwrites the modules that the CommonJS build reads.
await bundleMainEntry();

/** uPlot goes into the bundle, with its licence, so that the page needs no other host and the package no dependency. */
async function bundleDashboard() {
  const page = 'src/admin/page';
  const notice = `/*! Includes uPlot.\n\n${readFileSync('node_modules/uplot/LICENSE', 'utf8')}\n*/`;
  await build({
    entryPoints: [
      { in: `${page}/index.html`, out: 'index' },
      { in: `${page}/icon.svg`, out: 'icon' },
      { in: `${page}/main.ts`, out: 'dashboard' },
      { in: `${page}/styles/main.css`, out: 'dashboard' },
    ],
    outdir: 'dist/admin/page',
    loader: { '.html': 'copy', '.svg': 'copy' },
    banner: { js: notice, css: notice },
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
  });
}
