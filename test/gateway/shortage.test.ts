import { spawn } from 'node:child_process';
import { Agent } from 'node:http';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { rawClient, send } from '../support/clients.js';
import { RECLOSER } from '../support/command.js';
import { configFile } from '../support/config.js';
import { httpService } from '../support/servers.js';

const DESCRIPTORS = 128;

/** A gateway process with fewer file descriptors than its limit on connections needs.
 * `ask` keeps to one connection, and `exhaust` takes all the others. */
async function gatewayTo(url, options) {
  const config = configFile(
    `listen: 127.0.0.1:0\nlimits: { connections: 1000 }\nservices: { a: { url: "${url}", ${options} } }\nroutes: [{ path: /a, service: a }]`,
  );
  const command = [process.execPath, RECLOSER, 'serve', '--config', config];
  const child = spawn('sh', ['-c', `ulimit -n ${DESCRIPTORS} && exec "$@"`, 'sh', ...command]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const log = [];
  createInterface(child.stdout).on('line', (line) => log.push(JSON.parse(line)));
  const address = () => log.find((entry) => 'url' in entry)?.url;
  await expect.poll(address).toBeDefined();

  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const ask = (path = '/a') => send(address() + path, { agent });
  await ask('/no-route');
  async function exhaust() {
    const idlers = Array.from({ length: DESCRIPTORS }, () => rawClient(address(), ''));
    // The gateway closes the connections that it has no descriptor for.
    await idlers.at(-1).closed;
    return () => Promise.all(idlers.map(({ socket, closed }) => socket.end() && closed));
  }
  return { log, ask, exhaust };
}

test.each(['127.0.0.1', 'localhost'])(
  'a gateway with no descriptor to reach %s answers 503, blames no service, and says why once',
  async (host) => {
    const service = await httpService((_request, response) => response.end());
    const { log, ask, exhaust } = await gatewayTo(service.url.replace('127.0.0.1', host), 'trip: { consecutive: 1 }');
    await exhaust();

    for (let i = 0; i < 5; i++) expect((await ask()).problem).toMatchObject({ status: 503, code: 'GATEWAY_BUSY' });

    await expect.poll(() => log.filter(({ msg }) => msg.includes('EMFILE'))).toHaveLength(1);
    expect(log.filter((entry) => 'to' in entry)).toEqual([]);
  },
);

test('a health check that has no descriptor does not reopen the circuit', async () => {
  let status = 503;
  const service = await httpService((_request, response) => response.writeHead(status, { connection: 'close' }).end());
  const options = 'trip: { consecutive: 1 }, cooldown: 10ms, healthCheck: { path: /health }';
  const { log, ask, exhaust } = await gatewayTo(service.url, options);
  await ask();
  await expect.poll(() => service.sockets.size).toBe(0);
  status = 200;
  const release = await exhaust();

  await expect.poll(async () => (await ask()).problem.code).toBe('GATEWAY_BUSY');
  await release();

  await expect.poll(async () => (await ask()).status).toBe(200);
  expect(log.filter(({ to }) => to === 'open')).toHaveLength(1);
});
