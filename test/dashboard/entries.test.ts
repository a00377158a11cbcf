import { createBacklog } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { expect, onTestFinished, test } from 'vitest';
import { adminOver, circuitNamed, scratchStore } from '../support/admin.js';
import { RECLOSER, runNode } from '../support/command.js';
import { STORES, webhooks } from '../support/entries.js';
import { abandonedBacklog, addDeadEntries, ordersGateway, press, refreshed, textOf, useBrowser } from './rig.js';

const open = useBrowser();
const rowsOf = (page) => page.locator('.entries .entry');
const idsOn = (page) => expect.poll(() => rowsOf(page).locator('code').allInnerTexts());

test.each(Object.entries(STORES))('on %s, a drop names its count and takes only what was shown', async (_, store) => {
  const { url, kill, backlog, reaches } = await webhooks(store());
  for (const id of ['a', 'b', 'c']) await kill(id);
  await kill('other', { status: 400, customer: 'zenith' });
  const page = await open(url);
  const dialog = page.getByRole('dialog');
  await idsOn(page).toEqual(['other', 'c', 'b', 'a']);
  await textOf(rowsOf(page).last()).toMatch(
    /^{"event":"paid a"} HTTP 422 {"error":"<b>refused<\/b> with 422"} a partition acme/,
  );

  await press(page.getByRole('group', { name: 'Cause HTTP 422' }), 'Drop');
  await textOf(dialog).toMatch(/^Drop 3 dead entries\? .* with the cause HTTP 422/);
  await kill('late');
  await backlog.retry('a');
  await reaches('a', 'dead');
  await press(dialog, 'Drop for good');

  await textOf(page.getByRole('status')).toMatch(/^2 of 3 entries dropped. Left alone: 1 /);
  await idsOn(page).toEqual(['a', 'late', 'other']);
  expect(await page.content()).not.toContain('SECRET');
});

test('an entry that a colleague has retried meanwhile is not dropped', async () => {
  const { url, kill, backlog, service } = await webhooks();
  await kill('a');
  const page = await open(url);
  await press(rowsOf(page), 'Drop');
  service.answer = () => 503;
  await backlog.retry('a');
  await press(page, 'Drop for good');

  await textOf(page.getByRole('status')).toContain('which has changed');
  await textOf(page.getByRole('region', { name: 'What came of it' })).toContain('Pending');
  expect(await backlog.result('a')).toMatchObject({ state: 'pending' });
});

test('a retried entry is followed to its outcome, and comes first if it dies again', async () => {
  const { url, kill, service } = await webhooks();
  for (const id of ['a', 'b']) await kill(id);
  const page = await open(url);
  const followed = page.getByRole('region', { name: 'What came of it' });
  await idsOn(page).toEqual(['b', 'a']);

  service.answer = () => 400;
  await press(rowsOf(page).last(), 'Retry');
  await press(page.getByRole('dialog'), 'Retry');
  await textOf(followed).toMatch(/Dead Stored in webhooks at .* Retried at .* HTTP 400/);
  await idsOn(page).toEqual(['a', 'b']);

  service.answer = () => 201;
  await press(followed, 'Retry');
  await press(page.getByRole('dialog'), 'Retry');
  await textOf(followed).toMatch(
    /Delivered .* The entry a arrived at .* after 3 attempts, and the service answered 201/,
  );
  await page.locator('.followed:focus').waitFor();
});

test("an entry is found by its 202's Location, is listed while it is pending, and is then delivered", async () => {
  const { gateway, admin } = await ordersGateway();
  gateway.circuit.hold('open');
  const { headers } = await gateway.write('/events', { body: 'paid' });
  const page = await open(admin.url);
  const result = page.getByRole('region', { name: 'Looked up' });
  async function find(text) {
    await page.getByLabel("An entry's id").fill(text);
    await page.keyboard.press('Enter');
  }

  await press(page, 'Pending entries (1)');
  await textOf(rowsOf(page)).toMatch(/^POST \/events /);
  await find('nothing');
  await textOf(result).toContain('There is no entry "nothing" here. That does not mean that it was delivered.');
  await find(` ${headers.location} `);
  await textOf(result).toMatch(/Pending Stored in orders at .* POST \/events/);
  gateway.circuit.release();
  await textOf(result).toMatch(/Delivered .* answered 200/);
});

test('entries are filtered by a partition, a key and a cause, and it all fits 320 px', async () => {
  const { url, kill, add, backlog } = await webhooks();
  const long = 'w'.repeat(120);
  await kill('a', { key: 'order-1' });
  await kill('b', { status: 400 });
  await kill('c', { customer: long, key: long, event: long });
  await add('stuck', { customer: 'zenith', status: 503 });
  const page = await open(url, { viewport: { width: 320, height: 640 } });
  const behind = page.getByRole('region', { name: 'Partitions furthest behind' });

  await page.locator('.facts', { hasText: 'Dead' }).scrollIntoViewIfNeeded();
  await textOf(behind).toMatch(/behind zenith 1 pending, oldest .* acme 2 dead/);
  await idsOn(page).toEqual(['c', 'b', 'a']);
  expect(await page.locator('html').evaluate((node) => node.scrollWidth - node.clientWidth)).toBe(0);
  await press(behind, 'zenith');
  await idsOn(page).toEqual(['stuck']);
  await press(behind, 'acme');
  await idsOn(page).toEqual(['b', 'a']);
  await press(page, 'HTTP 400');
  await idsOn(page).toEqual(['b']);
  await press(page, 'Show all');
  await page.getByLabel('Key', { exact: true }).fill('order-1');
  await page.keyboard.press('Enter');
  await idsOn(page).toEqual(['a']);

  await press(page, 'Drop all that match');
  await press(page, 'Drop for good');
  await textOf(page.getByRole('status')).toBe('1 entry dropped.');
  expect(await backlog.stats()).toMatchObject({ dead: 2 });
});

test('a PUT in its first attempt is not pending on the page, in the chart or in status', async () => {
  const { service, gateway, admin } = await ordersGateway();
  const page = await open(admin.url);
  const panel = page.locator('.backlog');
  await textOf(panel).toContain('Caught up');
  const before = await panel.innerText();

  service.status = undefined;
  const writing = gateway.write('/orders/1', { method: 'PUT', body: 'paid' });
  await expect.poll(() => service.got.length).toBe(1);
  await refreshed(page);
  expect(await gateway.entries.stats()).toMatchObject({ pending: 1 });
  expect(await panel.innerText()).toBe(before);
  const { stdout } = await runNode([RECLOSER, 'status', '--admin', admin.url]).ended;
  expect(stdout).toMatch(/\norders +orders +0 +0 +- +-\n/);
  const { history } = (await admin.call('GET', '/api/circuits?history=1')).json.circuits[0];
  expect(Math.max(...history.map(({ pending }) => pending))).toBe(0);
  service.got[0].response.end();
  expect((await writing).status).toBe(200);
});

test("a row's key narrows the list to its entries, though a gateway shows only a fingerprint", async () => {
  const orders = await ordersGateway();
  await addDeadEntries(orders, 1);
  orders.gateway.circuit.hold('open');
  for (const path of ['/orders/1', '/orders/2', '/orders/1'])
    await orders.gateway.write(path, { method: 'PUT', body: 'paid' });
  const page = await open(orders.admin.url);

  await press(page, 'Pending entries (3)');
  await expect.poll(() => rowsOf(page).count()).toBe(3);
  await rowsOf(page)
    .first()
    .getByRole('button', { name: /^key #/ })
    .click();
  await expect.poll(() => page.locator('.preview').allInnerTexts()).toEqual(['PUT /orders/1', 'PUT /orders/1']);
});

test('dead entries and an unused backlog each raise a flag that is not green', async () => {
  const orders = await ordersGateway({ ramp: false });
  await addDeadEntries(orders, 2);
  const { circuit, entries } = orders.gateway;
  const unused = await abandonedBacklog('invoices', { id: 'invoice-7', error: 'no such customer' });
  const admin = await adminOver([circuit, circuitNamed('stock')], { backlogs: [{ circuit, entries }], unused });
  const page = await open(admin.url);
  const colourOf = (locator) => locator.evaluate((node) => getComputedStyle(node).color);

  await textOf(page.getByRole('navigation')).toBe('orders 2 dead Unused backlogs invoices: 1 not replayed');
  const green = await colourOf(page.getByRole('article', { name: 'stock' }).locator('.badge'));
  for (const flag of await page.getByRole('navigation').locator('span').all())
    expect(await colourOf(flag)).not.toBe(green);
});

test("only a gateway's page offers to find an entry by its 202's Location", async () => {
  const hintAt = async ({ url }) =>
    (await open(url)).getByRole('searchbox', { name: "An entry's id" }).getAttribute('placeholder');
  expect(await hintAt(await webhooks())).toBe("An entry's id");
  expect(await hintAt((await ordersGateway()).admin)).toContain('Location');
});

/** The page of a program that has been given one payload, which `options.deliver` does not deliver. */
async function pageWith(payload, options) {
  const circuit = circuitNamed('files', { trip: { consecutive: 1 }, cooldown: 200 });
  const backlog = createBacklog({ name: 'uploads', circuit, store: scratchStore(), ...options });
  const admin = await serveAdmin(backlog, { listen: '127.0.0.1:0', showPayload: (whole) => whole });
  onTestFinished(async () => {
    await admin.close();
    await backlog.dispose();
  });
  await backlog.enqueue(payload);
  return open(admin.url);
}

test('bytes are shown in short, and an answer that was cut is marked', async () => {
  const deliver = async () => new Response('no '.repeat(1_000), { status: 422 });
  const page = await pageWith(new Uint8Array(300), { deliver });
  await rowsOf(page).getByText('Details').click();
  await textOf(page.locator('details[open]')).toMatch(
    /^Details <300 bytes.{0,80} The service .*… \(The rest was not kept/,
  );
});

test('an entry that has expired shows its last error', async () => {
  const page = await pageWith('paid', { deliver: async () => new Response('', { status: 503 }), expireAfter: 1_000 });
  await textOf(rowsOf(page)).toMatch(/expired.*HTTP 503/);
});
