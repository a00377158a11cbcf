// The manual's pages, and the examples in them.
import { readdirSync, readFileSync } from 'node:fs';

const manual = readdirSync('docs').map((name) => `docs/${name}`);
export const pages = ['README.md', 'CHANGELOG.md', 'bench/README.md', ...manual].filter((page) => page.endsWith('.md'));

/** A page's blocks of code in one language. One that the reader saves as a file has its `name` in its first line. */
export function examplesIn(page, language) {
  const blocks = readFileSync(page, 'utf8').matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'gms'));
  return [...blocks].map(([, code]) => ({ code, name: /^\/\/ (\S+\.m[jt]s)\n/.exec(code)?.[1] }));
}

/** The first block of that language which has this text. */
export function exampleWith(page, language, text) {
  return examplesIn(page, language).find(({ code }) => code.includes(text)).code;
}

/** The guard that docs/sending-webhooks.md has the reader copy. */
export const PUBLIC_ONLY = { name: 'public-only.mts', code: readFileSync('examples/webhooks/public-only.ts', 'utf8') };
