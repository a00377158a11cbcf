import { createBacklog, createCircuitGroup, createHosts } from 'recloser';
import { expect, onTestFinished, test } from 'vitest';
import { adminOver, circuitNamed, scratchStore } from '../support/admin.js';
import { press, refreshed, textOf, useBrowser } from './rig.js';

const open = useBrowser();

const TRIPS_AT_ONCE = { trip: { consecutive: 1 }, cooldown: 600_000 };
const fail = (circuit) => circuit.run(() => new Response(null, { status: 503 }));
const services = (length) => Array.from({ length }, (_, number) => circuitNamed(`service-${number}`, TRIPS_AT_ONCE));
const firstCard = (page) => expect.poll(() => page.getByRole('article').first().getAttribute('aria-label'));

test('of 500 services, one that trips comes first, unfolds and shows its cause, and only it is read', async () => {
  const circuits = services(500);
  const page = await open((await adminOver(circuits)).url);
  await textOf(page.getByRole('navigation')).toBe('Nothing needs a look.');

  await fail(circuits[400]);

  await firstCard(page).toBe('service-400');
  const card = page.getByRole('article').first();
  await textOf(card).toMatch(/Last failure HTTP 503 at \d\d:\d\d:\d\d, (just now|\d+ s ago)/);
  await expect.poll(() => page.requested.at(-1)).toMatch(/name=service-400&history=1&after=\d+/);
  expect(page.requested.filter((url) => /api\/circuits(?!\?name=service-400)/.test(url))).toEqual([]);
  await press(card, 'service-400');
  await textOf(card).toMatch(/last failure: HTTP 503 No call gets through until the next probe, .* Reset…$/);

  await page.getByLabel('Filter by name').fill('E-499');
  await firstCard(page).toBe('service-499');
  expect(await page.getByRole('article').count()).toBe(1);
});

test('the button under the pointer stays there while a card above it trips', async () => {
  const circuits = services(5);
  const page = await open((await adminOver(circuits)).url);
  const button = page.getByRole('article', { name: 'service-3' }).getByRole('button', { name: 'Hold…' });
  await button.hover();
  const before = await button.boundingBox();

  await fail(circuits[1]);
  await fail(circuits[4]);
  await textOf(page.getByRole('article', { name: 'service-1' })).toContain('Next probe');

  await expect.poll(async () => Math.abs((await button.boundingBox()).y - before.y)).toBeLessThan(2);
  await page.mouse.move(0, 0);
  await firstCard(page).toBe('service-1');
});

test("a hold is extended with its reason, and a colleague's newer hold is left alone", async () => {
  const circuit = circuitNamed('orders');
  circuit.hold('closed', { reason: 'a sale', for: 60_000 });
  const page = await open((await adminOver([circuit])).url);

  await press(page, 'Hold…');
  await page.getByLabel('For how long').selectOption('15 min');
  await press(page, 'Hold');
  await textOf(page.getByRole('article')).toMatch(/^Held closed .* a sale .* Hold ends In 1[45] min/);

  await press(page, 'Hold…');
  circuit.hold('open', { reason: 'a migration' });
  await refreshed(page);
  await press(page, 'Hold');
  await textOf(page.getByRole('status')).toMatch(/anew since you looked \(a migration\), so nothing was done/);
  expect(circuit.state).toBe('open');
});

test('the word of a hold leaves the page when the hold ends', async () => {
  const circuit = circuitNamed('orders');
  const page = await open((await adminOver([circuit])).url);
  await press(page, 'Hold…');
  await press(page, 'Hold');
  await textOf(page.getByRole('status')).toContain('is held open');

  circuit.release();

  await textOf(page.locator('.badge')).toBe('Closed');
  await textOf(page.getByRole('status')).toBe('');
});

test("a group's circuits are found by key, held and reset", async () => {
  const group = createCircuitGroup({ name: 'shops', ...TRIPS_AT_ONCE, ramp: false });
  onTestFinished(() => group.dispose());
  for (let number = 0; number < 10_000; number++) group.get(`shop-${number}`);
  const page = await open((await adminOver([group])).url);
  const member = (key) => page.getByRole('listitem', { name: `shops:${key}` });
  await fail(group.get('shop-7'));
  await textOf(page.getByRole('banner')).toContain('1 circuit open, 9,999 closed');

  await press(member('shop-7'), 'Reset…');
  await press(page, 'Reset');
  await textOf(page.getByRole('article')).toContain('none needs a look');
  await page.getByLabel('Find by key').fill('shop-9999');
  await press(member('shop-9999'), 'Hold…');
  await press(page, 'Hold');

  await textOf(member('shop-9999')).toMatch(/^Held open/);
  expect(group.get('shop-9999').state).toBe('open');
});

test("a group's backlog appears under it", async () => {
  const group = createCircuitGroup({ name: 'shops', ...TRIPS_AT_ONCE });
  const deliver = () => new Response(null, { status: 503 });
  const entries = createBacklog({
    name: 'webhooks',
    circuit: group,
    partition: String,
    store: scratchStore(),
    deliver,
  });
  onTestFinished(() => entries.dispose());
  await entries.send('acme');

  const page = await open((await adminOver([group], { backlogs: [{ circuit: group, entries }] })).url);

  await textOf(page.getByRole('article', { name: 'shops' })).toMatch(/shops:acme .* Backlog webhooks Pending 1 /);
});

test('a closed circuit with an ejected host needs a look, and lists its hosts', async () => {
  const circuit = circuitNamed('orders', { hosts: createHosts(['north', 'south', 'west']), cooldown: 600_000 });
  const page = await open((await adminOver([circuit, circuitNamed('stock')])).url);

  while (circuit.snapshot().hosts[1].state === 'closed') {
    await circuit.run(({ host }) => new Response(null, { status: host === 'south' ? 500 : 200 }));
  }

  await textOf(page.getByRole('navigation')).toMatch(/^orders south: ejected/);
  await textOf(page.getByRole('region', { name: 'Hosts' })).toMatch(/2 in use, 1 ejected Ejected south/);
});

test('on a touch screen each control is at least 44 pixels high and wide', async () => {
  const phone = { hasTouch: true, isMobile: true, viewport: { width: 320, height: 640 } };
  const page = await open((await adminOver([circuitNamed('a'), ...services(4)])).url, phone);
  await page.getByRole('article').first().waitFor();

  for (const control of await page.locator('button:visible, input:visible').all()) {
    const { width, height } = await control.boundingBox();
    expect(Math.min(width, height), await control.innerText()).toBeGreaterThanOrEqual(44);
  }
});
