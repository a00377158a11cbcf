import { expect, test } from 'vitest';
import { adminOver, circuitNamed } from '../support/admin.js';

const EVERYWHERE = { host: '0.0.0.0', port: 0 };
const HOLD = '/api/circuits/hold?name=orders';
const body = '{"state":"open"}';

test.each([undefined, '', ' \n'])('off loopback it refuses to start with the token %j', async (token) => {
  await expect(adminOver([], { listen: EVERYWHERE, token })).rejects.toThrow(/set RECLOSER_ADMIN_TOKEN/);
});

test('a token guards the API and the metrics, but not the probes or the page', async () => {
  const token = crypto.randomUUID();
  const { call } = await adminOver([], { listen: EVERYWHERE, token: `${token}\n` });
  const statusOf = async (path, headers) => (await call('GET', path, { headers })).status;

  for (const path of ['/healthz', '/readyz', '/']) expect(await statusOf(path)).toBe(200);
  for (const path of ['/api/circuits', '/api/backlogs', '/metrics']) {
    expect(await statusOf(path)).toBe(401);
    expect(await statusOf(path, { authorization: `Bearer ${token.slice(1)}` })).toBe(401);
    expect(await statusOf(path, { authorization: `Bearer ${token}`, host: 'gateway.test' })).toBe(200);
  }
});

test.each([
  [{ host: 'other.test' }, 'FOREIGN_HOST'],
  [{ host: '127.0.0.1.other.test' }, 'FOREIGN_HOST'],
  [{ origin: 'https://other.test' }, 'FOREIGN_ORIGIN'],
  [{ origin: 'null' }, 'FOREIGN_ORIGIN'],
  [{ host: 'localhost:9', origin: 'http://localhost:3000' }, 'FOREIGN_ORIGIN'],
  [{ 'sec-fetch-site': 'cross-site' }, 'FOREIGN_ORIGIN'],
])('on loopback a request with %j changes nothing', async (headers, code) => {
  const circuit = circuitNamed('orders');
  const { call } = await adminOver([circuit]);
  expect((await call('POST', HOLD, { headers, body })).json).toMatchObject({ status: 403, code });
  expect(circuit.state).toBe('closed');
});

test('with a token, a port on loopback serves a proxy that has its own name and TLS', async () => {
  const { call } = await adminOver([circuitNamed('orders')], { token: 'sesame' });
  const headers = { host: 'ops.example.com', origin: 'https://ops.example.com' };
  expect((await call('POST', HOLD, { headers, body })).status).toBe(401);
  headers.authorization = 'Bearer sesame';
  expect((await call('POST', HOLD, { headers, body })).status).toBe(200);
});

test('the page works through a tunnel, and from a link on another site', async () => {
  const { call } = await adminOver([circuitNamed('orders')]);
  const headers = { host: 'localhost:7000', origin: 'http://localhost:7000', 'sec-fetch-site': 'same-origin' };
  expect((await call('POST', HOLD, { headers, body })).status).toBe(200);

  const page = await call('GET', '/', { headers: { 'sec-fetch-site': 'cross-site' } });
  expect(page.status).toBe(200);
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'none'.*frame-ancestors 'none'$/);
});

test.each([
  ['GET', HOLD, undefined, 405],
  ['POST', HOLD, 'open', 400],
  ['POST', `${HOLD}&state=open&fro=5`, undefined, 400],
  ['POST', `${HOLD}&state=open&for=soon`, undefined, 400],
  ['POST', HOLD, '{"state":"ajar"}', 400],
  ['POST', HOLD, '{"state":"open","fro":5}', 400],
  ['POST', HOLD, `{"state":"open"${' '.repeat(20_000)}}`, 413],
  ['POST', '/api/circuits/hold', body, 400],
  ['POST', '/api/circuits/hold?name=other', body, 404],
])('a mistaken %s %s is refused and changes nothing (%#)', async (method, path, body, status) => {
  const circuit = circuitNamed('orders');
  const { call } = await adminOver([circuit]);
  expect((await call(method, path, { body })).json.status).toBe(status);
  expect(circuit.state).toBe('closed');
});
