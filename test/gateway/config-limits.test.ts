import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { loadConfig, readConfig } from '../../dist/gateway/config/load.js';
import { RECLOSER, runNode } from '../support/command.js';
import { configFile } from '../support/config.js';
import { scratchFile } from '../support/scratch.js';

const SIZE = 4_000_000;
const BASE = 'services: { a: { url: "http://127.0.0.1:4000" } }\nroutes:\n  - path: /\n    service: a\n';

const fill = (text) => text.repeat(SIZE / text.length);
const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');
const withJson = (json) => configFile(`${BASE}    fallback:\n      json: ${json}`);
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);

/** `recloser check`, in a heap of 128 MiB. */
const check = (file) => runNode(['--max-old-space-size=128', RECLOSER, 'check', file]).ended;

test.each([
  ['nested brackets', fill('['), 'is nested more than 100 deep'],
  ['nested lists', fill('- '), 'is nested more than 100 deep'],
  ['ever deeper indentation', lines(2_000, (index) => `${' '.repeat(index)}a:`), ':102: the file is nested more'],
  ['tiny values', `[${fill('1,')}]`, 'has over 250000 YAML tokens'],
  ['stray commas', `[${','.repeat(240_000)}]`, 'is not valid YAML'],
  ['unknown keys', BASE + lines(45_000, (index) => `k${index}: 1`), ':5: k0 is not an option'],
  ['aliases that double', lines(40, (n) => `a${n}: &a${n} [${n ? `*a${n - 1}, *a${n - 1}` : 1}]`), 'too many aliases'],
  ['aliases that nest', lines(200, (n) => `a${n}: &a${n} [${n ? `*a${n - 1}` : 1}]`), 'is nested more than 100'],
])('a file of %s is refused in a small heap', async (_, text, problem) => {
  expect(await check(configFile(text))).toMatchObject({ code: 1, stderr: expect.stringContaining(problem) });
});

test.each([
  ['a 4 MB fallback', `${BASE}    fallback:\n      body: '${fill('text ')}'`],
  ['ten thousand routes', BASE + lines(10_000, (index) => `  - path: /r${index}\n    service: a`)],
])('a file with %s is read in a small heap', async (_, text) => {
  expect(await check(configFile(text))).toMatchObject({ code: 0, stderr: '' });
});

test('a file may be nested exactly 100 deep', () => {
  expect(loadConfig(withJson(nested(96)), {}).routes).toHaveLength(1);
  expect(() => loadConfig(withJson(nested(97)), {})).toThrow('is nested more than 100 deep');
});

test('a device that never ends is refused', async () => {
  await expect(readConfig('/dev/zero', {})).rejects.toThrow('is larger than 4 MiB');
});

test('a pipe is read to its end, and one that nothing writes to is refused', async () => {
  const pipe = scratchFile('recloser.yaml');
  execFileSync('mkfifo', [pipe]);
  await expect(readConfig(pipe, {})).rejects.toThrow('it is a pipe that nothing writes to');

  const [checked] = await Promise.all([check(pipe), writeFile(pipe, `# ${'-'.repeat(200_000)}\n${BASE}`)]);

  expect(checked.code).toBe(0);
});

test('limits reach the plan, and those that are left out keep their defaults', () => {
  const limitsIn = (limits) => loadConfig(configFile(`${BASE}limits: { ${limits} }`), {}).limits;

  expect(limitsIn('connections: 10, bodies: 1MB')).toStrictEqual({ connections: 10, maxBuffered: 1e6 });
  expect(limitsIn('streams: 5, staleCache: 1kB, headersTimeout: 2s, idleTimeout: 1h')).toStrictEqual({
    streams: 5,
    staleBytes: 1_000,
    headers: 2_000,
    idle: 3_600_000,
  });
});

test.each([
  ['limits: { connections: 0.5 }', 'limits.connections is not valid; give a whole number above zero'],
  ['limits: { idleTimeout: 30d }', 'limits.idleTimeout is too long; give a time up to 1d'],
  ['limits: { connections: 10, streams: 11 }', 'limits.streams is above limits.connections'],
  ['    backlog: true\nlimits: { bodies: 8MiB }', ':5: routes[0].backlog takes bodies of up to 10485760 bytes'],
  ['    backlog: { maxBody: 33MB }\nlimits: { bodies: 32MB }', 'can never fit in limits.bodies'],
])('%j is refused', (rest, problem) => {
  expect(() => loadConfig(configFile(BASE + rest), {})).toThrow(problem);
});
