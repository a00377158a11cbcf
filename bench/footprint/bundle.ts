import assert from 'node:assert/strict';
import { posix, relative, sep } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build, type Plugin } from 'esbuild';
import { format } from '../statistics.js';

/**
 * The source files of each feature. A feature comes before those whose code it uses.
 * Each is on by default, or is a method or an option of every circuit, so a user's bundler cannot drop it.
 */
const FEATURES = {
  'the pacer': /\/pacer[/.]/,
  coalescing: /\/coalesce\./,
  'stale answers': /\/(layers\/(stale|kept-response)|http\/stale-cache)\b/,
  'retries and hedges': /\/layers\/(retry|hedge)\b/,
  'refusing one operation': /\/gates\/[\w-]*operation/,
  'streams and bodies': /\/(stream|body|held-successes)\./,
  'protect and proxy': /\/adapters\/(protect|proxy)\./,
  'limits and waiting': /\/(gates\/limit|circuit\/queue)\./,
  "reading clients' answers and errors": /\/http\//,
  'checking options': /\/(readers|settings|call-options)\./,
};

/** What `createCircuit` adds to a user's bundle, and how much that falls as one feature after another is left out. */
export async function bundleSizes(): Promise<Record<string, string>> {
  const kilobytes = (bytes: number): string => `${format(bytes / 1_000, 1)} kB`;
  const rows: Record<string, string> = { 'createCircuit, minified and gzipped': kilobytes(await gzipped('recloser')) };
  // The features are weighed in the source, where each has files of its own.
  const leftOut: RegExp[] = [];
  let remaining = await gzipped('./src/index.ts');
  for (const [feature, files] of Object.entries(FEATURES)) {
    leftOut.push(files);
    const without = await gzipped('./src/index.ts', leftOut);
    assert.ok(without < remaining, `no file belongs to ${feature}`);
    rows[`of which ${feature}`] = kilobytes(remaining - without);
    remaining = without;
  }
  return { ...rows, 'of which the rest': kilobytes(remaining) };
}

async function gzipped(entry: string, leftOut: readonly RegExp[] = []): Promise<number> {
  const leaveOut: Plugin = {
    name: 'leave out',
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
        const file = posix.join(relative('.', resolveDir).replaceAll(sep, '/'), path);
        return leftOut.some((files) => files.test(file)) ? { path: 'left-out', external: true } : undefined;
      }),
  };
  const { outputFiles } = await build({
    stdin: { contents: `export { createCircuit } from '${entry}'`, resolveDir: '.' },
    bundle: true,
    minify: true,
    platform: 'neutral',
    plugins: [leaveOut],
    write: false,
  });
  const code = outputFiles.map(({ text }) => text).join('');
  return gzipSync(code.replace(/import(\{[^}]*\}from)?"left-out";/g, '')).length;
}
