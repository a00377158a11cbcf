import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService, rawService } from '../support/servers.js';

const urlOf = async (service) => (await service).url;

async function stoppedService() {
  const service = await httpService();
  await service.stop();
  return service;
}

test.each([
  ['hangs up', () => urlOf(httpService(({ socket }) => socket.end())), 'UND_ERR_SOCKET, the connection ended'],
  ['resets', () => urlOf(httpService(({ socket }) => socket.resetAndDestroy())), 'the connection was reset'],
  ['has stopped', () => urlOf(stoppedService()), 'ECONNREFUSED, the connection was refused'],
  ['speaks another protocol', () => urlOf(rawService('-ERR unknown command\r\n')), 'not valid HTTP'],
  ['sends huge headers', () => urlOf(rawService(`HTTP/1.1 200 OK\r\nA: ${'a'.repeat(2e6)}\r\n\r\n`)), 'too large'],
  ['has no TLS', async () => `https://${(await httpService()).host}`, 'the TLS handshake failed'],
  ['says 503', () => urlOf(httpService((_, response) => response.writeHead(503).end())), '(last failure: HTTP 503)'],
])('when a service %s, the log says so in words', async (_, start, words) => {
  const { url, log } = await gatewayTo(await start());

  await send(url);

  expect(log).toMatchObject([{ to: 'open', msg: expect.stringContaining(words) }]);
});

test('a hold is not blamed on an earlier failure', async () => {
  const { url, log, circuit } = await gatewayTo(await urlOf(stoppedService()), { trip: { consecutive: 2 } });
  await send(url);

  circuit.hold('open', { reason: 'a migration' });

  expect(log).toMatchObject([
    { to: 'open', msg: expect.stringMatching(/: a migration$/) },
    { hold: 'open', msg: expect.stringMatching(/is held open: a migration$/) },
  ]);
});

test.each([503, 404, 302])("a health check's %i is the last failure", async (status) => {
  const service = await httpService(({ url }, response) => response.writeHead(url === '/health' ? status : 500).end());
  const { url, log, clock } = await gatewayTo(service.url, { healthCheck: { path: '/health' } });
  await send(url);
  clock.advance(2_500);

  await send(url);

  expect(log.at(-1).msg).toContain(`the health check failed (last failure: HTTP ${status})`);
});

test('the log names an operation that is refused, and one that is served again', async () => {
  const service = await httpService(({ url }, response) => response.writeHead(url === '/reports' ? 500 : 200).end());
  const { url, log, circuit } = await gatewayTo(service.url, { trip: undefined });
  for (const path of Array(8).fill(['/reports', '/orders']).flat()) await send(new URL(path, url));
  circuit.reset();

  expect(log.filter(({ operation }) => operation).map(({ msg }) => msg)).toEqual([
    expect.stringMatching(/^GET \/reports of .* is refused: /),
    expect.stringMatching(/^GET \/reports of .* is served again: /),
  ]);
});
