import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import net from 'node:net';
import tls from 'node:tls';
import { promisify } from 'node:util';
import got from 'got';
import * as undici from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isLocalTrouble, provesUnsent } from '../../src/http/unreached.js';
import { errorOf } from '../support/circuit.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';
import { answering, CLIENTS, clientsBut, stopped } from './clients.js';

const isUnsent = (call) => call.then(provesUnsent, provesUnsent);

async function secureUrl(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `https://127.0.0.1:${server.address().port}`;
}

let selfSigned: Buffer;
function untrustedServer() {
  if (!selfSigned) {
    const file = scratchFile('server.pem');
    const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=orders -keyout';
    const certificate = execFileSync('openssl', [...command.split(' '), file], { stdio: 'pipe' });
    selfSigned = Buffer.concat([readFileSync(file), certificate]);
  }
  return tls.createServer({ key: selfSigned, cert: selfSigned });
}

describe.each(clientsBut())('%s', (_, post) => {
  test.each([
    ['the connection is refused', async () => (await stopped()).url],
    ['the certificate is not trusted', () => secureUrl(untrustedServer())],
    ['the handshake is refused', () => secureUrl(tls.createServer({}))],
    ['the service has no TLS', async () => `https://${(await httpService()).host}`],
  ])('nothing was sent if %s', async (_, start) => {
    expect(await isUnsent(post(await start()))).toBe(true);
  });

  test.each([
    ['hangs up', () => httpService(({ socket }) => socket.destroy())],
    ['resets', () => httpService(({ socket }) => socket.resetAndDestroy())],
    ['tells of its own refused connection', () => answering(500, {}, { error: { code: 'ECONNREFUSED' } })],
  ])('the request may have arrived if the service %s', async (_, start) => {
    expect(await isUnsent(post((await start()).url))).toBe(false);
  });
});

// Stripe repeats a request whose connection is cut, whatever its settings say.
test.each(clientsBut('Stripe'))('%s: nothing was sent if the handshake is cut', async (_, post) => {
  const url = await secureUrl(net.createServer((socket) => socket.once('data', () => socket.end())));
  expect(await isUnsent(post(url))).toBe(true);
});

test.each([
  ['fetch', undici.fetch],
  ['request', undici.request],
])("undici.%s: a proxy's refusal of CONNECT proves that nothing was sent", async (_, send) => {
  const [proxy, service] = await Promise.all([httpService(), httpService()]);
  proxy.server.on('connect', (_, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  const dispatcher = new undici.ProxyAgent(proxy.url);
  expect(await isUnsent(send(`https://${service.host}`, { dispatcher }))).toBe(true);
});

test("got's timeout proves it during the handshake, and not during the wait for the answer", async () => {
  const silent = await secureUrl(net.createServer((socket) => socket.resume()));
  expect(await isUnsent(got.post(silent, { timeout: { secureConnect: 1 } }))).toBe(true);
  expect(await isUnsent(got.post((await httpService()).url, { timeout: { response: 1 } }))).toBe(false);
});

test.each(['axios', 'got'])('%s: a refused connection after a redirect proves nothing', async (name) => {
  const { url } = await answering(303, { location: (await stopped()).url });
  expect(await isUnsent(CLIENTS[name](url))).toBe(false);
});

test("a refused connection on a client's own retry proves nothing", async () => {
  const service = await httpService(() => service.stop());
  const error = await errorOf(CLIENTS['the AWS SDK'](service.url, 2));
  expect([error.code, provesUnsent(error)]).toEqual(['ECONNREFUSED', false]);
});

const systemError = (code, syscall) => Object.assign(new Error(code), { code, syscall });
const several = (...errors) =>
  new Error('failed', { cause: Object.assign(new AggregateError(errors), { code: errors[0].code }) });

test('the system call decides where the code does not', () => {
  const calls = ['connect', 'getaddrinfo', 'read', 'write'];
  expect(calls.map((call) => provesUnsent(systemError('ETIMEDOUT', call)))).toEqual([true, true, false, false]);
});

test('of several errors, every one must agree', () => {
  const refused = systemError('ECONNREFUSED', 'connect');
  const noAddress = systemError('EADDRNOTAVAIL', 'connect');
  expect(provesUnsent(several(refused, noAddress))).toBe(true);
  expect(provesUnsent(several(refused, systemError('ECONNRESET', 'read')))).toBe(false);
  expect(isLocalTrouble(several(noAddress, noAddress))).toBe(true);
  expect(isLocalTrouble(several(noAddress, refused))).toBe(false);
});

test('an error that is its own cause proves nothing', () => {
  const error = new Error('failed');
  error.cause = error;
  expect([provesUnsent(error), isLocalTrouble(error)]).toEqual([false, false]);
});

test('a process that has no file descriptors left blames no service', async () => {
  const { url } = await answering(200, { connection: 'close' });
  const program = `
    import { openSync } from 'node:fs';
    import http from 'node:http';
    import { PostgrestClient } from '@supabase/postgrest-js';
    import { createCircuit } from 'recloser';
    const circuit = createCircuit({ name: 'orders', trip: { consecutive: 1 } });
    const verdicts = [];
    circuit.on('call', ({ verdict }) => verdicts.push(verdict));
    const { stdout } = process;
    async function runStarved(call) {
      try { for (;;) openSync(process.execPath); } catch {}
      const result = await circuit.run(call).catch(() => {});
      // One of Node's own threads may have closed a file just then, which lets the call through.
      if ((result?.status ?? result?.statusCode) !== 200) return;
      verdicts.pop();
      await runStarved(call);
    }
    for (const call of [
      () => fetch('${url}'),
      () => new Promise((resolve, reject) => http.get('${url}', resolve).on('error', reject)),
      () => new PostgrestClient('${url}').from('orders').insert({}),
    ]) await runStarved(call);
    stdout.write(verdicts + ' ' + circuit.state);`;
  const limited = [
    '-c',
    'ulimit -n 128 && exec "$@"',
    'sh',
    process.execPath,
    '--input-type=module',
    '--eval',
    program,
  ];
  const { stdout } = await promisify(execFile)('sh', limited, { timeout: 30_000 });
  expect(stdout).toBe('ignore,ignore,ignore closed');
});
