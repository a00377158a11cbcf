import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { RequestCounts } from '../../dist/gateway/request-counts.js';
import { rawClient, send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { httpService } from '../support/servers.js';

async function seriesAt(adminUrl) {
  const text = await (await fetch(`${adminUrl}/metrics`)).text();
  return (text.match(/(?<=^recloser_requests_total).*/gm) ?? []).sort();
}

test('requests are counted by route, status and source, and a reload drops the routes that it removes', async () => {
  const service = await httpService(({ url }, response) => {
    if (!url.endsWith('hang')) response.writeHead(Number(url.slice(-3))).end();
  });
  const config = (path) => `
admin: 127.0.0.1:0
services: { app: { url: "${service.url}" } }
routes: [{ path: /a, service: app }, { host: "*.test", path: ${path}, service: app }]`;
  const file = configFile(config('/b'));
  const { url, adminUrl, reload } = await gatewayFrom(file);
  for (const path of ['/a/200', '/a/x/200', '/a/471', '/a/472', '/b/401', '/c', '/d']) {
    await send(url + path, { headers: { host: 'shop.test' } });
  }
  const leaving = rawClient(url, 'GET /a/hang HTTP/1.1\r\nHost: a\r\n\r\n');
  await expect.poll(() => service.seen.length).toBe(6);
  leaving.socket.destroy();

  const kept = [
    '{route="/a",status="200",source="service"} 2',
    '{route="/a",status="4xx",source="service"} 2',
    '{route="/a",status="none",source="none"} 1',
  ];
  const unrouted = '{route="",status="404",source="gateway"} 2';
  await expect
    .poll(() => seriesAt(adminUrl))
    .toEqual([unrouted, '{route="*.test/b",status="401",source="service"} 1', ...kept]);
  service.seen.at(-1).response.end();

  writeFileSync(file, config('/e'));
  await reload();
  expect(await seriesAt(adminUrl)).toEqual([unrouted, ...kept]);
});

test("refused signatures start at 0, and leave out a service's own 401", () => {
  const [signed, plain] = [{ path: '/hooks', verify: {} }, { path: '/' }];
  const counts = new RequestCounts();
  counts.show([signed, plain]);
  counts.add(signed, 401, 'service');
  expect(counts.refusedSignatures()).toEqual([{ route: '/hooks', count: 0 }]);

  counts.add(signed, 401, 'gateway');
  counts.show([signed]);
  expect(counts.refusedSignatures()).toEqual([{ route: '/hooks', count: 1 }]);
});

test('a request that outlives its route adds no series', () => {
  const counts = new RequestCounts();
  counts.show([{ path: '/new' }]);
  counts.add({ path: '/old' }, 200, 'service');
  expect([...counts.all()]).toEqual([]);
});

test('the metrics and the overview count refused signatures by route', async () => {
  const service = await httpService();
  const { url, adminUrl } = await gatewayFrom(
    configFile(`
admin: 127.0.0.1:0
services: { app: { url: "${service.url}" } }
routes:
  - { path: /a, service: app, verify: { scheme: stripe, secret: whsec_0123456789abcdef } }
  - { path: /b, service: app, verify: { scheme: stripe, secret: whsec_0123456789abcdef } }`),
  );
  await send(`${url}/a`, { method: 'POST', body: '{}' });

  expect(await seriesAt(adminUrl)).toEqual([
    '{route="/a",status="401",source="gateway"} 1',
    '{route="/b",status="401",source="gateway"} 0',
  ]);
  const { refusedSignatures } = await (await fetch(`${adminUrl}/api/overview`)).json();
  expect(refusedSignatures).toEqual([
    { route: '/a', count: 1 },
    { route: '/b', count: 0 },
  ]);
});
