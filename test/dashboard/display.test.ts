import { expect, test } from 'vitest';
import { html } from '../../dist/admin/dashboard.js';
import { adminOver, brokenFleetStore, circuitNamed } from '../support/admin.js';
import { abandonedBacklog, addDeadEntries, ordersGateway, press, textOf, useBrowser } from './rig.js';

const open = useBrowser();

test('markup in a name, a reason, an id or an error stays text', async () => {
  const markup = (where) => `<mark title="x">${where}</mark>&amp;#?`;
  const circuits = [circuitNamed(markup('circuit')), circuitNamed('stock')];
  circuits[0].hold('open', { reason: markup('reason') });
  const unused = await abandonedBacklog(markup('backlog'), { id: markup('id'), error: markup('error') });
  const page = await open((await adminOver(circuits, { unused })).url);

  for (const where of ['circuit', 'reason', 'backlog', 'id', 'error']) {
    await textOf(page.getByRole('main')).toContain(markup(where));
  }
  await press(page, 'Release');
  await textOf(page.getByRole('status')).toBe(`${markup('circuit')} is released.`);
  await press(page, 'Drop');
  await textOf(page.getByRole('dialog')).toContain(markup('id'));
  expect(await page.locator('mark').count()).toBe(0);
});

test('at phone width nothing scrolls sideways, however long the names', async () => {
  const long = 'w'.repeat(150);
  const circuits = [circuitNamed(long), circuitNamed('stock')];
  circuits[0].hold('open', { reason: long });
  const unused = await abandonedBacklog(long, { id: long, error: long });
  const page = await open((await adminOver(circuits, { unused })).url);
  await page.locator('.entries li').waitFor();
  await page.locator('canvas').first().waitFor();
  const overflowOf = (selector) => page.locator(selector).evaluate((node) => node.scrollWidth - node.clientWidth);

  await page.setViewportSize({ width: 320, height: 640 });

  expect(await overflowOf('html')).toBe(0);
  const shortcut = await page.getByRole('navigation').getByText('held open').boundingBox();
  expect(shortcut.height, 'the words of a shortcut stay on one line').toBeLessThan(30);
  await press(page.getByRole('article').first(), 'Hold…');
  expect(await overflowOf('dialog')).toBe(0);
});

test('of twenty circuits, only those in trouble start unfolded, and a shortcut leads to new trouble', async () => {
  const circuits = Array.from({ length: 20 }, (_, number) => circuitNamed(`service-${number}`));
  circuits[2].hold('open');
  const page = await open((await adminOver(circuits)).url);
  const unfolded = page.getByRole('button', { expanded: true });
  await textOf(page.getByRole('banner')).toContain('1 circuit open, 19 closed');
  expect(await unfolded.allInnerTexts()).toEqual(['service-2']);

  circuits[19].hold('open');
  await press(page.getByRole('navigation'), 'service-19 held open');

  expect(await unfolded.allInnerTexts()).toEqual(['service-2', 'service-19']);
  await textOf(page.locator(':focus')).toBe('service-19');
});

test('a closed circuit with dead entries starts unfolded, though its backlog is read after it', async () => {
  const orders = await ordersGateway({ ramp: false });
  await addDeadEntries(orders, 1);
  const { circuit, entries } = orders.gateway;
  const circuits = [circuit, ...['a', 'b', 'c'].map((name) => circuitNamed(name))];
  const page = await open('about:blank');
  await page.route(
    '**/api/backlogs',
    (route) =>
      page
        .locator('.circuit')
        .first()
        .waitFor()
        .then(() => route.continue()),
    { times: 1 },
  );

  await page.goto((await adminOver(circuits, { backlogs: [{ circuit, entries }] })).url);

  await textOf(page.getByRole('navigation')).toBe('orders 1 dead');
  expect(await page.getByRole('button', { expanded: true }).allInnerTexts()).toEqual(['orders']);
});

test('a store that cannot be used is shown as such, for the circuit and for the backlog', async () => {
  const store = brokenFleetStore();
  const circuits = [circuitNamed('orders', { store })];

  const page = await open((await adminOver(circuits, { unused: { store, names: ['invoices'] } })).url);

  await textOf(page.getByRole('main')).toMatch(/State store Lost deciding alone: \S/);
  await textOf(page.getByRole('main')).toContain('invoices Its store cannot be read');
});

test.each(['light', 'dark'])(
  'in the %s scheme, each colour of text has a contrast of 4.5 or more',
  async (colorScheme) => {
    const page = await open((await adminOver([circuitNamed('orders')])).url, { colorScheme });
    const luminanceOf = async (name) => {
      const hex = await page.evaluate((key) => getComputedStyle(document.body).getPropertyValue(key), `--${name}`);
      const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
      const [red, green, blue] = hex.match(/\w\w/g).map((pair) => linear(Number.parseInt(pair, 16) / 255));
      return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };

    const ground = await luminanceOf('page');
    expect(ground > 0.5).toBe(colorScheme === 'light');
    for (const name of ['text', 'quiet', 'good', 'bad', 'wary', 'accent', 'limit']) {
      const ink = await luminanceOf(name);
      expect(Math.max(ink / ground, ground / ink), name).toBeGreaterThanOrEqual(4.5);
    }
  },
);

test("the bundle carries uPlot's and Preact's licences", () => {
  expect(html).toMatch(/Jason Miller\s+Permission is hereby granted/);
  expect(html).toMatch(/Leon Sorokin\s+Permission is hereby granted/);
});

test('the last failure gives its streak only until the circuit opens, since probes do not add to it', async () => {
  const circuit = circuitNamed('orders', { trip: { consecutive: 3 }, cooldown: 600_000 });
  const fail = () => circuit.run(() => new Response(null, { status: 503 }));
  const page = await open((await adminOver([circuit])).url);
  await fail();
  await fail();
  await textOf(page.getByRole('article')).toContain('Last failure HTTP 503 2 in a row; at ');
  await fail();
  await textOf(page.getByRole('article')).toContain('Last failure HTTP 503 at ');
});
