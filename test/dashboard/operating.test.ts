import { expect, test } from 'vitest';
import { adminOver, circuitNamed } from '../support/admin.js';
import { seededClock } from '../support/clock.js';
import { abandonedBacklog, addDeadEntries, ordersGateway, press, textOf, useBrowser } from './rig.js';

const open = useBrowser();

test('an operator works through a whole outage using only the page', async () => {
  const { service, gateway, admin } = await ordersGateway({ trip: { consecutive: 2 }, cooldown: 60_000 });
  const page = await open(admin.url);
  const card = page.getByRole('article', { name: 'orders' });
  const dialog = page.getByRole('dialog');
  const outcome = page.getByRole('status');
  await textOf(card).toMatch(/^Closed .* Pending 0 Time left Caught up/);

  service.status = 503;
  const ids = {};
  for (const body of ['a', 'b', 'c', 'early', 'junk']) {
    ids[body] = JSON.parse((await gateway.write('/events', { body })).text).id;
  }
  await textOf(card).toMatch(/^Open .* 2 failures in a row since \d\d:\d\d:\d\d.* Next probe In \d.* HTTP 503/);
  await textOf(card).toContain('Pending 5 Time left Not draining');
  expect(await page.title()).toBe('1 circuit open · Recloser');

  await press(card, 'Hold…');
  await dialog.getByLabel('For how long').selectOption('1 h');
  await dialog.getByLabel('Why').fill('restoring the database');
  await press(dialog, 'Hold');
  await textOf(outcome).toBe('orders is held open for 1 h.');
  await textOf(card).toMatch(/^Held open .* restoring the database .* Hold ends In 59 min/);

  service.status = ({ text }) => (text.length > 1 ? 400 : 200);
  await press(card, 'Reset…');
  await press(dialog, 'Reset');
  await textOf(card).toContain('closed without it');
  await press(card, 'Release');
  await textOf(card).toMatch(/^Closed .* Caught up .* Dead entries \(2\) .*400.*400/);

  service.status = 200;
  const rows = card.locator('.entries .entry');
  await press(rows.filter({ hasText: ids.early }), 'Retry');
  await press(dialog, 'Retry');
  await textOf(outcome).toBe('1 entry queued again.');
  await expect.poll(() => rows.count()).toBe(1);
  await press(rows, 'Drop');
  await press(dialog, 'Drop for good');
  await textOf(card).toMatch(/Pending 0 .* Dead 0 Pause backlog What came of it Close Delivered [^(]*$/);

  const delivered = service.got.filter(({ status }) => status === 200).map(({ text }) => text);
  expect(delivered.sort()).toEqual(['a', 'b', 'c', 'early']);
});

test('dead entries come a page at a time, with their requests, and can all be retried', async () => {
  const orders = await ordersGateway();
  await addDeadEntries(orders, 12);
  const page = await open(orders.admin.url);
  const rows = page.locator('.entries .entry');

  await expect.poll(() => rows.count()).toBe(10);
  await press(page, 'Next');
  await expect.poll(() => rows.count()).toBe(2);
  await rows.last().getByText('Details', { exact: true }).click();
  await textOf(rows.last()).toMatch(/POST \/events\/\d+ .*a body of 4 B/);
  await press(page, 'Previous');
  await expect.poll(() => rows.count()).toBe(10);

  await press(page, 'Retry all dead');
  await press(page.getByRole('dialog'), 'Retry');
  await textOf(page.getByRole('status')).toBe('12 entries queued again.');
  await expect.poll(() => orders.service.got.filter(({ status }) => status === 200).length).toBe(12);
});

test('nothing is dropped until that is confirmed, and Enter alone cancels', async () => {
  const orders = await ordersGateway();
  await addDeadEntries(orders, 2);
  const page = await open(orders.admin.url);

  for (const key of ['Enter', 'Escape']) {
    await press(page, 'Drop all dead');
    await page.keyboard.press(key);
    await page.locator('dialog').waitFor({ state: 'detached' });
  }
  expect(page.requested.filter((url) => url.includes('drop'))).toEqual([]);

  await press(page, 'Drop all dead');
  await press(page, 'Drop for good');
  await textOf(page.getByRole('status')).toBe('2 entries dropped.');
  expect(await orders.gateway.entries.stats()).toMatchObject({ pending: 0, dead: 0 });
});

test('the entries of an unused backlog can be dropped, but not retried', async () => {
  const unused = await abandonedBacklog('invoices', { id: 'invoice-7', error: 'no such customer' });
  const page = await open((await adminOver([circuitNamed('orders')], { unused })).url);
  const card = page.getByRole('article', { name: 'Unused backlogs' });

  await textOf(card).toMatch(/invoices Pending 1 Time left Not replayed .*no such customer invoice-7/);
  expect(await card.getByRole('group', { name: 'Entry invoice-7' }).getByRole('button').allInnerTexts()).toEqual([
    'Drop',
  ]);
  await press(card, 'Drop');
  await press(page, 'Drop for good');
  await textOf(card).toContain('Pending 0');
});

test('a circuit can be held closed and released by keyboard, which keeps its place', async () => {
  const circuit = circuitNamed('orders');
  const page = await open((await adminOver([circuit])).url);
  const type = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.getByRole('article').waitFor();

  await type('Tab', 'Tab', 'Enter', 'ArrowDown', 'Tab', 'End', 'Tab', 'Enter');
  await textOf(page.getByRole('article')).toMatch(/^Held closed .* Hold ends On release/);
  await type('Shift+Tab', 'Enter');

  await textOf(page.locator(':focus')).toBe('Hold…');
  expect(circuit.snapshot().hold).toBeUndefined();
});

test('a recovery shows its probes and then its ramp, and the chart has the calls', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, trip: { consecutive: 1 }, cooldown: 5_000, ramp: true });
  const page = await open((await adminOver([circuit])).url);
  const card = page.getByRole('article');

  await circuit.run(() => Promise.reject(new Error('down'))).catch(() => {});
  clock.advance(5_000);
  await textOf(card).toMatch(/^Half-open .* Next probe Due now/);
  while (circuit.state !== 'closed') await circuit.run(async () => 'ok');

  await textOf(card).toMatch(/^Closed .* \d+ at once ramping up .* Closed .* Half-open .* Open /);
  await textOf(card.locator('.legend').first()).toMatch(/^Successes \d Failures \d Refusals \d Pacer's limit \D+\d+$/);
});

test('through failed probes the card goes on saying why the outage began, and what the failure means', async () => {
  const clock = seededClock();
  const circuit = circuitNamed('orders', { clock, trip: { consecutive: 2 }, cooldown: 5_000 });
  const page = await open((await adminOver([circuit])).url);
  const card = page.getByRole('article');

  for (let i = 0; i < 3; i++) {
    clock.advance(5_000);
    await circuit.run(() => Promise.reject({ code: 'ECONNREFUSED' })).catch(() => {});
  }

  await textOf(card).toMatch(/^Open orders \S+ 2 failures in a row for 5 s .* Open a probe failed/);
  await textOf(card).toContain('ECONNREFUSED the connection was refused');
});
