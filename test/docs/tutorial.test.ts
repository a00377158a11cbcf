// Follows docs/tutorial.md step by step, with the page's own files, as real processes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { examplesIn } from './pages.js';

const page = 'docs/tutorial.md';
// Inside the package, so that the files can import it by name.
const folder = resolve('.recloser/tutorial');

beforeAll(async () => {
  const placeholder = createServer();
  await once(placeholder.listen(0, '127.0.0.1'), 'listening');
  const { port } = placeholder.address();
  await once(placeholder.close(), 'close');

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const { code, name } of examplesIn(page, 'js')) {
    writeFileSync(join(folder, name), code.replaceAll('4000', port));
  }
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

function node(file) {
  const child = spawn(process.execPath, [file], { cwd: folder, env: { ...process.env, FORCE_COLOR: '0' } });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const ended = once(child, 'close').then(() => output);
  const stop = () => {
    child.kill('SIGINT');
    return ended;
  };
  onTestFinished(stop);
  const prints = (pattern) => expect.poll(() => output, { timeout: 30_000 }).toMatch(pattern);
  return { ended, stop, prints };
}

async function startService() {
  const service = node('service.mjs');
  await service.prints('listening');
  return service;
}

test('the guarded call fails while the service is down, and the one with a fallback does not', async () => {
  const service = await startService();
  expect(await node('guarded.mjs').ended).toBe("[ 'tea', 'coffee' ]\n");
  expect(await node('fallback.mjs').ended).toBe("[ 'tea', 'coffee' ]\n");

  await service.stop();
  expect(await node('guarded.mjs').ended).toContain('TypeError: fetch failed');
  expect(await node('fallback.mjs').ended).toBe("[ 'water' ]\n");
});

test('every order outlasts the outage and a restart of the shop, which prints what the page shows', async () => {
  const service = await startService();
  const shop = node('shop.mjs');
  await shop.prints('for tea: delivered');

  await service.stop();
  await shop.prints('a probe failed');
  const beforeRestart = await shop.stop();
  const restartedShop = node('shop.mjs');
  await restartedShop.prints('is open');

  const restartedService = await startService();
  await restartedShop.prints(/is closed.*for tea: delivered/s);
  const queuedIn = (output) => output.match(/order \S+(?= for \w+: queued)/g) ?? [];
  expect(queuedIn(beforeRestart).length).toBeGreaterThan(1);
  for (const order of queuedIn(beforeRestart)) await restartedService.prints(`received ${order}`);

  const linesOf = (output) => output.replace(/\d\d:[\d:.]+/g, 'TIME').match(/.+/g);
  const shown = examplesIn(page, 'text').flatMap(({ code }) => linesOf(code));
  const printed = linesOf(beforeRestart + (await restartedShop.stop()));
  expect(shown.filter((line) => !printed.includes(line))).toEqual([]);
}, 120_000);
