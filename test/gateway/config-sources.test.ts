// A config's text and secrets, as deployments hand them over: through pipes, and in variables that were read from files.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readConfig } from '../../dist/gateway/config/load.js';
import { ServiceHeaders } from '../../dist/gateway/service/service-headers.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';

const config = (service, route = {}) =>
  JSON.stringify({ services: { shop: service }, routes: [{ path: '/', service: 'shop', ...route }] });

function replaceWithPipe(file) {
  rmSync(file, { force: true });
  execFileSync('mkfifo', [file]);
}

test.each([
  ['the config', 'recloser.yaml', (url) => config({ url, headers: { 'x-token': 'new' } })],
  ["a header's file", 'token', () => 'new\n'],
])('requests are served while a reload waits for %s to come through a pipe', async (_, name, content) => {
  const service = await recordingService(200);
  const file = configFile(config({ url: service.url, headers: { 'x-token': { file: 'token' } } }), { token: 'old' });
  const { url, reload } = await gatewayFrom(file);
  const pipe = join(dirname(file), name);
  replaceWithPipe(pipe);

  const [reloading, writer] = [reload(), await open(pipe, 'w')];
  await send(url);
  await writer.write(content(service.url));
  await writer.close();
  await reloading;
  await send(url);

  expect(service.got.map(({ headers }) => headers['x-token'])).toEqual(['old', 'new']);
});

test('a certificate and its key may come through one pipe, and a pipe with no writer is a mistake', async () => {
  const file = configFile(config({ url: 'https://127.0.0.1:4000', tls: { cert: 'both.pem', key: 'both.pem' } }));
  const [made, pipe] = [scratchFile('made.pem'), join(dirname(file), 'both.pem')];
  const command = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=client -keyout';
  const cert = execFileSync('openssl', [...command.split(' '), made], { stdio: 'pipe', encoding: 'utf8' });
  const both = cert + readFileSync(made, 'utf8');
  replaceWithPipe(pipe);
  await expect(readConfig(file, {})).rejects.toThrow('tls.cert cannot be used: it is a pipe that nothing writes to');

  const [plan] = await Promise.all([readConfig(file, {}), writeFile(pipe, both)]);

  expect(plan.services[0].tls).toEqual({ cert: both, key: both });
});

test("a header keeps its value if a pipe takes its file's place", () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const [file, warn] = [scratchFile('token'), vi.fn()];
  writeFileSync(file, 'old');
  const headers = new ServiceHeaders({ 'x-token': { file, value: 'old' } }, warn);
  replaceWithPipe(file);
  vi.advanceTimersByTime(1_000);

  expect(headers.addTo([])).toEqual(['x-token', 'old']);
  expect(warn.mock.calls).toEqual([[expect.stringContaining('it is a pipe')]]);
});

test.each(['\n', '\r\n', ' \n\n'])("a variable loses the line end %j, except in a fallback's text", async (end) => {
  const service = { url: `http://\${HOST}:4000`, headers: { authorization: `Bearer \${TOKEN}` }, ramp: `\${RAMP}` };
  const file = configFile(config(service, { fallback: { body: `\${TOKEN}` } }));
  const plan = await readConfig(file, { HOST: `127.0.0.1${end}`, TOKEN: `abc${end}`, RAMP: `false${end}` });

  expect(plan.services).toMatchObject([
    { upstreams: [{ url: 'http://127.0.0.1:4000' }], headers: { authorization: 'Bearer abc' }, ramp: false },
  ]);
  expect(plan.routes[0].fallback.body).toBe(`abc${end}`);
});

test("a variable with two lines is still no header's value", async () => {
  const file = configFile(config({ url: 'http://127.0.0.1:4000', headers: { a: `\${TOKEN}` } }));

  await expect(readConfig(file, { TOKEN: 'one\ntwo\n' })).rejects.toThrow('give one line of ASCII text');
});
