import { createCircuitGroup } from 'recloser';
import { expect, onTestFinished, test } from 'vitest';
import { Backlog } from '../../dist/backlog/backlog.js';
import { readBacklogSettings } from '../../dist/backlog/options.js';
import { ReplayRoom } from '../../dist/backlog/replay/room.js';
import { range, SECOND, world } from '../support/backlog.js';

const KIB = 2 ** 10;

/** Backlogs that share a room of 1 MiB. A payload is `[tenant, filling]`, and the tenants "slow…" take 5 s. */
function setUp(count) {
  const { join, clock, pass, sleep } = world();
  const { store } = join();
  const room = new ReplayRoom(1_024 * KIB);
  const seen = { held: 0, most: 0, delivered: [] };
  async function deliver([tenant, filling]) {
    seen.held += filling.length;
    seen.most = Math.max(seen.most, seen.held);
    if (tenant.startsWith('slow')) await sleep(5 * SECOND);
    seen.held -= filling.length;
    return seen.delivered.push(tenant);
  }
  const backlogs = range(count).map((n) => {
    const circuit = createCircuitGroup({ name: `tenants-${n}`, clock, ramp: false });
    const settings = readBacklogSettings({ name: `${n}`, circuit, store, deliver, partition: ([tenant]) => tenant });
    const backlog = new Backlog({ ...settings, room });
    onTestFinished(() => backlog.dispose({ grace: 0 }));
    return backlog;
  });
  return { backlogs, seen, pass };
}

test.each([1, 6])('%i tenants that hang with large payloads hold up no other', async (tenants) => {
  const { backlogs, seen, pass } = setUp(1);
  const [backlog] = backlogs;
  await Promise.all(range(24).map((n) => backlog.enqueue([`slow${n % tenants}`, 'x'.repeat(200 * KIB)])));
  await pass(SECOND, { step: 100 });
  await backlog.enqueue(['quick', 'x']);
  await pass(1);
  expect(seen.delivered).toEqual(['quick']);
});

test('backlogs that share a room stay within it, and all are served', async () => {
  const { backlogs, seen, pass } = setUp(10);
  await Promise.all(
    backlogs.flatMap((backlog) => range(2).map(() => backlog.enqueue(['slow', 'x'.repeat(200 * KIB)]))),
  );
  await pass(60 * SECOND, { step: 500, until: () => seen.delivered.length === 20 });
  expect(seen.delivered).toHaveLength(20);
  expect(seen.most).toBeLessThanOrEqual(1_024 * KIB);
});

test('a payload that is larger than the room is still delivered', async () => {
  const { backlogs, seen, pass } = setUp(1);
  await backlogs[0].enqueue(['quick', 'x'.repeat(2_000 * KIB)]);
  await pass(1);
  expect(seen.delivered).toEqual(['quick']);
});
