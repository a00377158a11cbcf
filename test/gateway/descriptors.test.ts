import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { fitConnections } from '../../dist/gateway/descriptors.js';
import { rawClient, send } from '../support/clients.js';
import { RECLOSER } from '../support/command.js';
import { configFile } from '../support/config.js';
import { httpService } from '../support/servers.js';

/** A gateway process that may open 256 files. One failure opens its circuit. */
async function gatewayTo(url, limits = '') {
  const config = configFile(`listen: 0\nadmin: 0\nlimits: { ${limits} }
services: { a: { url: "${url}", timeout: 1m, trip: { consecutive: 1 } } }
routes: [{ path: /, service: a }, { path: /in, service: a, backlog: { maxBody: 1kB, maxEntries: 1 } }]`);
  const child = spawn('sh', ['-c', 'ulimit -n 256 && exec "$@"', 'sh', process.execPath, RECLOSER, 'serve', config]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const log = [];
  createInterface(child.stdout).on('line', (line) => log.push(JSON.parse(line)));
  const lineWith = (field) => log.find((line) => field in line);
  await expect.poll(() => lineWith('url')).toBeDefined();
  const refusals = async () => {
    const { text } = await send(`${lineWith('admin').admin}/metrics`);
    const counts = text.matchAll(/^recloser_gateway_refusals_total\{limit="(\w+)"\} ([1-9]\d*)/gm);
    return Object.fromEntries([...counts].map(([, limit, count]) => [limit, Number(count)]));
  };
  return { url: lineWith('url').url, lineWith, log, refusals };
}

test.each([
  [1_024, 392],
  [20_000, 9_232],
  [65_536, 16_384],
  [Infinity, 16_384],
])('%d descriptors give %d connections', (descriptors, connections) => {
  expect(fitConnections(undefined, descriptors).connections).toBe(connections);
});

test('with few descriptors, each connection that is taken reaches the service, and the surplus gets 503', async () => {
  const held = [];
  const service = await httpService((_request, response) => held.push(response));
  const { url, lineWith, refusals } = await gatewayTo(service.url);
  expect(lineWith('descriptors')).toMatchObject({ level: 'info', descriptors: 256, connections: 84 });

  const taken = Array.from({ length: 84 }, () => send(url));
  await expect.poll(() => held.length).toBe(84);
  const surplus = await Promise.all(Array.from({ length: 24 }, () => send(url)));

  expect(surplus.map(({ problem }) => problem.code)).toEqual(Array(24).fill('TOO_MANY_CONNECTIONS'));
  expect(await refusals()).toEqual({ connections: 24 });
  expect(lineWith('limit').msg).toContain('Raise limits.connections');
  for (const response of held) response.end();
  expect((await Promise.all(taken)).map(({ status }) => status)).toEqual(Array(84).fill(200));
  expect(lineWith('to')).toBeUndefined();
});

test('a limit on connections that does not fit gets a warning with the numbers', async () => {
  const { lineWith } = await gatewayTo((await httpService()).url, 'connections: 200');

  expect(lineWith('descriptors')).toMatchObject({ level: 'warn', msg: expect.stringMatching(/is 200.* 256 .* 84 /) });
});

test('the limits on one request, and a full backlog, show in the metrics and the log', async () => {
  const service = await httpService((request, response) => request.url === '/in' && response.writeHead(503).end());
  const { url, log, refusals } = await gatewayTo(service.url, 'headersTimeout: 1s, idleTimeout: 3s');

  rawClient(url, 'GET / HTTP/1.1\r\n');
  rawClient(url, '');
  rawClient(url, 'POST /in HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf');
  await send(url, { headers: { cookie: 'a'.repeat(20_000) } });
  for (const body of ['a'.repeat(1_001), 'stored', 'one too many']) await send(`${url}/in`, { method: 'POST', body });

  const limits = { headerSize: 1, maxBody: 1, headersTimeout: 1, idleTimeout: 1 };
  await expect.poll(refusals).toEqual({ ...limits, backlog: 1 });
  await expect.poll(() => log.flatMap(({ limit }) => limit ?? []).sort()).toEqual(Object.keys(limits).sort());
});
