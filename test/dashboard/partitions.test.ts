import { once } from 'node:events';
import { postgresStore } from 'recloser/postgres';
import { expect, test } from 'vitest';
import { runNode } from '../support/command.js';
import { webhooks } from '../support/entries.js';
import { scratchPool, scratchSchema } from '../support/postgres.js';
import { postgresUrl } from '../support/stores.js';
import { press, textOf, useBrowser } from './rig.js';

const HOUR = 3_600_000;

const open = useBrowser();
const partitionsOn = (page) => page.getByRole('region', { name: 'Partitions furthest behind' });

async function act(page, scope, button, verb = button) {
  await press(scope, button);
  await press(page.getByRole('dialog'), verb);
}

test('on PostgreSQL, the page of one process pauses, resumes and erases what another delivers', async () => {
  const schema = scratchSchema();
  const { kill, add, reaches, backlog, service } = await webhooks(postgresStore(scratchPool(), { schema }));
  await kill('a');
  await kill('other', { customer: 'zenith' });
  const place = JSON.stringify({ connectionString: postgresUrl(), schema });
  const [url] = await once(runNode(['test/dashboard/admin-process.js', place]).child.stdout, 'data');
  const page = await open(url.trim());
  const acme = page.getByRole('group', { name: 'Partition acme' });

  await act(page, acme, 'Pause');
  await textOf(partitionsOn(page)).toMatch(/acme 1 dead Paused Resume/);
  await add('held', { status: 200 });
  await add('free', { status: 200, customer: 'zenith' });
  await reaches('free', 'delivered');
  expect(await backlog.result('held')).toMatchObject({ state: 'pending', attempts: 0 });
  await act(page, acme, 'Resume');
  await reaches('held', 'delivered');

  await act(page, acme, 'Erase', 'Erase for good');
  await textOf(page.getByRole('status')).toBe('The partition acme is erased, with 1 entry.');
  expect([await backlog.result('a'), await backlog.result('held')]).toEqual([undefined, undefined]);

  service.answer = () => 200;
  await act(page, page.getByRole('group', { name: 'Entry other' }), 'Retry');
  await textOf(page.getByRole('region', { name: 'What came of it' })).toContain('Delivered');
});

test('a whole backlog is paused and resumed', async () => {
  const { url, add, reaches } = await webhooks();
  const page = await open(url);
  await act(page, page, 'Pause backlog', 'Pause');
  await textOf(page.getByRole('status')).toBe('The backlog webhooks is paused.');
  await add('a', { status: 200 });
  await textOf(page.locator('.backlog')).toContain('Pending 1 Time left Paused');
  await act(page, page, 'Resume backlog', 'Resume');
  await reaches('a', 'delivered');
});

test('a paused partition with no entries can be resumed', async () => {
  const { url, backlog, add, reaches } = await webhooks();
  await backlog.pause({ partition: 'acme' });
  const page = await open(url);
  await act(page, partitionsOn(page), 'Resume');
  await add('a', { status: 200 });
  await reaches('a', 'delivered');
});

test('the worst partition comes first with its cause and next try, and a healthy attempt is not listed', async () => {
  const { url, add, kill, service } = await webhooks();
  for (const customer of 'uvwxyz') await kill(customer, { customer });
  for (let number = 0; number < 20; number++) await add(`stuck-${number}`, { customer: 'zenith', status: 503 });
  const page = await open(url);

  await textOf(partitionsOn(page)).toMatch(
    /behind zenith 20 pending, oldest \d+ s Accepts nothing \(HTTP 503\)\. Next try in \d/,
  );
  await textOf(page.locator('.backlog')).toContain('Time left Not draining');
  expect(await partitionsOn(page).getByRole('listitem').count()).toBe(5);

  let answer: (status: number) => void;
  const answered = new Promise((resolve) => (answer = resolve));
  service.answer = ({ customer, status }) => (customer === 'healthy' ? answered : status);
  await add('first', { customer: 'healthy' });
  await press(page, 'Show more partitions');
  await page.mouse.move(0, 0);
  await expect.poll(() => partitionsOn(page).getByRole('listitem').count()).toBe(7);
  answer(200);
});

test('a scheduled entry says when it is due, and can be dropped but not retried', async () => {
  const { url, backlog } = await webhooks();
  await backlog.enqueue({ customer: 'acme' }, { id: 'later', delay: 2.5 * HOUR });
  const page = await open(url);
  await textOf(partitionsOn(page)).toContain('acme 1 scheduled');
  await press(page, 'Scheduled entries (1)');
  await textOf(page.locator('.entry')).toMatch(/Due in 2 h \d+ min later partition acme scheduled Details Drop$/);
  await act(page, page, 'Drop', 'Drop for good');
  await expect.poll(() => backlog.result('later')).toBeUndefined();
});

test('the read token shows the figures and the partitions, with no button and no request for entries', async () => {
  const tokens = { token: 'a'.repeat(32), readToken: 'r'.repeat(32) };
  const { url, kill } = await webhooks(undefined, tokens);
  await kill('a');
  const page = await open(url);
  await page.getByLabel(/token/i).fill(tokens.readToken);
  await page.keyboard.press('Enter');

  await textOf(page.locator('.backlog')).toMatch(/Dead 1 Partitions furthest behind acme 1 dead$/);
  expect(await page.locator('.backlog').getByRole('button').count()).toBe(0);
  expect(page.requested.filter((url) => /backlogs\/(entr|causes|find)/.test(url))).toEqual([]);
});
