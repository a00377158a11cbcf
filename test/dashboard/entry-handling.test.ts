// The entries' part of the page under a finger, a mouse and a keyboard, while the backlog changes.
import { expect, test } from 'vitest';
import { webhooks } from '../support/entries.js';
import { press, refreshed, textOf, useBrowser } from './rig.js';

const PHONE = { viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true };

const open = useBrowser();
const rowsOf = (page) => page.locator('.entries .entry');
const idsOf = (page) => rowsOf(page).locator('code').allInnerTexts();
const changesBy = (page) => page.requested.filter((url) => /backlogs\/(drop|erase)/.test(url));

async function retry(page, id) {
  await press(page.locator('.entries').getByRole('group', { name: `Entry ${id}` }), 'Retry');
  await press(page.getByRole('dialog'), 'Retry');
}

test.each([
  ['tap', 'Drop all dead', 'Drop for good', PHONE, (page, x, y) => page.touchscreen.tap(x, y)],
  ['click', 'Erase', 'Erase for good', {}, (page, x, y) => page.mouse.click(x, y)],
])('a %s on %s is not confirmed by its repeats, however many', async (gesture, opener, verb, options, hit) => {
  const { url, kill, backlog } = await webhooks();
  await kill('a');
  const page = await open('about:blank', options);
  await page.clock.install();
  await page.goto(url);
  await page.getByRole('button', { name: opener }).waitFor();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.getByRole('button', { name: opener })[gesture]();
  const { x, y, width, height } = await page.getByRole('button', { name: verb }).boundingBox();
  const hitAfter = async (gap) => {
    await page.clock.runFor(gap);
    await hit(page, x + width / 2, y + height / 2);
  };

  for (const gap of [0, 100, 500, 500, 500]) await hitAfter(gap);
  expect(await page.getByRole('dialog').count()).toBe(1);
  expect(changesBy(page)).toEqual([]);
  await hitAfter(1_000);
  await expect.poll(() => backlog.result('a')).toBeUndefined();
});

test('a key that is held or repeated drops nothing, and the focus stays in the backlog after a drop', async () => {
  const { url, kill } = await webhooks();
  for (const id of ['a', 'b']) await kill(id);
  const page = await open(url);
  const drop = page.getByRole('button', { name: 'Drop', exact: true }).last();
  await rowsOf(page).last().waitFor();

  await drop.focus();
  for (let repeat = 0; repeat < 6; repeat++) await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  await page.keyboard.press('Escape');
  await page.locator('dialog').waitFor({ state: 'detached' });
  for (const key of ['Space', 'Space']) await page.keyboard.press(key);
  await page.locator('dialog').waitFor({ state: 'detached' });
  expect(changesBy(page)).toEqual([]);

  for (const [left, focused] of [
    [['b'], '.entries'],
    [[], '.backlog'],
  ]) {
    await drop.press('Enter');
    await page.getByRole('button', { name: 'Drop for good', disabled: false }).waitFor();
    for (const key of ['Tab', 'Enter']) await page.keyboard.press(key);
    await expect.poll(() => idsOf(page)).toEqual(left);
    await page.locator(`${focused}:focus`).waitFor();
  }
});

test.each([
  ['Delivered', 200],
  ['Dead', 400],
])('on a phone, a retry that ends as %s says so on the screen', async (state, status) => {
  const { url, kill, service } = await webhooks();
  for (const id of 'abcdefgh') await kill(id);
  const page = await open(url, PHONE);
  service.answer = () => status;
  await page.getByRole('group', { name: 'Entry a' }).getByRole('button', { name: 'Retry' }).tap();
  await page.getByRole('dialog').getByRole('button', { name: 'Retry' }).tap();

  const verdict = page.locator('.verdict');
  await textOf(verdict).toBe(state);
  await refreshed(page);
  const isOnTop = await verdict.evaluate((node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === node;
  });
  expect(isOnTop).toBe(true);
});

test('rows keep their places under the pointer, and catch up when it leaves', async () => {
  const { url, kill, backlog } = await webhooks();
  for (const id of ['a', 'b']) await kill(id);
  const page = await open(url);
  await rowsOf(page).nth(1).hover();
  await kill('c');
  await backlog.drop('b');
  await page.locator('.entry[data-gone]').waitFor();
  expect(await idsOf(page)).toEqual(['b', 'a']);
  await page.mouse.move(0, 0);
  await expect.poll(() => idsOf(page)).toEqual(['c', 'a']);
});

test('a half-typed filter is kept, and a filter that is on is named', async () => {
  const { url, kill, backlog } = await webhooks();
  await kill('a', { key: 'order-1' });
  const page = await open(url);
  const key = page.getByLabel('Key', { exact: true });
  await key.fill('ord');
  await backlog.drop('a');
  await textOf(page.locator('.tabs')).toContain('Dead entries (0)');
  await kill('b', { key: 'order-2' });
  await kill('c', { status: 400 });
  await press(page, 'HTTP 422');
  await key.press('End');
  await page.keyboard.type('er-2\n');

  await textOf(page.locator('.conditions')).toBe('Only cause HTTP 422 key order-2 Show all');
  await textOf(page.locator('.listing')).toMatch(/^1 match\. /);
  await press(page, 'cause HTTP 422');
  await textOf(page.locator('.conditions')).toBe('Only key order-2 Show all');
});

test('open details, and the causes beside a chosen one, follow a retry', async () => {
  const { url, kill, service, backlog } = await webhooks();
  await kill('a');
  await kill('b', { status: 400 });
  const page = await open(url);
  await rowsOf(page).last().getByText('Details').click();
  const details = page.locator('details[open]');
  await textOf(details).toMatch(/paid a.* with 422/);
  service.answer = () => 410;
  await backlog.retry('a');
  await textOf(details).toMatch(/paid a.* with 410/);

  await press(page, 'HTTP 400');
  await page.mouse.move(0, 0);
  await expect.poll(() => idsOf(page)).toEqual(['b']);
  service.answer = () => 422;
  await backlog.retry('a');
  await textOf(page.getByRole('region', { name: 'By cause' })).toMatch(/^(?!.*410).*HTTP 422/);
});

test('an entry that was not found is looked for again, and an error goes when it stops being true', async () => {
  const { url, kill } = await webhooks();
  const page = await open(url);
  const result = page.getByRole('region', { name: 'Looked up' });
  await page.getByLabel("An entry's id").fill('a');
  await page.keyboard.press('Enter');
  await textOf(result).toMatch(/There is no entry "a" here\..* rejected/);
  await page.route('**/backlogs/entries?*', (route) => route.abort());
  await kill('a');
  await textOf(page.locator('.entries .problem')).toBe('The admin port did not answer.');
  await page.unrouteAll();

  await textOf(result).toMatch(/^Looked up Close Dead (?!.*There is no entry)/);
  await expect.poll(() => idsOf(page)).toEqual(['a']);
  expect(await page.locator('.entries .problem').count()).toBe(0);
  await press(result, 'Close');
  await page.locator('.finder:focus').waitFor();
});

test('an entry behind a dead one names it, and its retry does not claim to have sent it', async () => {
  const { url, kill, add } = await webhooks();
  await kill('first', { key: 'order-1' });
  await add('second', { key: 'order-1', status: 200 });
  const page = await open(url);
  await press(page, 'Pending entries (1)');
  await textOf(rowsOf(page)).toContain('Waits for the dead entry first');
  await retry(page, 'second');
  await textOf(page.getByRole('status')).toBe('The entry has not been sent. It waits for the dead entry first.');
});

test("direction marks in an entry's id leave the rest of the dialog in order", async () => {
  const { url, kill } = await webhooks();
  await kill('a\u2069\u202eb\u05d0\u200f');
  const page = await open(url);
  await press(rowsOf(page), 'Drop');
  const effect = page.getByRole('dialog').locator('p');
  await textOf(effect).toContain('a<U+2069><U+202E>b');

  const areInOrder = await effect.evaluate((node) => {
    const text = [...node.childNodes].find(({ data }) => data?.includes('undelivered'));
    const [first, last] = [2, 12].map((offset) => {
      const range = new Range();
      range.setStart(text, offset);
      range.setEnd(text, offset + 1);
      return range.getBoundingClientRect().x;
    });
    return first < last;
  });
  expect(areInOrder).toBe(true);
});
