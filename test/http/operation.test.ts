import { expect, test } from 'vitest';
import { operationOf } from '../../dist/http/operation.js';

test.each([
  ['/orders', '/orders'],
  ['/orders/17/line-items/3', '/orders/*/line-items/*'],
  ['/v2/orders/17?full=1#top', '/v2/orders/*'],
  ['https://shop.example.com:8443/oauth2/token?next=/a/b', '/oauth2/token'],
  ['https://shop.example.com', '/'],
  ['/v1beta1/models/gemini:streamGenerateContent', '/v1beta1/models/gemini:streamGenerateContent'],
  ['/users/0b9c7a52-3f0e-4d6b-9c1a-7e2f5d8a4b10/avatar.png', '/users/*/avatar.png'],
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
