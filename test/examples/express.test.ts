import { createCircuit } from 'recloser';
import { expect, test } from 'vitest';
import { createApp } from '../../examples/express/app.js';
import { seededClock } from '../support/clock.js';
import { httpService } from '../support/servers.js';

async function start(handler) {
  const clock = seededClock();
  const service = await httpService(handler);
  const orders = createCircuit({ name: 'orders', clock, trip: { consecutive: 2 }, cooldown: 2_500 });
  const app = await httpService(createApp(orders, service.url));
  return { clock, service, get: (id) => fetch(`${app.url}/orders/${id}`) };
}

test('404s trip nothing, 500s do, and a refusal is a 503 with Retry-After until the cooldown ends', async () => {
  const { clock, service, get } = await start(({ url }, response) =>
    response.writeHead(Number(url.slice(-3))).end('[]'),
  );
  const statuses = [];
  for (const id of [404, 404, 404, 500, 500]) statuses.push((await get(id)).status);
  expect(statuses).toEqual([404, 404, 404, 502, 502]);

  const refused = await get(200);
  expect([refused.status, refused.headers.get('retry-after'), service.seen.length]).toEqual([503, '3', 5]);
  clock.advance(2_500);
  expect(await (await get(200)).json()).toEqual([]);
});

test('a timeout is a 504, and cancels the request', async () => {
  const { clock, service, get } = await start();
  const answer = get(1);
  await expect.poll(() => service.seen.length).toBe(1);
  clock.advance(10_000);
  expect((await answer).status).toBe(504);
  await expect.poll(() => service.seen[0].response.destroyed).toBe(true);
});
