import { execFile } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { serve } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';

const sendEvent = ({ url }, key) =>
  promisify(execFile)('sh', ['examples/curl/send-event.sh', `${url}/events`, key, '{"a":1}']).catch((error) => error);

test('the script tells a delivered event from a queued one, which arrives later with its key', async () => {
  let isUp = true;
  const received = [];
  const service = await httpService(async (request, response) => {
    const event = `${request.headers['idempotency-key']} ${await text(request)}`;
    if (isUp) received.push(event);
    response.writeHead(isUp ? 202 : 500).end();
  });
  const gateway = await serve('--upstream', service.url, '--backlog', '--backlog-store', `sqlite:${scratchFile()}`);

  expect((await sendEvent(gateway, 'first')).stdout).toBe('delivered\n');
  isUp = false;
  expect((await sendEvent(gateway, 'second')).stdout).toMatch(/^queued/);
  isUp = true;
  await expect.poll(() => received).toEqual(['first {"a":1}', 'second {"a":1}']);
});

test('without a backlog, it reports a failure, and then when to try again', async () => {
  const service = await httpService((_, response) => response.writeHead(500).end());
  const gateway = await serve('--upstream', service.url);

  expect(await sendEvent(gateway, 'key')).toMatchObject({ code: 1, stderr: 'failed with 500\n' });
  await expect
    .poll(() => sendEvent(gateway, 'key'))
    .toMatchObject({ code: 75, stderr: expect.stringMatching(/in \d+ s/) });
});
