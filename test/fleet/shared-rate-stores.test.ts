// A shared rate between real processes. Its period is an hour, so nothing here depends on how fast the machine is.
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { startMember } from '../support/fleet-members.js';
import { scratchSchema, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';
import { ownRedis, postgresUrl } from '../support/stores.js';

vi.setConfig({ testTimeout: 120_000 });

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

const PLACES = {
  Redis: async () => ({ redis: (await ownRedis()).url, schema: uniqueName() }),
  PostgreSQL: () => ({ postgres: postgresUrl(), schema: scratchSchema(onTestFinished) }),
  SQLite: () => ({ path: scratchFile('fleet.db') }),
};

test.each(Object.keys(PLACES))('on %s, a busy process gets what the others leave, and no more', async (kind) => {
  const settings = {
    place: await PLACES[kind](),
    options: { limit: { rate: { calls: 15, per: 3_600_000, shared: true } } },
  };
  const [busy, leaving, idle] = [1, 2, 3].map(() => startMember(onTestFinished, settings));
  await Promise.all([busy, leaving, idle].map(({ ask }) => ask('ready')));
  await eventually(async () => expect(await leaving.ask('call', 'succeed')).toBe('ok'));
  await leaving.ask('dispose');

  await eventually(async () => {
    await busy.ask('call', 'succeed');
    expect((await busy.ask('look')).totals.success).toBe(14);
  });
  await eventually(async () => expect((await idle.ask('look')).rates[0].shared).toMatchObject({ part: 0, used: 15 }));
  expect([await busy.ask('call', 'succeed'), await idle.ask('call', 'succeed')]).toEqual([
    'CIRCUIT_BUSY',
    'CIRCUIT_BUSY',
  ]);
});

test('two gateways share a list of rates, and each request costs one', async () => {
  let served = 0;
  const { url } = await httpService((_request, response) => response.end(`${++served}`));
  const rate = [
    { calls: 100, per: '1h' },
    { cost: 6, per: '1h', shared: true },
  ];
  const config = JSON.stringify({
    store: (await ownRedis()).url,
    services: { shop: { url, limit: { rate, start: 5 } } },
    routes: [{ path: '/', service: 'shop' }],
  });
  const gateways = [await gatewayFrom(configFile(config)), await gatewayFrom(configFile(config))];
  const askBoth = () => Promise.all(gateways.map(async (gateway) => (await send(gateway.url)).status));
  await eventually(async () => {
    await askBoth();
    expect(served).toBe(6);
  });
  expect(await askBoth()).toEqual([503, 503]);
});

test("a gateway's reload shares a rate and raises it, and what was used still counts", async () => {
  let served = 0;
  const { url } = await httpService((_request, response) => response.end(`${++served}`));
  const store = (await ownRedis()).url;
  const config = (limit) =>
    JSON.stringify({ store, services: { shop: { url, limit } }, routes: [{ path: '/', service: 'shop' }] });
  const file = configFile(config({ rate: { calls: 2, per: '1h' } }));
  const gateway = await gatewayFrom(file);
  const ask = async () => (await send(gateway.url)).status;
  expect([await ask(), await ask(), await ask()]).toEqual([200, 200, 503]);

  writeFileSync(file, config({ rate: [{ calls: 5, per: '1h', shared: true }], start: 5 }));
  expect(await gateway.reload()).toMatchObject({ needsRestart: [] });
  await eventually(async () => expect([await ask(), served]).toEqual([503, 5]));
  expect(gateway.gateway.services[0].circuit.snapshot().rates).toMatchObject([{ used: 5, shared: { part: 5 } }]);
});
