import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { backlogGatewayTo, recordingService } from '../support/gateway-backlog.js';

test("a refused path's writes are stored untried, hold up no others, and arrive once it is mended", async () => {
  let isBroken = true;
  const service = await recordingService(({ url }) => (isBroken && url.startsWith('/reports') ? 500 : 200));
  const gateway = await backlogGatewayTo(service.url, { trip: undefined, cooldown: 60_000 });
  const { circuit, entries, write } = gateway;
  const reportsSent = () => service.got.filter(({ url }) => url.startsWith('/reports')).length;
  for (let id = 0; id < 8; id++) {
    expect((await write(`/reports/${id}`)).status).toBe(202);
    expect((await write(`/orders/${id}`)).status).toBe(200);
  }
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', refusedOperations: [{ operation: 'POST /reports/*' }] });

  // A replay that began before the refusal may still be on its way to the service.
  await expect.poll(() => circuit.snapshot().inFlight).toBe(0);
  const sent = reportsSent();
  circuit.hold('open');
  await write('/orders/8');
  circuit.release();
  await expect.poll(() => service.got.at(-1).url, { timeout: 10_000 }).toBe('/orders/8');
  expect((await write('/reports/8')).status).toBe(202);
  expect(reportsSent()).toBe(sent);
  isBroken = false;
  expect((await send(`${gateway.url}/reports/1`)).status).toBe(200);
  await expect.poll(() => entries.stats()).toMatchObject({ pending: 9, dead: 0 });

  circuit.reset();
  circuit.hold('open');
  await gateway.replay();
  expect(await entries.stats()).toMatchObject({ pending: 0, dead: 0 });
});

test.each([
  [{}, 503],
  [{ trip: { consecutive: 5 } }, 503],
  [{ refuseOperations: true }, 503],
  [{ refuseOperations: false }, 500],
])('with %j in the config, an endpoint that fails alone comes to get %i', async (settings, status) => {
  const service = await recordingService(({ url }) => (url.startsWith('/reports') ? 500 : 200));
  const services = { shop: { url: service.url, cooldown: '1m', ...settings } };
  const { url } = await gatewayFrom(configFile(JSON.stringify({ services, routes: [{ path: '/', service: 'shop' }] })));

  let last: number | undefined;
  for (let id = 0; id < 8; id++) {
    last = (await send(`${url}/reports/${id}`)).status;
    expect((await send(`${url}/orders/${id}`)).status).toBe(200);
  }

  expect(last).toBe(status);
});
