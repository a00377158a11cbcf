import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { send } from '../support/clients.js';
import { serve } from '../support/command.js';
import { echoService } from '../support/servers.js';

const LINES = 10_000;

/** Logs 10 MB, which nobody reads yet, and then runs `ending`. */
async function flood(ending) {
  const script = `
    import { createLog } from './dist/cli/log.js';
    const log = createLog();
    for (let line = 0; line < ${LINES}; line++) log.info({ line }, 'x'.repeat(1_000));
    console.error('logged');
    ${ending}`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  await once(child.stderr, 'data');
  return { child, exited };
}

test.each([
  ['has finished', '', 0],
  ['has crashed', 'throw new Error()', 1],
])('a full pipe does not keep alive a process that %s', async (_, ending, code) => {
  const { exited } = await flood(ending);

  expect(await exited).toEqual([code, null]);
});

test('a reader that falls behind gets the lines that had room to wait, and a count of the rest', async () => {
  const { child } = await flood('process.stdin.resume()');

  const lines = [];
  for await (const text of createInterface(child.stdout)) {
    lines.push(JSON.parse(text));
    if (lines.at(-1).dropped) break;
  }

  const { dropped } = lines.pop();
  expect(dropped).toBeGreaterThan(LINES / 2);
  expect(lines.map(({ line }) => line)).toEqual([...Array(LINES - dropped).keys()]);
});

test('a gateway whose log has lost its reader goes on serving, and stops when told to', async () => {
  const service = await echoService();
  const gateway = await serve('--upstream', service.url);
  gateway.child.stdout.destroy();
  await service.stop();

  // The circuit opens, which is logged.
  await expect.poll(async () => (await send(gateway.url)).status).toBe(503);
  gateway.child.kill();

  expect(await gateway.ended).toMatchObject({ code: 0, stderr: '' });
});
