import { expect, test } from 'vitest';
import { backlogGatewayTo } from '../support/gateway-backlog.js';
import { scriptedService, serveRoutes } from '../support/routes.js';
import { httpService } from '../support/servers.js';

const RATE_LIMITS = [{ 'retry-after': '1' }, { 'retry-after-ms': '250' }, { 'x-ratelimit-remaining': '0' }];

test.each(RATE_LIMITS)('a 403 with %j gets the stale answer, and leaves it in place', async (headers) => {
  const orders = await scriptedService();
  const [{ ask }] = await serveRoutes([{ service: orders.service, stale: 600_000 }]);
  orders.answers(200, 'good');
  await ask();
  orders.answers(403, 'slow down', headers);
  expect(await ask()).toMatchObject({ status: 200, text: 'good' });
  orders.circuit.hold('open');
  expect(await ask()).toMatchObject({ status: 200, text: 'good' });
});

test.each([...RATE_LIMITS.map((headers) => [headers, 202]), [{ 'x-ratelimit-remaining': '12' }, 403]])(
  'a write that meets a 403 with %j gets a %i',
  async (headers, status) => {
    const { url } = await httpService((request, response) => {
      request.resume();
      response.writeHead(403, headers).end();
    });
    const { write } = await backlogGatewayTo(url);
    expect((await write('/orders')).status).toBe(status);
  },
);
