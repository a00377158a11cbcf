import { expect, test } from 'vitest';
import { adminOver, circuitNamed } from '../support/admin.js';
import { refreshed, useBrowser } from './rig.js';

const open = useBrowser();
const NOON = Date.UTC(2027, 0, 1, 12);

/** The times of day that are drawn on the axis of a chart with this history. */
async function timesDrawn(history) {
  const { url } = await adminOver([circuitNamed('orders')]);
  const page = await open('about:blank', { timezoneId: 'UTC' });
  await page.addInitScript(() => {
    window.drawn = [];
    CanvasRenderingContext2D.prototype.fillText = (text) => window.drawn.push(text);
  });
  await page.route(/api\/circuits/, async (route) => {
    const view = await (await route.fetch()).json();
    await route.fulfill({ json: { ...view, now: NOON, circuits: [{ ...view.circuits[0], history }] } });
  });
  await page.goto(url);
  await page.locator('canvas').first().waitFor();
  await refreshed(page);
  const drawn = await page.evaluate(() => window.drawn);
  await page.unrouteAll({ behavior: 'wait' });
  return drawn.flatMap((text) => /\d\d:\d\d:\d\d/.exec(text) ?? []);
}

test('a chart with no samples shows no times', async () => {
  expect(await timesDrawn([])).toEqual([]);
});

test('a chart with one sample ends at that sample', async () => {
  const times = await timesDrawn([{ at: NOON, successes: 1, failures: 0, refusals: 0, limit: null, pending: null }]);
  expect(times.sort().at(-1)).toBe('12:00:00');
});
