import express from 'express';
import { createHosts } from 'recloser';
import { adminHandler } from 'recloser/admin';
import { expect, onTestFinished, test } from 'vitest';
import { adminOver, circuitNamed, heldBacklog, scratchStore } from '../support/admin.js';
import { send } from '../support/clients.js';
import { seededClock } from '../support/clock.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';
import { press, textOf, useBrowser } from './rig.js';

const open = useBrowser();
const answer = (status) => new Response(null, { status });

/** Changes the answers of one endpoint, for what only a fleet or a whole gateway would say. */
async function pageWith(path, change) {
  const { url } = await adminOver([circuitNamed('orders')]);
  const page = await open('about:blank');
  await page.route(path, async (route) => route.fulfill({ json: change(await (await route.fetch()).json()) }));
  onTestFinished(() => page.unrouteAll({ behavior: 'ignoreErrors' }));
  await page.goto(url);
  return page;
}

test('a dead host is named with its cause, and is not shown as serving', async () => {
  const circuit = circuitNamed('orders', { hosts: createHosts(['north', 'south', 'west']), cooldown: 600_000 });
  const page = await open((await adminOver([circuit, circuitNamed('stock')])).url);
  const call = ({ host }) => (host === 'south' ? Promise.reject({ code: 'ECONNREFUSED' }) : answer(200));
  while (circuit.snapshot().hosts[1].totals.failure < 3) await circuit.run(call).catch(() => {});

  const heading = page.locator('.heading').first();
  await textOf(heading).toMatch(/south: (failing|ejected) \(.*ECONNREFUSED/);
  expect(await heading.innerText()).not.toContain('orders.test');
  await textOf(page.getByRole('region', { name: 'Hosts' })).toMatch(/(Failing|Ejected) south/);
  await textOf(page.getByRole('navigation')).toMatch(/^orders /);
  expect(await page.title()).toBe('2 circuits closed; 1 needs a look · Recloser');
});

test.each([429, 500])('a closed circuit needs a look while a third of its calls get %i', async (status) => {
  const circuit = circuitNamed('orders');
  const page = await open((await adminOver([circuit, circuitNamed('stock')])).url);
  let calls = 0;
  const shownAfterCalls = async () => {
    for (let turn = 0; turn < 6; turn++) await circuit.run(() => answer(++calls % 3 ? 200 : status)).catch(() => {});
    return page.getByRole('navigation').innerText();
  };
  await expect.poll(shownAfterCalls).toMatch(/^orders\s+\d+% of calls/);
});

test('failed probes do not push a hold or the start of the outage out of the recent changes', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, trip: { consecutive: 2 }, cooldown: 5_000 });
  const page = await open((await adminOver([circuit])).url);
  circuit.hold('open', { reason: 'a migration' });
  circuit.release();
  await circuit.run(() => answer(503));
  for (let round = 0; round < 60; round++) {
    clock.advance(circuit.snapshot().retryAfter);
    await circuit.run(() => answer(503));
  }
  await textOf(page.locator('.changes')).toMatch(/a probe failed \(\d+ times\) .* 2 failures in a row .* a migration/);
});

test('the page says that nothing needs a look only while it hears from its server', async () => {
  const admin = await adminOver([circuitNamed('orders'), circuitNamed('stock')]);
  const page = await open(admin.url);
  const shortcuts = textOf(page.getByRole('navigation'));
  await shortcuts.toBe('Nothing needs a look.');

  await page.route('**/api/backlogs', (route) => route.abort());
  await textOf(page.getByRole('main')).toMatch(/^The backlogs cannot be read (?!.*Nothing needs)/);
  await page.unrouteAll();
  await textOf(page.getByRole('main')).toMatch(/^Nothing needs a look/);
  await admin.close();
  await shortcuts.toBe('');
});

test('an outage keeps its colour while a probe is due', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, trip: { consecutive: 1 }, cooldown: 5_000 });
  await circuit.run(() => answer(503));
  const page = await open((await adminOver([circuit])).url);
  const colour = () => page.locator('.badge').evaluate((node) => getComputedStyle(node).backgroundColor);
  const whileOpen = await colour();

  clock.advance(5_000);

  await textOf(page.getByRole('article')).toMatch(/^Half-open .* Next probe Due now/);
  expect(await colour()).toBe(whileOpen);
});

test('the concerns of two backlogs carry their names', async () => {
  const dead = (subject, summary) => ({ kind: 'dead', severity: 'warning', subject, summary });
  const backlog = (name, summary) => ({ name, circuit: 'orders', concernDetails: [dead(name, summary)] });
  const page = await pageWith('**/api/backlogs', () => ({
    backlogs: [backlog('a', '4 dead'), backlog('b', '1 dead')],
  }));
  await textOf(page.locator('.concerns')).toBe('a: 4 dead b: 1 dead');
});

test('refused signatures are shown by route', async () => {
  const refusedSignatures = [{ route: '/hooks', count: 12 }];
  const page = await pageWith('**/api/overview', (overview) => ({ ...overview, refusedSignatures }));
  await textOf(page.getByRole('article', { name: 'Refused signatures' })).toMatch(/\/hooks 12$/);
});

test("the fleet's leader and a host's health check are shown", async () => {
  const fleet = { store: 'connected', size: 2, id: 'a', leader: { id: 'b', limit: 8 } };
  const check = { state: 'unready', cause: 'HTTP 503' };
  const hosts = [{ host: 'north', state: 'closed', check, totals: { success: 0, failure: 0 } }];
  const page = await pageWith(/api\/circuits/, (view) => ({
    ...view,
    circuits: [{ ...view.circuits[0], fleet, hosts }],
  }));
  await textOf(page.getByRole('article')).toMatch(
    /leader Another process allows the fleet 8 at once .* Not ready north fails its health check · HTTP 503/,
  );
});

test("a gateway's page shows a refused signature, and gives the cause of a failed health check once", async () => {
  const [ready, unready] = [await recordingService(200), await recordingService(503)];
  const { url, adminUrl } = await gatewayFrom(
    configFile(`admin: { listen: 0 }
services:
  shop: { url: ["${ready.url}", "${unready.url}"], healthCheck: { path: /health, every: 1s } }
routes:
  - { path: /hooks, service: shop, verify: { scheme: stripe, secret: a-long-enough-secret } }`),
  );
  await send(`${url}/hooks`, { method: 'POST', body: '{}' });
  const page = await open(adminUrl);
  await textOf(page.getByRole('main')).toContain('/hooks: refusing signatures');
  await textOf(page.getByRole('region', { name: 'Hosts' })).toContain(
    `Ejected ${unready.url} fails its health check · HTTP 503 · 0 served`,
  );
});

test('a shared rate is shown with its use', async () => {
  const rate = { calls: 100, per: 60_000, shared: true };
  const circuit = circuitNamed('orders', { store: scratchStore(), limit: { rate } });
  const page = await open((await adminOver([circuit])).url);
  await textOf(page.getByRole('article')).toContain('Connected');
  await circuit.run(() => answer(200));
  await textOf(page.getByRole('article')).toContain('Shared rate: calls in 1 min 1 of 100 1 process');
});

test('mounted in Express, the read token gives a view with no actions, and the full token can release', async () => {
  const { circuit, entries } = heldBacklog();
  const admin = adminHandler([circuit, entries], { token: 'right-sesame', readToken: 'reader-sesame' });
  onTestFinished(() => admin.close());
  const page = await open(`${(await httpService(express().use('/ops', admin))).url}/ops`);
  const signIn = async (token) => {
    await page.getByLabel('Admin token').fill(token);
    await press(page, 'Sign in');
  };

  await signIn('reader-sesame');
  await textOf(page.locator('body')).toMatch(/Read-only Live Held open .* Pending 0/);
  expect(await page.getByRole('button').allInnerTexts()).toEqual(['orders']);

  await page.reload();
  await signIn('right-sesame');
  await press(page, 'Release');
  await textOf(page.locator('.badge')).toBe('Closed');
});
