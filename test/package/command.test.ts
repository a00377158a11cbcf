// What the built command loads. Its start-up time and its idle memory are mostly that.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { RECLOSER, runNode, serveWith, serviceProcess } from '../support/command.js';

const folder = mkdtempSync(join(tmpdir(), 'recloser-command-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const dependencies = Object.keys(JSON.parse(readFileSync('package.json', 'utf8')).dependencies);

/** With this, Node names on standard error each file that it loads. */
const env = { ...process.env, NODE_DEBUG: 'esm,module' };

function loadedBy({ code, stderr }) {
  expect(code).toBe(0);
  return {
    packages: dependencies.filter((name) => stderr.includes(`/node_modules/${name}/`)),
    ownFiles: new Set(stderr.replaceAll(/\/node_modules\/\S*/g, '').match(/\/dist\/[\w/-]+\.js/g)).size,
  };
}

async function loadedByGateway(...flags) {
  const { child, ended } = await serveWith({ env, cwd: folder }, '--upstream', (await serviceProcess()).url, ...flags);
  child.kill();
  return loadedBy(await ended);
}

test('the help loads no dependency but commander', async () => {
  expect(loadedBy(await runNode([RECLOSER, '--help'], { env }).ended).packages).toEqual(['commander']);
});

test('check loads the config reader, and no HTTP client or log', async () => {
  const file = join(folder, 'recloser.yaml');
  const config = { services: { orders: { url: 'http://127.0.0.1:4000' } }, routes: [{ path: '/', service: 'orders' }] };
  writeFileSync(file, JSON.stringify(config));
  const { packages } = loadedBy(await runNode([RECLOSER, 'check', file], { env }).ended);
  expect(packages).toEqual(['commander', 'lru-cache', 'yaml', 'zod']);
});

test("a gateway with flags loads few files, and no driver, config reader, metrics or terminal's format", async () => {
  const { packages, ownFiles } = await loadedByGateway();
  expect(packages).toEqual(['commander', 'lru-cache', 'pino', 'undici']);
  expect(ownFiles).toBeGreaterThan(1);
  expect(ownFiles).toBeLessThan(25);
});

test('an admin port adds the metrics', async () => {
  expect((await loadedByGateway('--admin', '127.0.0.1:0')).packages).toContain('prom-client');
});
