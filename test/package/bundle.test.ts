import { existsSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

/** What it takes today, with a little room. docs/performance.md gives the figure. */
const MOST_GZIPPED_BYTES = 42_500;

async function bundle(contents, platform = 'neutral') {
  const { outputFiles, metafile, warnings } = await build({
    stdin: { contents, resolveDir: '.' },
    bundle: true,
    minify: true,
    platform,
    format: 'esm',
    external: ['node:*'],
    metafile: true,
    write: false,
  });
  const [output] = Object.values(metafile.outputs);
  return { code: outputFiles[0].contents, loaded: metafile.inputs, kept: Object.keys(output.inputs), warnings };
}

test('the main entry loads no dependency and no node: module', async () => {
  const { loaded } = await bundle("export * from 'recloser'");
  const imported = Object.values(loaded).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(imported).toContain('dist/bundle/circuit.js');
  expect(imported.filter((path) => !path.startsWith('dist/'))).toEqual([]);
});

test('createCircuit alone brings no backlog, fleet, group, hosts or fetch along, and stays within its size', async () => {
  const { code, kept } = await bundle("export { createCircuit } from 'recloser'");
  // The bundle names each module that went into it, in a comment.
  const modules = kept
    .filter(existsSync)
    .flatMap((path) => readFileSync(path, 'utf8').match(/(?<=^\/\/ )src.*/gm) ?? []);
  expect(modules).toContain('src/circuit/circuit.ts');
  expect(modules.filter((path) => /backlog|fleet|group|hosts|fetch/.test(path))).toEqual([]);
  expect(gzipSync(code).length).toBeLessThanOrEqual(MOST_GZIPPED_BYTES);
});

test('a bundle that both imports and requires the package holds it once', async () => {
  const { kept } = await bundle("export * from 'recloser'; export const required = require('recloser')", 'node');
  expect(kept.filter((path) => path.endsWith('/circuit.js'))).toEqual(['dist/bundle/circuit.js']);
});

test.each(['admin', 'otel', 'postgres', 'prometheus', 'redis', 'sqlite', 'testing'])(
  'recloser/%s bundles with no warning',
  async (subpath) => {
    expect((await bundle(`export * from 'recloser/${subpath}'`, 'node')).warnings).toEqual([]);
  },
);

test('the main entry is three files, since Node is slow to load many', async () => {
  const { loaded } = await bundle("export * from 'recloser'");
  expect(Object.keys(loaded).filter((path) => path.startsWith('dist/'))).toHaveLength(3);
});
