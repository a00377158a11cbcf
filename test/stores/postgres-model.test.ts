// The PostgreSQL store keeps bounds on its scans, and one that is wrong hides an entry. SQLite has none, and is the model.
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
  failure: fc.record({ error: fc.constant('HTTP 500'), streak: fc.nat(2), ownFailures: fc.nat(1) }),
});
const addition = fc
  .tuple(
    id,
    maybe(fc.constantFrom('j', 'k')),
    fc.oneof(fc.record({ claim: fc.boolean() }), fc.record({ failedAttempt })),
  )
  .map(([id, key, more]) => letter(id, { key, ...more }));
const order = fc.constantFrom('oldest', 'newest', 'least-tried');

const step = fc.record({
  pause: fc.constantFrom(0, 0, 1, 200, 2_500, -500),
  owner: fc.constantFrom('a', 'a', 'a', 'b'),
  expireAfter: fc.constantFrom(undefined, undefined, undefined, 15_000),
  add: fc.array(addition, { maxLength: 2 }),
  settle: fc.array(fc.tuple(id, fc.oneof(fc.constantFrom('remove', 'remove', 'release'), failedAttempt)), {
    maxLength: 9,
  }),
  renew: fc.uniqueArray(id, { maxLength: 2 }),
  delivered: fc.boolean(),
  wake: fc.constantFrom(false, false, false, true),
  replay: maybe(fc.record({ claim: fc.nat(3), bytes: fc.constant(100), order })),
  action: maybe(fc.tuple(fc.constantFrom('retry', 'drop'), fc.oneof(fc.record({ id }), fc.constant({ dead: 2 })))),
});

/** Takes steps on one store, and tells what came of each, with ids in place of the store's own numbers. */
function player(storage, deadHoldsKey) {
  const seqs = new Map();
  const ids = new Map();
  return async ({ owner, expireAfter, action, settle, renew, pause: _, ...batch }) => {
    const count = action && (await storage[action[0]](action[1]));
    const receipt = await storage.commit({
      ...batch,
      terms: { ...TERMS, owner, expireAfter, deadHoldsKey },
      settle: settle.filter(([id]) => seqs.has(id)).map(([id, result]) => ({ seq: seqs.get(id), result })),
      renew: renew.filter((id) => seqs.has(id)).map((id) => seqs.get(id)),
    });
    for (const [index, { seq }] of receipt.added.entries()) {
      if (seq === undefined) continue;
      seqs.set(batch.add[index].id, seq);
      ids.set(seq, batch.add[index].id);
    }
    const { entries } = await storage.list({ limit: 100 });
    const told = { count, entries, ...receipt, lost: receipt.lost.map((seq) => ids.get(seq)) };
    const comparable = (key, value) =>
      key === 'seq' ? ids.get(value) : key === 'payload' ? Buffer.from(value.bytes).toString() : value;
    return JSON.parse(JSON.stringify(told, comparable));
  };
}

test.each([true, false])('with deadHoldsKey %s, random batches give what they give in SQLite', async (deadHoldsKey) => {
  let now = 1_000_000;
  const clock = { now: () => now };
  const sqlite = sqliteStore(scratchFile(), { clock });
  onTestFinished(() => sqlite.close());
  const model = player(sqlite.backlog('events'), deadHoldsKey);
  const real = player(postgresStore(scratchPool(), { schema: scratchSchema(), clock }).backlog('events'), deadHoldsKey);

  for (const next of fc.sample(step, { numRuns: 400, seed: Number(deadHoldsKey), unbiased: true })) {
    now += next.pause;
    const [expected, actual] = await Promise.all([model(next), real(next)]);
    expect(actual).toEqual(expected);
  }
});
