import { expect, onTestFinished, test } from 'vitest';
import { Service } from '../../dist/gateway/service/service.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { seededClock } from '../support/clock.js';
import { echoService, httpService } from '../support/servers.js';

const GET = { method: 'GET', path: '/', headers: [], body: undefined };

function serviceAt(url, options) {
  const service = new Service(parseUpstream(url), options);
  onTestFinished(() => service.dispose());
  return service;
}

test('a request needs no client: a plain description is enough', async () => {
  const service = serviceAt((await echoService()).url);

  const answer = await service.call({ ...GET, method: 'POST', body: Buffer.from('stored') });

  expect(answer.status).toBe(200);
  await expect.poll(() => answer.whole()?.toString()).toBe('stored');
});

test('a request that times out while connecting is never sent', async () => {
  const server = await echoService();
  const clock = seededClock();
  const service = serviceAt(server.url, { clock, timeout: 1_000 });

  const late = service.call({ ...GET, path: '/late' });
  clock.advance(1_000);

  await expect(late).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  await service.call({ ...GET, path: '/next' });
  expect(server.seen.map(({ request }) => request.url)).toEqual(['/next']);
});

test.each([
  ['X-Bad', 'a\nb', 'UND_ERR_INVALID_ARG'],
  ['Expect', '100-continue', 'UND_ERR_NOT_SUPPORTED'],
])('a request that cannot be sent, for its %s header, is no verdict', async (name, value, code) => {
  const service = serviceAt((await echoService()).url, { trip: { consecutive: 1 } });

  await expect(service.call({ ...GET, headers: [name, value] })).rejects.toMatchObject({ code });
  expect(service.circuit.state).toBe('closed');
});

test('retry repeats only an idempotent request, and frees the socket of the answer it replaces', async () => {
  const server = await httpService((_request, response) => response.writeHead(503).write('unfinished'));
  const service = serviceAt(server.url, { retry: { attempts: 2 } });

  await service.call(GET);
  await service.call({ ...GET, method: 'POST' });

  expect(server.seen.map(({ request }) => request.method)).toEqual(['GET', 'GET', 'POST']);
  await expect.poll(() => server.seen.map(({ request }) => request.socket.destroyed)).toEqual([true, false, false]);
});
