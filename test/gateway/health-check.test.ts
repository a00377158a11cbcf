import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

test.each([1, 3])('a health check whose path has moved is logged, and the circuit closes (%i hosts)', async (hosts) => {
  let status = 503;
  const answer = ({ url }, response) => response.writeHead(url === '/health' ? 404 : status).end();
  const services = await Promise.all(Array.from({ length: hosts }, () => httpService(answer)));
  const { url, clock, circuit, log } = await gatewayTo(
    services.map((service) => service.url),
    { healthCheck: { path: '/health' } },
  );
  while (circuit.state === 'closed') await send(url);
  status = 200;

  const statuses = [];
  for (let cooldown = 0; cooldown < 7; cooldown++) {
    clock.advance(2_500);
    statuses.push((await send(url)).status);
  }
  expect(statuses).toEqual([503, 503, 503, 503, 200, 200, 200]);
  expect(circuit.state).toBe('closed');
  await expect
    .poll(() => log.filter(({ msg }) => /health check that fails while the service is serving/.test(msg)))
    .toMatchObject([{ level: 40, msg: expect.stringContaining('404') }]);
});

test('a probe is logged only if it fails in a new way, or closes the circuit', async () => {
  let status = 503;
  const service = await httpService((_, response) => response.writeHead(status).end());
  const { url, clock, log } = await gatewayTo(service.url, { probes: { calls: 1 } });
  for (status of [503, 503, 503, 500, 500, 200]) {
    expect((await send(url)).status).toBe(status);
    clock.advance(2_500);
  }

  expect(service.seen).toHaveLength(6);
  expect(log.filter(({ to }) => to).map(({ to, lastFailure }) => [to, lastFailure])).toEqual([
    ['open', 503],
    ['open', 500],
    ['closed', undefined],
  ]);
});
