// Two gateways on PostgreSQL behind nginx, with TLS on both hops, and with deploy/nginx.conf as it is shipped.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { Agent, request } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../tools/throwaway-server.js';
import { authority } from '../support/certificates.js';
import { RECLOSER, runNode, serveConfig } from '../support/command.js';
import { configFile } from '../support/config.js';
import { httpService } from '../support/servers.js';
import { ownPostgres } from '../support/stores.js';
import { balancer } from './balancer.js';

const CLIENTS_OF_EACH_KIND = 3;

/** It answers a read with the headers that the gateway's config adds, and keeps the body of each write. */
async function orderService() {
  const arrived = new Set();
  const handle = async (request, response) => {
    const body = await text(request).catch(() => '');
    // Some requests are then under way at any moment.
    await sleep(10);
    if (request.method === 'GET') return response.end(request.headers['x-config']);
    arrived.add(body);
    response.writeHead(201).end();
  };
  const { url, port, ...first } = await httpService(handle);
  return { url, arrived, stop: first.stop, start: () => httpService(handle, { port }) };
}

async function gateway(name, { service, database, trust }) {
  const file = configFile('');
  const port = await freePort();
  const self = {
    port,
    /** Writes the config, and a new certificate. Returns that certificate's fingerprint. */
    configure(version) {
      const { cert, key } = trust.issue('gateway.internal');
      writeFileSync(join(dirname(file), 'site.pem'), cert + key);
      const tls = { cert: 'site.pem', key: 'site.pem' };
      const headers = { 'x-config': `${name} ${version}` };
      const config = {
        listen: { address: port, tls },
        admin: { listen: { address: 0, tls } },
        shutdown: { delay: '1s' },
        store: database.url,
        backlogStore: database.url,
        services: { orders: { url: service.url, headers, cooldown: '500ms' } },
        routes: [
          { path: '/', methods: ['GET'], service: 'orders', fallback: { status: 200, body: 'fallback' } },
          { path: '/', methods: ['POST'], service: 'orders', backlog: true },
        ],
      };
      writeFileSync(file, JSON.stringify(config));
      return new X509Certificate(cert).fingerprint256;
    },
    async fingerprint() {
      const socket = connect({ host: '127.0.0.1', port, ca: trust.ca });
      await once(socket, 'secureConnect');
      const { fingerprint256 } = socket.getPeerCertificate();
      socket.end().resume();
      return fingerprint256;
    },
    async stop() {
      self.process.child.kill('SIGTERM');
      expect(await self.process.ended).toMatchObject({ code: 0, stderr: '' });
    },
    async restart(version) {
      if (self.process) await self.stop();
      self.configure(version);
      self.process = await serveConfig(file);
    },
  };
  await self.restart('first');
  return self;
}

/** Clients that never retry. `reads` and `writes` grow with what they are told. */
function traffic(url, ca) {
  const dispatcher = new Agent({ connect: { ca } });
  const [reads, writes] = [[], []];
  let isRunning = true;
  const ask = (options) =>
    request(`${url}/orders`, { dispatcher, ...options }).then(
      async ({ statusCode, body }) => ({ status: statusCode, text: await body.text() }),
      (error) => ({ status: error.code }),
    );
  const read = async () => reads.push(await ask({}));
  const write = async (order = crypto.randomUUID()) =>
    writes.push({ order, ...(await ask({ method: 'POST', body: order })) });
  const repeat = async (action) => {
    while (isRunning) await action().then(() => sleep(10));
  };
  const clients = Array.from({ length: CLIENTS_OF_EACH_KIND }, () => [repeat(read), repeat(write)]).flat();
  const stop = async () => {
    isRunning = false;
    await Promise.all(clients);
    await dispatcher.destroy();
  };
  onTestFinished(stop);
  return { reads, writes, stop };
}

test('behind nginx, no request fails for a reload or a restart, and every acknowledged write arrives', async () => {
  const trust = authority();
  const [service, database] = await Promise.all([orderService(), ownPostgres()]);
  const [a, b] = await Promise.all(['a', 'b'].map((name) => gateway(name, { service, database, trust })));
  const nginx = await balancer([a, b], trust);
  const { reads, writes, stop } = traffic(nginx.url, trust.ca);
  /** Waits until each of these answers has been read ten more times. */
  async function readsOf(...answers) {
    const from = reads.length;
    const count = (answer) => reads.slice(from).filter(({ text }) => text === answer).length;
    await expect.poll(() => answers.filter((answer) => count(answer) < 10)).toEqual([]);
  }
  await readsOf('a first', 'b first');

  // One is reloaded by a signal, and the other by the command.
  const fingerprints = [a.configure('reloaded'), b.configure('reloaded')];
  a.process.child.kill('SIGHUP');
  const { admin } = b.process.log.find((line) => line.admin);
  const reload = runNode([RECLOSER, 'reload', '--admin', admin], { env: { NODE_EXTRA_CA_CERTS: trust.caFile } });
  expect(await reload.ended).toMatchObject({ code: 0, stderr: '' });
  await readsOf('a reloaded', 'b reloaded');
  expect([await a.fingerprint(), await b.fingerprint()]).toEqual(fingerprints);

  await a.restart('restarted');
  await b.restart('restarted');
  await readsOf('a restarted', 'b restarted');
  // So far the service has answered everything itself: no fallback or backlog has covered for a failure.
  expect(reads.filter(({ text }) => !/^[ab] /.test(text))).toEqual([]);
  expect(writes.filter(({ status }) => status !== 201)).toEqual([]);

  // A deploy goes on during the outage.
  await service.stop();
  await readsOf('fallback');
  await a.restart('last');
  b.configure('last');
  b.process.child.kill('SIGHUP');
  await readsOf('fallback');
  await service.start();
  await readsOf('a last', 'b last');
  await stop();

  expect(reads.filter(({ status }) => status !== 200)).toEqual([]);
  expect(writes.filter(({ status }) => status !== 201 && status !== 202)).toEqual([]);
  expect(writes.filter(({ status }) => status === 202).length).toBeGreaterThan(10);
  const missing = () => writes.filter(({ order }) => !service.arrived.has(order)).length;
  await expect.poll(missing, { timeout: 60_000 }).toBe(0);
  // nginx repeats a GET that a gateway has cut, and its client never knows. But it logs that.
  expect(nginx.errors()).not.toEqual([]);
  expect(nginx.errors().filter((line) => !/while (connecting|SSL handshaking) to upstream/.test(line))).toEqual([]);

  await Promise.all([a.stop(), b.stop()]);
}, 180_000);
