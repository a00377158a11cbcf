// Makes src/admin/page into one HTML document. With no file to fetch beside it, it works at any path, with or without a
// slash at the end.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { bundleAsync } from 'lightningcss';
import { build } from 'rolldown';

const PAGE = 'src/admin/page';

/** Every output gets the same text, so it is made once. */
let code;

/** A Rolldown plugin that supplies the module which src/admin/dashboard.d.ts declares. */
export const dashboard = {
  name: 'dashboard',
  load: { filter: { id: '**/admin/dashboard.d.ts' }, handler: () => (code ??= moduleText()) },
};

async function moduleText() {
  const script = licenceOf('uPlot') + licenceOf('Preact') + (await bundleScript());
  const style = licenceOf('uPlot') + (await bundleStyle());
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
  return { code: exports.join(''), moduleType: 'js' };
}

async function bundleScript() {
  const { output } = await build({
    input: `${PAGE}/main.tsx`,
    transform: { target: 'es2022' },
    output: { minify: true, comments: false },
    write: false,
  });
  return output[0].code;
}

/** Rolldown does not read CSS, so Lightning CSS joins the styles. */
async function bundleStyle() {
  const resolver = { resolve: (specifier, importer) => createRequire(importer).resolve(specifier) };
  const filename = resolve(PAGE, 'styles/main.css');
  return (await bundleAsync({ filename, resolver, minify: true })).code.toString();
}

/** A library goes into the bundle, with its licence, so that the page needs no other host and the package no dependency. */
function licenceOf(library) {
  // A browser hashes the text with its line ends made LF.
  const licence = readFileSync(`node_modules/${library.toLowerCase()}/LICENSE`, 'utf8').replaceAll('\r', '');
  return `/*! Includes ${library}.\n\n${licence}\n*/\n`;
}

function hashOf(text) {
  return `sha256-${createHash('sha256').update(text).digest('base64')}`;
}
