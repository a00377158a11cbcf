import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openBacklogStore } from '../../dist/gateway/stores/open.js';
import { parseBacklogStoreUrl } from '../../dist/gateway/stores/url.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';
import { SENDERS, secretOf } from '../support/webhooks.js';

const newStore = () => openBacklogStore(parseBacklogStoreUrl(`sqlite:${scratchFile()}`, 'backlogStore'));

// The service's own timeout is 1,000 ms.
test.each([
  ['a read', 'GET', undefined, 200],
  ['a read', 'GET', undefined, 3_000],
  ["a write's live attempt", 'POST', {}, 3_000],
  ['a replay', 'POST', { when: 'first' }, 200],
  ['a replay', 'POST', { when: 'first' }, 3_000],
])("%s runs out at its route's timeout", async (_title, method, options, timeout) => {
  const service = await httpService(() => {});
  const backlog = options && { ...options, store: await newStore() };
  const { url, clock, circuit } = await gatewayTo(service.url, { route: { timeout }, backlog });

  const answer = send(url, { method });
  await expect.poll(() => service.seen.length).toBe(1);
  clock.advance(timeout - 1);
  expect(circuit.state).toBe('closed');
  clock.advance(1);
  expect(circuit.state).toBe('open');
  expect((await answer).status).toBe(backlog ? 202 : 504);
});

test('a reload applies it, to stored requests too', async () => {
  const service = await httpService(() => {});
  const config = (timeout) =>
    JSON.stringify({
      services: { app: { url: service.url, timeout: '1h', trip: { consecutive: 100 } } },
      routes: [{ path: '/', service: 'app', timeout, backlog: { when: 'first' } }],
    });
  const file = configFile(config(undefined));
  const { url, gateway, reload } = await gatewayFrom(file);
  await gateway.backlogs[0].entries.pause();
  const { id } = JSON.parse((await send(url, { method: 'POST' })).body);

  writeFileSync(file, config('20ms'));
  await reload();
  const { entries } = gateway.backlogs[0];
  await entries.resume();

  expect((await send(url)).status).toBe(504);
  await expect.poll(async () => (await entries.get(id)).lastError).toContain('20 ms');
});

test('one encrypted gateway serves two kinds of webhook and a stream of writes, all for one service', async () => {
  const seen = [];
  const record = (request, response) => {
    if (request.method === 'POST') seen.push(request.url);
    response.end();
  };
  const [app, other] = [await httpService(record), await httpService(record)];
  const key = () => randomBytes(32).toString('base64');
  const secret = secretOf('current');
  const file = configFile(`
    admin: { listen: "127.0.0.1:0", token: "${key()}", readToken: "${key()}" }
    accessLog: { fields: [path, client] }
    backlogStore: { url: "sqlite:backlog.db", keys: ["${key()}", "${key()}"] }
    services:
      app:
        url: [${app.url}, ${other.url}]
        preserveHost: true
        forwardedHeaders: false
        healthCheck: { path: /health, every: 5s }
    routes:
      - path: /hooks/stripe
        service: app
        timeout: 60s
        verify: { scheme: stripe, secret: { env: SECRET } }
        backlog: { when: first, keepDead: 14d }
      - path: /hooks/github
        service: app
        verify: { scheme: hmac, header: x-hub-signature-256, prefix: "sha256=", secret: { env: SECRET } }
        backlog: { when: first, idHeader: x-github-delivery }
      - path: /api/v1/write
        service: app
        backlog: { order: all, answer: { status: 204 } }
  `);
  const { url, backlogs } = await gatewayFrom(file, { SECRET: secret });
  const post = async (path, sender) =>
    (await send(url + path, { method: 'POST', body: '{}', headers: await sender?.sign(secret, '{}', 'a') })).status;
  const writes = [1, 2, 3].map((n) => `/api/v1/write?${n}`);

  for (const { entries } of backlogs) await entries.pause();
  expect(await post('/hooks/stripe', SENDERS.stripe)).toBe(202);
  for (const path of writes)
    expect([await post(path), await post('/hooks/github', SENDERS.github)]).toEqual([204, 202]);
  expect(seen).toEqual([]);
  for (const { entries } of backlogs) await entries.resume();
  for (const { entries } of backlogs) await entries.drained();

  expect(seen.filter((path) => path.startsWith('/api'))).toEqual(writes);
  expect(seen.filter((path) => path.startsWith('/hooks')).sort()).toEqual(['/hooks/github', '/hooks/stripe']);
});
