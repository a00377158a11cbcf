import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';

test('--backlog with paths stores only the writes under them, in the backlog that it has without paths', async () => {
  const service = await httpService((_, response) => response.writeHead(503).end());
  const store = ['--backlog-store', `sqlite:${scratchFile()}`];
  const paths = ['--backlog', '/events/', '/café', '--backlog', '/orders'];
  const { url, log } = await serve('--upstream', service.url, '--name', 'shop', ...paths, ...store);

  const statuses = [];
  for (const path of ['/events/1', '/caf%C3%A9', '/orders', '/login', '/eventsource']) {
    statuses.push((await send(url + path, { method: 'POST', body: 'x' })).status);
  }
  expect(statuses).toEqual([202, 202, 202, 503, 503]);
  expect(new Set(log.flatMap(({ backlog }) => backlog ?? []))).toEqual(new Set(['shop']));
});

test.each(['events', '/events/*', '/a,/b'])('--backlog %s is refused', async (path) => {
  const { code, stderr } = await runNode([RECLOSER, 'serve', '--backlog', path]).ended;
  expect(code).toBe(1);
  expect(stderr).toContain('such as /events /orders');
});
