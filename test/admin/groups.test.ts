import { createCircuitGroup } from 'recloser';
import { expect, onTestFinished, test } from 'vitest';
import { adminOver } from '../support/admin.js';
import { seededClock } from '../support/clock.js';
import { RECLOSER, runNode } from '../support/command.js';

async function shops(options = {}) {
  const clock = seededClock();
  const group = createCircuitGroup({ name: 'shops', clock, trip: { consecutive: 1 }, ramp: false, ...options });
  onTestFinished(() => group.dispose());
  const fail = (key) => group.get(key).run(() => new Response(null, { status: 503 }));
  await fail('early');
  const { url, call } = await adminOver([group]);
  const view = async (query = '') => (await call('GET', `/api/circuits?name=shops${query}`)).json.groups[0];
  return { clock, group, url, call, fail, view };
}

test('a group has its counts, its calls and a few of its circuits in trouble, and finds any by key', async () => {
  const { clock, group, fail, view } = await shops();
  for (let i = 0; i < 9_000; i++) group.get(`shop-${i}`);
  for (let i = 0; i < 30; i++) await fail(`shop-${i}`);

  const { members, ...rest } = await view();
  expect(rest).toMatchObject({ states: { open: 31, closed: 8_970 }, totals: { failure: 30 }, hasMore: true });
  expect([members.length, members[0].name]).toEqual([20, 'shops:early']);
  expect((await view('&find=P-8999')).members).toMatchObject([{ name: 'shops:shop-8999', state: 'closed' }]);
  clock.advance(600_000);
  await expect.poll(async () => (await view()).states).toEqual({ open: 0, 'half-open': 31, closed: 8_970 });
});

test('a stream that breaks off is one failure of its group, and no success', async () => {
  const { group, view } = await shops();
  const items = group.get('acme').stream(async function* () {
    yield 'first';
    throw new Error('connection reset');
  });
  await items.next();
  await expect(items.next()).rejects.toThrow('connection reset');
  expect((await view()).totals).toMatchObject({ success: 0, failure: 1 });
});

test('looking makes no circuit and saves none from eviction, and an evicted one is no longer counted', async () => {
  const { group, call, fail, view } = await shops({ max: 2 });
  await fail('second');
  await call('GET', '/api/circuits?name=shops:early');
  await view('&find=early');
  expect((await call('POST', '/api/circuits/hold?name=shops:typo&state=open')).status).toBe(404);

  group.get('third');

  expect([...group.entries()].map(([key]) => key)).toEqual(['second', 'third']);
  expect(await view()).toMatchObject({ states: { open: 1, closed: 1 }, members: [{ name: 'shops:second' }] });
});

test("the commands show a group, and act on its circuits by name, but not on the group's", async () => {
  const { group, url } = await shops();
  const recloser = (...args) => runNode([RECLOSER, ...args, '--admin', url]).ended;

  expect((await recloser('status')).stdout).toMatch(/^shops +0 +0 +1 .*^shops:early +open .*No call gets through/ms);
  expect(await recloser('hold', 'open')).toMatchObject({ code: 1, stderr: expect.stringContaining('shops:KEY') });
  await recloser('hold', 'shops:early', 'closed', '--reason', 'a sale');
  expect(group.get('early').snapshot()).toMatchObject({ state: 'closed', reason: 'a sale' });
  expect((await recloser('release', 'shops:early')).stdout).toContain('It was held closed until released: a sale');
});
