import { expect, test } from 'vitest';
import { mapLocations } from '../../dist/gateway/locations.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

function mapped(service, value, { name = 'Location', proto = 'http' } = {}) {
  const headers = [name, value];
  mapLocations(headers, parseUpstream(service), {
    path: '/',
    headers: ['X-Forwarded-Proto', proto, 'X-Forwarded-Host', 'shop.test'],
  });
  return headers[1];
}

test.each([
  ['http://orders:4000', 'http://orders:4000/a?b=/c#d', '/a?b=/c#d'],
  ['http://orders:4000', 'http://orders:4000', '/'],
  ['http://orders:4000', 'http://orders:4000?a', '/?a'],
  ['http://orders:4000', '//orders:4000/a', '/a'],
  ['http://orders', 'HTTP://Orders:80/A', '/A'],
  ['https://orders:443', '//orders:443/a', '/a'],
  ['http://[::1]:4000', 'http://[0::1]:4000/a', '/a'],
  ['http://orders/v2', "http://orders/v2/caf\xe9/%2f?q='", "/caf\xe9/%2f?q='"],
  ['http://orders/v2/', '/v2/a/', '/a/'],
  ['http://orders/v2', '/v2', '/'],
  ['http://orders/v2', '/v2?a', '/?a'],
  ['http://orders/v2', '/v2/v2/a', '/v2/a'],
  ['http://orders/é/~a', '/%c3%a9/%7Ea/b', '/b'],
  ['http://orders/v2', 'https://shop.test/v2/a', 'https://shop.test/a'],
])('with the service at %s, %s becomes %s', (service, location, expected) => {
  expect(mapped(service, location)).toBe(expected);
});

test.each([
  'http://other/v2/a',
  '//other/v2/a',
  'http://orders:81/v2/a',
  'http://orders.other/v2/a',
  'http://orders@other/v2/a',
  'http://other/?next=http://orders/v2/a',
  'http://shop.test:81/v2/a',
  'https://orders/v2/a',
  'http://orders/login',
  'http://[/v2/a',
  '/login',
  '/v20/a',
  '/V2/a',
  '/v2/../login',
  'v2/a',
  '?page=2',
  'app:/v2/a',
  '',
])('%j is not under http://orders/v2, and stays as it is', (location) => {
  expect(mapped('http://orders/v2', location)).toBe(location);
});

test.each(['/v2//other.test', 'http://orders/v2//other.test', '/v2/\\other.test', '/v2/\t/other.test'])(
  '%j does not become a redirect to another host',
  (location) => {
    const target = new URL(mapped('http://orders/v2', location), 'http://shop.test');

    expect(target.href).toBe('http://shop.test//other.test');
  },
);

test("the service's host is also known with the scheme that it was told of", () => {
  expect(mapped('http://orders:4000', 'https://orders:4000/a', { proto: 'https' })).toBe('/a');
  expect(mapped('https://orders', 'http://orders/a')).toBe('/a');
});

test.each([
  ['content-location', 'http://orders/v2/a', '/a'],
  ['Refresh', '5; url=http://orders/v2/a', '5; url=/a'],
  ['Refresh', "0;URL='/v2/a'", "0;URL='/a'"],
  ['Refresh', '5', '5'],
  ['Link', '<http://orders/v2/a?page=2>; rel="next"', '<http://shop.test/a?page=2>; rel="next"'],
  ['link', '</v2/a,b>; rel=next, <//orders/v2/z>; rel=last', '</a,b>; rel=next, <http://shop.test/z>; rel=last'],
  ['Link', '<?page=2>; title="a \\" </v2/a>", </v2/b>', '<?page=2>; title="a \\" </v2/a>", </b>'],
  ['Link', '<https://cdn.test/v2/a>, <http://orders/login>', '<https://cdn.test/v2/a>, <http://orders/login>'],
  ['Operation-Location', 'http://orders/v2/jobs/1', 'http://shop.test/jobs/1'],
  ['X-Location', '/v2/a', '/v2/a'],
])('%s: %s goes on as %s', (name, value, expected) => {
  expect(mapped('http://orders/v2', value, { name })).toBe(expected);
});

test('a live answer and its stale copy both lead to the gateway', async () => {
  const service = await httpService(({ headers, url }, response) =>
    response.setHeader('Content-Location', `http://${headers.host}${url}.json`).end('good'),
  );
  const gateway = await gatewayTo(`${service.url}/v2`, { route: { stale: 1_000 } });

  const live = await send(`${gateway.url}/v2/a`);
  await service.stop();
  const stale = await send(`${gateway.url}/v2/a`);

  expect(live.headers['content-location']).toBe('/v2/a.json');
  expect(stale.headers).toMatchObject({ 'recloser-source': 'stale', 'content-location': '/v2/a.json' });
});

test('a service is also known by the Host that the config gives it', async () => {
  const { url } = await httpService(({ headers }, response) =>
    response.writeHead(302, { Location: `http://${headers.host}/b` }).end(),
  );
  const config = `services: { a: { url: "${url}", headers: { Host: orders.test } } }\nroutes: [{ path: /, service: a }]`;
  const gateway = await gatewayFrom(configFile(config));

  expect((await send(`${gateway.url}/a`)).headers.location).toBe('/b');
});
