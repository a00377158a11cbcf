import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { send } from '../support/clients.js';
import { serve } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';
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

test('with --access-log, the last requests are logged before the last line', async () => {
  const gateway = await serve('--upstream', (await echoService()).url, '--access-log');

  await send(gateway.url);
  await expect.poll(() => gateway.log.at(-1)).toMatchObject({ msg: 'request', status: 200 });
  await send(gateway.url);
  gateway.child.kill();
  await gateway.ended;

  expect(gateway.log.filter(({ msg }) => msg === 'request')).toHaveLength(2);
  expect(gateway.log.at(-1).msg).toMatch(/^Stopped/);
});

/** Logs 10 MB of access lines with a line of the gateway's own after every thousand, and then a last line. */
const ACCESS_FLOOD = `
  import { createLog } from './dist/cli/log.js';
  const log = createLog();
  for (let line = 1; line <= ${LINES}; line++) {
    log.access.info({ line, padding: 'x'.repeat(1_000) }, 'request');
    if (line % 1_000 === 0) log.info('own');
  }
  log.info('last');`;

function floodAccess(stdout = 'pipe') {
  const stdio = ['ignore', stdout, 'pipe'];
  const child = spawn(process.execPath, ['--input-type=module', '-e', ACCESS_FLOOD], { stdio });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

const parseLines = (output) =>
  output
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

test("a slow reader gets all the gateway's own lines, and a count of the access lines that it missed", async () => {
  let output = '';
  for await (const chunk of floodAccess().stdout) {
    output += chunk;
    await sleep(50);
  }

  const lines = parseLines(output);
  const count = (message) => lines.filter(({ msg }) => msg === message).length;
  const dropped = lines.reduce((sum, line) => sum + (line.dropped ?? 0), 0);
  expect(dropped).toBeGreaterThan(0);
  expect(count('request') + dropped).toBe(LINES);
  expect(count('own')).toBe(LINES / 1_000);
  expect(lines.at(-1).msg).toBe('last');
});

test('the last line goes to standard error if access lines have filled a pipe that nobody reads', async () => {
  expect(parseLines(await text(floodAccess().stderr))).toMatchObject([{ msg: 'last' }]);
});

test('a file gets every access line, in order', async () => {
  const file = scratchFile('log');

  await once(floodAccess(openSync(file, 'w')), 'exit');

  const numbers = parseLines(readFileSync(file, 'utf8')).flatMap(({ line }) => line ?? []);
  expect(numbers).toEqual(Array.from({ length: LINES }, (_, index) => index + 1));
});

test.runIf(process.platform === 'linux')('a full disk neither ends the process nor keeps it alive', async () => {
  const child = floodAccess(openSync('/dev/full', 'w'));

  expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual(['', [0, null]]);
});

test('a line that is written in parts arrives whole and once', async () => {
  const script = `
    import { createLog } from './dist/cli/log.js';
    const log = createLog();
    for (const letter of 'é€') log.info(letter.repeat(500_000));
    process.stdin.resume();`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script]);
  onTestFinished(() => void child.kill('SIGKILL'));

  const messages = [];
  for await (const line of createInterface(child.stdout)) {
    if (messages.push(JSON.parse(line).msg) === 2) child.stdin.end();
  }

  expect(messages).toEqual(['é'.repeat(500_000), '€'.repeat(500_000)]);
});

test.runIf(process.platform === 'linux')('a terminal that nobody reads does not stop the process', async () => {
  const done = scratchFile('done');
  // script(1) gives the command a terminal, and copies from it to our pipe until that is full.
  const command = '"$NODE" --input-type=module -e "$FLOOD"; echo $? > "$DONE"';
  const env = { ...process.env, NODE: process.execPath, FLOOD: ACCESS_FLOOD, DONE: done };
  const child = spawn('script', ['-qc', command, '/dev/null'], { env });
  onTestFinished(() => void child.kill('SIGKILL'));

  await expect.poll(() => readFileSync(done, 'utf8'), { timeout: 10_000 }).toBe('0\n');
});
