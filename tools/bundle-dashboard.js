// Makes src/admin/page into one HTML document. With no file to fetch beside it, it works at any path, with or without a
// slash at the end.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const PAGE = 'src/admin/page';

/** Writes the module that src/admin/dashboard.d.ts declares. */
export async function bundleDashboard() {
  const [script, style] = await Promise.all([bundle('main.ts'), bundle('styles/main.css')]);
  const parts = {
    icon: `<link rel="icon" href="data:image/svg+xml;base64,${readFileSync(`${PAGE}/icon.svg`, 'base64')}">`,
    style: `<style>${style}</style>`,
    script: `<script type="module">${script}</script>`,
  };
  const html = readFileSync(`${PAGE}/index.html`, 'utf8').replace(/<!-- (\w+) -->/g, (_, name) => parts[name]);
  const allowed = `script-src '${hashOf(script)}'; style-src '${hashOf(style)}'`;
  const exports = Object.entries({ html, allowed }).map(
    ([name, text]) => `export const ${name} = ${JSON.stringify(text)};\n`,
  );
  writeFileSync('dist/admin/dashboard.js', exports.join(''));
}

/** uPlot goes into the bundle, with its licence, so that the page needs no other host and the package no dependency. */
async function bundle(file) {
  // A browser hashes the text with its line ends made LF.
  const licence = readFileSync('node_modules/uplot/LICENSE', 'utf8').replaceAll('\r', '');
  const notice = `/*! Includes uPlot.\n\n${licence}\n*/`;
  const { outputFiles } = await build({
    entryPoints: [`${PAGE}/${file}`],
    banner: { js: notice, css: notice },
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    write: false,
  });
  return outputFiles[0].text;
}

function hashOf(text) {
  return `sha256-${createHash('sha256').update(text).digest('base64')}`;
}
