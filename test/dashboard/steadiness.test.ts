import { expect, test } from 'vitest';
import { adminOver, circuitNamed } from '../support/admin.js';
import { press, refreshed, textOf, useBrowser } from './rig.js';

const open = useBrowser();
const PHONE = { hasTouch: true, isMobile: true, viewport: { width: 390, height: 700 } };
const services = (length) => Array.from({ length }, (_, number) => circuitNamed(`service-${number}`));
const firstCard = (page) => expect.poll(() => page.getByRole('article').first().getAttribute('aria-label'));

test('on a phone, a card that was just held comes first and stays on the screen', async () => {
  const page = await open((await adminOver(services(20))).url, PHONE);
  const card = page.getByRole('article', { name: 'service-15' });

  await card.getByRole('button', { name: 'Hold…' }).tap();
  await page.getByRole('button', { name: 'Hold', exact: true }).tap();

  await firstCard(page).toBe('service-15');
  await refreshed(page);
  const { y } = await card.locator('.badge').boundingBox();
  expect(y).toBeGreaterThan(0);
  expect(y).toBeLessThan(700);
});

test('after a tap, new trouble is still sorted first', async () => {
  const circuits = services(5);
  const page = await open((await adminOver(circuits)).url, PHONE);
  await page.getByRole('button', { name: 'service-1' }).tap();
  circuits[4].hold('open');
  await firstCard(page).toBe('service-4');
});

test('a double click on Release releases once, and Dismiss gives the focus back', async () => {
  const circuit = circuitNamed('orders');
  circuit.hold('open');
  const page = await open((await adminOver([circuit])).url);

  await page.getByRole('button', { name: 'Release' }).dblclick();
  await textOf(page.getByRole('status')).toBe('orders is released.');
  expect(page.requested.filter((url) => url.includes('release'))).toHaveLength(1);

  await page.getByRole('button', { name: 'Hold…' }).focus();
  await page.getByRole('button', { name: 'Dismiss' }).press('Enter');
  await textOf(page.locator(':focus')).toBe('Hold…');
});

test('editing the reason of a hold that has no end gives it none', async () => {
  const circuit = circuitNamed('orders');
  circuit.hold('open', { reason: 'a migration' });
  const page = await open((await adminOver([circuit])).url);

  await press(page, 'Hold…');
  await page.getByLabel('Why').fill('a long migration');
  await press(page, 'Hold');

  await textOf(page.getByRole('article')).toMatch(/a long migration .* Hold ends On release/);
});

test('a filter is named, and neither a refresh nor a shortcut wipes it', async () => {
  const circuits = services(5);
  const page = await open((await adminOver(circuits)).url);
  await page.getByLabel('Filter by name').fill('ice-2');
  circuits[4].hold('open');

  await press(page.getByRole('navigation'), 'service-4 held open');

  await textOf(page.locator(':focus')).toBe('service-4');
  await textOf(page.getByRole('main')).toContain('Filtered by “ice-2”: 1 of 5.');
  expect(await page.getByLabel('Filter by name').inputValue()).toBe('ice-2');
});

test("a name's direction marks reach no text on the page", async () => {
  const page = await open((await adminOver([circuitNamed('a\u2069\u202eb')])).url);
  await press(page, 'Hold…');
  await press(page, 'Hold');
  await textOf(page.getByRole('status')).toBe('a<U+2069><U+202E>b is held open for 15 min.');
  expect(await page.locator('body').innerText()).not.toMatch(/[\u2069\u202e]/);
});
