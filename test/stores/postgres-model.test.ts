// Both stores run the same routines, so they must give the same answers. The routines also keep counts, flags and bounds
// on their scans, and one that is wrong hides an entry. So after each step, those are worked out afresh from the entries.
import fc from 'fast-check';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { letter, scratchPool, scratchSchema, TERMS } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const id = fc.nat(15).map((n) => `e${n}`);
const failedAttempt = fc.record({
  next: fc.constantFrom('dead', 0, 300, 9_000),
  failure: fc.record({
    error: fc.constant('HTTP 500'),
    cause: fc.constant('HTTP 500'),
    streak: fc.nat(2),
    ownFailures: fc.nat(1),
  }),
});
const partition = fc.constantFrom('', '', 'p', 'q');
const addition = fc
  .tuple(
    id,
    partition,
    maybe(fc.constantFrom('j', 'k')),
    fc.oneof(
      fc.record({ claim: fc.boolean() }),
      fc.record({ failedAttempt }),
      fc.record({ delay: fc.constantFrom(1, 200, 9_000) }),
    ),
  )
  .map(([id, partition, key, more]) => letter(id, { partition, key, ...more }));
const order = fc.constantFrom('oldest', 'newest', 'least-tried');

const step = fc.record({
  pause: fc.constantFrom(0, 0, 1, 200, 2_500, -500),
  owner: fc.constantFrom('a', 'a', 'a', 'b'),
  expireAfter: fc.constantFrom(undefined, undefined, undefined, 15_000),
  keepDead: fc.constantFrom(undefined, undefined, 12_000),
  add: fc.array(addition, { maxLength: 2 }),
  settle: fc.array(fc.tuple(id, fc.oneof(fc.constantFrom('remove', 'remove', 'release'), failedAttempt)), {
    maxLength: 9,
  }),
  renew: fc.uniqueArray(id, { maxLength: 2 }),
  delivered: fc.boolean(),
  assigns: fc.constantFrom(0, 0, 1, 9),
  replay: fc.uniqueArray(
    fc.record({
      partition,
      wake: fc.constantFrom(false, false, false, true),
      lease: fc.constantFrom('take', 'take', 'free'),
      claim: fc.nat(3),
      prefetch: fc.constantFrom(0, 0, 2),
      order,
    }),
    { selector: (request) => request.partition },
  ),
  action: maybe(
    fc.oneof(
      {
        weight: 6,
        arbitrary: fc.tuple(fc.constantFrom('retry', 'drop'), fc.oneof(fc.record({ id }), fc.constant({ dead: 2 }))),
      },
      {
        weight: 3,
        arbitrary: fc.tuple(fc.constantFrom('pause', 'resume', 'resume'), fc.constantFrom('p', 'q', undefined)),
      },
      { weight: 1, arbitrary: fc.tuple(fc.constant('erase'), fc.constantFrom({ partition: 'p' }, { key: 'k' })) },
    ),
  ),
});

/** Takes steps on one store, and tells what came of each, with ids in place of the store's own numbers. */
function player(storage, deadHoldsKey) {
  const seqs = new Map();
  const ids = new Map();
  let unassigned = [];
  return async ({ owner, expireAfter, keepDead, action, assigns, settle, renew, pause: _, ...batch }) => {
    const count = action && (await storage[action[0]](action[1]));
    const receipt = await storage.commit({
      ...batch,
      terms: { ...TERMS, owner, expireAfter, keepDead, deadHoldsKey, isPartitioned: true },
      assign: unassigned.slice(0, assigns).map(({ seq }) => ({ seq, partition: 'p' })),
      settle: settle.filter(([id]) => seqs.has(id)).map(([id, result]) => ({ seq: seqs.get(id), result })),
      renew: renew.filter((id) => seqs.has(id)).map((id) => seqs.get(id)),
    });
    unassigned = receipt.unassigned;
    const added = receipt.added.map(({ seq }, index) => ({ seq, id: batch.add[index].id }));
    for (const { seq, id } of [...added, ...receipt.claimed, ...receipt.abandoned]) {
      if (seq === undefined) continue;
      seqs.set(id, seq);
      ids.set(seq, id);
    }
    const scheduled = (await storage.list({ state: 'scheduled', limit: 100 })).entries;
    const stats = await storage.partitions(9);
    const { entries } = await storage.list({ limit: 100 });
    const partitions = receipt.partitions.toSorted((a, b) => a.partition.localeCompare(b.partition));
    const [lost, unsettled] = [receipt.lost, receipt.unsettled].map((list) => list.map((seq) => ids.get(seq)));
    const told = { count, entries, scheduled, stats, ...receipt, partitions, lost, unsettled };
    const comparable = (key, value) =>
      key === 'seq' ? ids.get(value) : key === 'payload' ? Buffer.from(value.bytes).toString() : value;
    return JSON.parse(JSON.stringify(told, comparable));
  };
}

/** Gives a row for each count, flag or bound that the entries do not bear out. */
const contradictions = (schema) => `
  WITH e AS (SELECT *, dead = 0 AND blocked = 0 AND owner IS NULL AS is_free FROM ${schema}.recloser_entries),
    s AS (SELECT * FROM ${schema}.recloser_scheduled),
    paused AS (SELECT partition FROM ${schema}.recloser_pauses WHERE paused = 1)
  SELECT 'blocked' AS wrong, id FROM e
  WHERE (blocked = 1) <> EXISTS (SELECT FROM e o WHERE (o.partition, o.key) = (e.partition, e.key) AND o.seq < e.seq)
  UNION ALL
  SELECT 'ahead of an unassigned entry', id FROM e
  WHERE partition <> '' AND EXISTS (SELECT FROM e o WHERE (o.partition, o.key) = ('', e.key) AND o.seq < e.seq)
  UNION ALL
  SELECT 'partition', name FROM ${schema}.recloser_partitions FULL JOIN (
    SELECT partition AS name, sum(1 - dead) AS n, sum(dead) AS d, 
      min(due_at) FILTER (WHERE is_free AND partition NOT IN (TABLE paused)) AS due FROM e GROUP BY 1
  ) counted USING (name) WHERE (pending, dead, due_from) IS DISTINCT FROM (coalesce(n, 0), coalesce(d, 0), due)
  UNION ALL
  SELECT 'scheduled', partition FROM ${schema}.recloser_scheduled_counts
  FULL JOIN (SELECT partition, count(*) FROM s GROUP BY 1) counted USING (partition) WHERE scheduled IS DISTINCT FROM count
  UNION ALL
  SELECT 'payload', seq::text FROM ${schema}.recloser_payloads
  FULL JOIN (SELECT seq, id FROM e UNION ALL SELECT -seq, id FROM s) stored USING (seq) WHERE id IS NULL OR body IS NULL
  UNION ALL
  SELECT 'stored twice', id FROM e JOIN s USING (id)
  UNION ALL
  SELECT 'schedule', name FROM ${schema}.recloser_backlogs
  WHERE (scheduled, schedule_from) IS DISTINCT FROM (SELECT (count(*), min(due_at)) FROM s)
  UNION ALL
  SELECT 'backlog', name FROM ${schema}.recloser_backlogs
  WHERE pending_from > (SELECT min(queued_at) FROM e WHERE dead = 0)
    OR (pending + dead, dead, bytes - (SELECT coalesce(sum(bytes), 0) FROM s)::bigint, claims_from)
    IS DISTINCT FROM (SELECT (count(*), coalesce(sum(dead), 0), coalesce(sum(bytes), 0)::bigint, min(claimed_until)) FROM e)`;

test.each([true, false])('with deadHoldsKey %s, random batches give what they give in SQLite', async (deadHoldsKey) => {
  let now = 1_000_000;
  const clock = { now: () => now };
  const sqlite = sqliteStore(scratchFile(), { clock });
  onTestFinished(() => sqlite.close());
  const model = player(sqlite.backlog('events'), deadHoldsKey);
  const [pool, schema] = [scratchPool(), scratchSchema()];
  const real = player(postgresStore(pool, { schema, clock }).backlog('events'), deadHoldsKey);

  for (const next of fc.sample(step, { numRuns: 400, seed: Number(deadHoldsKey), unbiased: true })) {
    now += next.pause;
    const [expected, actual] = await Promise.all([model(next), real(next)]);
    expect(actual).toEqual(expected);
    expect((await pool.query(contradictions(schema))).rows).toEqual([]);
  }
});
