import { expect, test } from 'vitest';
import { useBrowser } from '../dashboard/rig.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';

const open = useBrowser();

/** A site that gives its visitors a cookie. Cookies ignore ports, so the gateway gets it too. */
function site() {
  return httpService((_, response) =>
    response.writeHead(200, { 'content-type': 'text/html', 'set-cookie': 'user=ann' }).end('<title>Shop</title>'),
  );
}

/** What a script on the page learns from a request that needs a preflight. */
function fetchFrom(page, url, options = {}) {
  return page.evaluate(
    async ([url, options]) => {
      const headers = { authorization: 'Bearer ann', ...(options.body && { 'content-type': 'application/json' }) };
      const response = await fetch(url, { credentials: 'include', headers, ...options }).catch(() => undefined);
      if (!response) return 'blocked';
      return { status: response.status, ...Object.fromEntries(response.headers), text: await response.text() };
    },
    [url, options],
  );
}

test('a page on another origin reads, writes and follows its 202 through an outage', async () => {
  const [shop, stranger, service] = [await site(), await site(), await recordingService(200)];
  const shared = `service: orders, stripPrefix: true, cors: { origins: ["${shop.url}/"], credentials: true, maxAge: 0 }`;
  const { url, backlogs } = await gatewayFrom(
    configFile(`services: { orders: { url: "${service.url}", trip: { consecutive: 1 }, cooldown: 100ms } }
routes:
  - { path: /api, methods: [GET], stale: 1h, ${shared} }
  - { path: /api, methods: [POST], backlog: true, ${shared} }`),
  );
  const [{ circuit }] = backlogs;
  const page = await open(shop.url);
  const write = { method: 'POST', body: '{"paid":1}' };
  expect(await fetchFrom(page, `${url}/api/menu`)).toMatchObject({ status: 200, text: 'said 200' });

  service.status = 503;
  const queued = await fetchFrom(page, `${url}/api/orders`, write);
  circuit.hold('open');
  const outcome = async () => JSON.parse((await fetchFrom(page, new URL(queued.location, url).href)).text);

  expect(queued).toMatchObject({ status: 202, 'recloser-source': 'backlog' });
  expect(await outcome()).toMatchObject({ state: 'pending' });
  expect(await fetchFrom(page, `${url}/api/menu`)).toMatchObject({ status: 200, 'recloser-source': 'stale' });
  expect(await fetchFrom(page, `${url}/api/new`)).toMatchObject({ status: 503, 'retry-after': expect.any(String) });
  expect(await fetchFrom(await open(stranger.url), `${url}/api/orders`, write)).toBe('blocked');

  service.status = 201;
  circuit.release();

  await expect.poll(outcome).toMatchObject({ state: 'delivered', status: 201 });
  expect(service.got.filter(({ status }) => status === 201)).toMatchObject([
    { url: '/orders', text: write.body, headers: { cookie: 'user=ann', 'x-forwarded-prefix': '/api' } },
  ]);
  expect(service.got.map(({ method }) => method)).not.toContain('OPTIONS');
});
