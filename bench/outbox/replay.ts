import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type pg from 'pg';
import { CONTENDERS, countUnfinished, type Name } from './contenders.js';
import { type OrderEvent, orderEvent } from './event.js';
import { OrderWatch } from './order-watch.js';
import { race } from './race.js';
import type { Rig, Table } from './rig.js';
import { until } from './until.js';

interface Load {
  readonly entries: number;
  readonly key?: string;
  /** The measurement ends after this long, even if entries are left. */
  readonly atMost: number;
  /** The work of a delivery. Without it there is none. */
  readonly send?: (event: OrderEvent) => Promise<unknown>;
}

export function replayWithoutKeys(rig: Rig): Promise<Table> {
  return replay(rig, ['graphile-worker', 'pg-boss'], { entries: 20_000, atMost: Infinity });
}

/** The server waits for `answerTime` milliseconds before each answer. */
export async function replayByFetch(rig: Rig, answerTime: number): Promise<Table> {
  const receiver = fork(new URL('./receiver.ts', import.meta.url), [String(answerTime)]);
  try {
    const [url] = await once(receiver, 'message');
    const send = async (event: OrderEvent): Promise<Response> => {
      const response = await fetch(url, { method: 'POST', body: JSON.stringify(event) });
      assert.equal(response.status, 204);
      return response;
    };
    return await replay(rig, ['graphile-worker', 'pg-boss'], { entries: 10_000, atMost: Infinity, send });
  } finally {
    receiver.kill();
  }
}

export function replayHotKey(rig: Rig): Promise<Table> {
  return replay(rig, ['graphile-worker'], { entries: 2_000, key: 'hot', atMost: 750 });
}

function replay(rig: Rig, peers: Name[], load: Load): Promise<Table> {
  const events = Array.from({ length: load.entries }, (_, n) => orderEvent(n));
  return race(rig, {
    peers,
    prepare: (name, pool) => CONTENDERS[name].fill(pool, events, load.key),
    measure: (name, pool) => measure(name, pool, load),
  });
}

/** Entries a second, from the first delivery on. An entry counts once the database has recorded it as done. */
async function measure(name: Name, pool: pg.Pool, { entries, key, atMost, send }: Load): Promise<number> {
  const order = new OrderWatch();
  const delivered: number[] = [];
  let start = Infinity;
  const outbox = await CONTENDERS[name].start(
    pool,
    async (event) => {
      if (delivered.push(event.n) === 1) start = performance.now();
      order.see(event.n, key);
      return send?.(event);
    },
    key,
  );

  const isTimeUp = (): boolean => performance.now() - start > atMost;
  let [done, elapsed] = [0, 0];
  await until('the entries have arrived', () => delivered.length >= entries || isTimeUp());
  await until('they are recorded as done', async () => {
    elapsed = performance.now() - start;
    done = entries - (await countUnfinished(pool, name));
    return done === entries || isTimeUp();
  });
  await outbox.stop();

  assert.equal(new Set(delivered).size, delivered.length, `${name} repeated an entry`);
  assert.equal(order.outOfOrder, 0, `${name} broke the order`);
  assert(done > 0 && done <= delivered.length, `${name} recorded ${done} entries, and delivered ${delivered.length}`);
  return (done * 1_000) / elapsed;
}
