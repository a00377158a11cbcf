import { expect, onTestFinished, test } from 'vitest';
import { startMember } from '../support/fleet-members.js';
import { ownPostgres, ownRedis } from '../support/stores.js';
import { press, textOf, useBrowser } from './rig.js';

const open = useBrowser();

const PLACES = {
  Redis: async () => ({ redis: (await ownRedis()).url, schema: 'recloser' }),
  PostgreSQL: async () => ({ postgres: (await ownPostgres()).url, schema: 'recloser' }),
};

test.each(Object.keys(PLACES))(
  'on %s, a process that starts during an outage shows its true cause and start, and shares its holds',
  { timeout: 90_000 },
  async (store) => {
    const settings = { place: await PLACES[store](), options: { trip: { consecutive: 2 }, cooldown: 200 } };
    const start = async () => {
      const member = startMember(onTestFinished, settings);
      await member.ask('ready');
      return { ...member, page: await open(await member.ask('admin')) };
    };
    const startOf = async ({ page }) => {
      await textOf(page.locator('.why')).toMatch(/^2 failures in a row since .* last failure: /);
      const [time] = (await page.locator('.why').innerText()).match(/\d\d:\d\d:\d\d/);
      return Date.parse(`2000-01-01T${time}Z`);
    };
    const first = await start();
    const ageAfterFailure = () => first.ask('call', 'fail').then(async () => (await first.ask('look')).outage?.age);
    await expect.poll(ageAfterFailure, { timeout: 20_000 }).toBeGreaterThan(3_000);
    await first.ask('flush');

    const second = await start();
    expect(Math.abs((await startOf(first)) - (await startOf(second)))).toBeLessThanOrEqual(1_000);

    await press(first.page, 'Hold…');
    await first.page.getByLabel('Why').fill('a migration');
    await press(first.page, 'Hold');
    await textOf(second.page.getByRole('article')).toMatch(/^Held open .* Recent changes \S+ Held open a migration/);
    await press(second.page, 'Release');
    await textOf(second.page.getByRole('status')).toBe('orders is released.');
    await textOf(first.page.getByRole('article')).toMatch(/^(Open|Half-open) orders 2 failures in a row/);
  },
);

test('in a ramp, one process is shown as the leader on the pages of both', { timeout: 90_000 }, async () => {
  const settings = { place: await PLACES.Redis(), options: { trip: { consecutive: 1 }, cooldown: 500 } };
  const members = [startMember(onTestFinished, settings), startMember(onTestFinished, settings)];
  const pages = [];
  for (const member of members) {
    await member.ask('ready');
    pages.push(await open(await member.ask('admin')));
  }
  for (const member of members) await member.ask('call', 'fail');
  for (const member of members) await member.ask('replay');
  const leaderOn = async (page) => (await page.getByRole('article').innerText()).match(/leader\s+(\w+) process/)?.[1];
  const leaders = async () => (await Promise.all(pages.map(leaderOn))).sort();
  await expect.poll(leaders, { timeout: 20_000 }).toEqual(['Another', 'This']);
});
