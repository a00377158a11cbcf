import { protectFetch } from 'recloser';
import { expect, test } from 'vitest';
import { operationOf } from '../../dist/http/operation.js';
import { record, setUp } from '../support/circuit.js';
import { httpService } from '../support/servers.js';

test.each([
  ['/orders', '/orders'],
  ['/orders/17/items/3', '/orders/*/items/*'],
  ['/api/v1/shipping-labels/17', '/api/v1/shipping-labels/*'],
  ['/v2/orders/17?full=1#top', '/v2/orders/*'],
  ['https://shop.example.com:8443/oauth2/token?next=/a/b', '/oauth2/token'],
  ['https://shop.example.com', '/'],
  ['/v1beta1/chat/completions', '/v1beta1/chat/completions'],
  ['/users/0b9c7a52-3f0e-4d6b-9c1a-7e2f5d8a4b10/profile', '/users/*/profile'],
  ['/blobs/da39a3ee5e6b4b0d3255bfef95601890afd80709', '/blobs/*'],
  ['/blobs/deadbeefcafe', '/blobs/*'],
  ['/customers/cus_NffrFeUfNV2Hib', '/customers/*'],
  ['/links/xKfQwZpLmRtY', '/links/*'],
  ['/users/ada@example.com', '/users/*'],
  ['/search/caf%C3%A9', '/search/*'],
  ['/reports/2026-12-31.csv', '/reports/*'],
])('the operation of %s has the path %s', (url, path) => {
  expect(operationOf('get', url)).toBe(`GET ${path}`);
});

test('an operation is at most 200 characters long, whatever the path', () => {
  expect(operationOf('GET', '/a'.repeat(50_000))).toHaveLength(200);
});

test.each([
  ['/users/alice', '/users/*'],
  ['/users/james', '/users/*'],
  ['/api/v2/users/alice/orders/17', '/api/v2/users/*/orders/*'],
  ['/teams/17/alice', '/teams/*/*'],
  ['/files/alice.smith.pdf', '/files/*'],
  ['/alice/orders', '/*/orders'],
  ['/v1alice', '/*'],
])('%s is shown as %s, with a digest in place of the words that may be a name', (url, path) => {
  const [shown, digest] = operationOf('GET', url).split(' #');
  expect([shown, digest]).toEqual([`GET ${path}`, expect.stringMatching(/^[\da-f]{4}$/)]);
});

test('an endpoint whose words are not shown is refused by itself, whatever its ids', async () => {
  const { url } = await httpService((request, response) => {
    response.writeHead(request.url.includes('alice') ? 500 : 200).end();
  });
  const { circuit } = setUp();
  const events = record(circuit, 'operation');
  const get = protectFetch(circuit);
  for (let id = 0; id < 10; id++) {
    await get(`${url}/users/alice/${id}`).catch(() => {});
    expect((await get(`${url}/users/bob/${id}`)).status).toBe(200);
  }
  const refusal = await get(`${url}/users/alice/99`).catch((error) => error);
  expect([refusal.code, circuit.state, events.length]).toEqual(['CIRCUIT_OPEN', 'closed', 1]);
  expect(JSON.stringify([refusal.message, events, circuit.snapshot()])).not.toContain('alice');
});
