// What delayed entries and an erasure cost the rest of a backlog, in both stores.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type BacklogStore, createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { startPostgres } from '../../tools/store-servers.js';
import { format, median } from '../statistics.js';

const [DELAYED, REPLAYED, ERASED] = [1_000_000, 10_000, 100_000];
const ROUNDS = 3;
const DAY = 86_400_000;

const TERMS = {
  owner: 'bench',
  claimFor: 6_000,
  maxEntries: undefined,
  maxBytes: undefined,
  deadHoldsKey: true,
  expireAfter: undefined,
  payloadKind: 'value',
  keepResults: 0,
  maxResults: 0,
  isPartitioned: false,
} as const;

/** Each call gives a connection of its own to the store of that name. */
type Open = (name: string) => BacklogStore;

export async function run(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'recloser-'));
  const server = await startPostgres();
  const pool = new pg.Pool({ connectionString: server.url });
  const files: ReturnType<typeof sqliteStore>[] = [];
  const stores: Record<string, Open> = {
    PostgreSQL: (schema) => postgresStore(pool, { schema }),
    SQLite: (name) => files[files.push(sqliteStore(join(folder, name))) - 1] as BacklogStore,
  };
  try {
    for (const [name, open] of Object.entries(stores)) {
      console.log(name);
      console.table({ ...(await besideAnErasure(open)), ...(await besideDelayed(open)) });
    }
  } finally {
    await Promise.all([pool.end(), ...files.map((file) => file.close())]);
    await server.stop();
    rmSync(folder, { recursive: true });
  }
}

async function fill(store: BacklogStore, count: number, labels: (n: number) => object): Promise<void> {
  const payload = { format: 'json', bytes: Buffer.from(JSON.stringify('x'.repeat(200))) } as const;
  const prefix = crypto.randomUUID();
  for (let start = 0; start < count; start += 1_000) {
    const add = Array.from({ length: Math.min(1_000, count - start) }, (_, n) => {
      return { id: `${prefix}-${start + n}`, key: undefined, payload, ...labels(start + n) };
    });
    await store.backlog('events').commit({ terms: TERMS, add });
  }
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function besideDelayed(open: Open): Promise<Record<string, string>> {
  const sides = ['none', 'million'].map((name) => ({
    store: open(name),
    replays: [] as number[],
    polls: [] as number[],
  }));
  const [, full] = sides.map(({ store }) => store) as [BacklogStore, BacklogStore];
  await fill(full, DELAYED, (n) => ({ delay: DAY + n }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const { store, replays, polls } of sides) {
      await fill(store, REPLAYED, () => ({}));
      let delivered = 0;
      const backlog = backlogOn(store, () => delivered++);
      replays.push((1_000 * REPLAYED) / (await timed(() => backlog.drained())));
      await backlog.dispose();
      assert.equal(delivered, REPLAYED);
      for (let n = 0; n < 50; n++) polls.push(await timed(() => store.poll()));
    }
  }
  return {
    'replay a second, with none and a million delayed': sides.map(({ replays }) => format(median(replays))).join(' | '),
    'ms of a poll, with none and a million delayed': sides.map(({ polls }) => format(median(polls), 2)).join(' | '),
    'most ms late, of 20 that another connection delays': format(await mostLate(full, open('million'))),
  };
}

function backlogOn(store: BacklogStore, hear: (id: string) => unknown) {
  const circuit = createCircuit({ name: 'events' });
  return createBacklog({ name: 'events', circuit, store, deliver: async (_, { id }) => void hear(id) });
}

/** An entry's id is the earliest time at which it can be due. Each finds the worker idle, and is not announced to it. */
async function mostLate(worker: BacklogStore, sender: BacklogStore): Promise<number> {
  const lateness: number[] = [];
  const backlog = backlogOn(worker, (id) => lateness.push(Date.now() - Number(id)));
  await Promise.all([backlog.drained(), sender.poll()]);
  for (let n = 0; n < 20; n++) {
    const delay = 1 + 75 * n;
    await fill(sender, 1, () => ({ id: `${Date.now() + delay}`, delay }));
    while (lateness.length <= n) await sleep(10);
  }
  await backlog.dispose();
  assert(Math.min(...lateness) >= 0, 'an entry came early');
  return Math.max(...lateness);
}

async function besideAnErasure(open: Open): Promise<Record<string, string>> {
  const [eraser, other] = [open('erased'), open('erased')];
  await fill(eraser, ERASED, (n) => ({ partition: 'gone', key: n % 2 ? `k${n % 1_000}` : undefined }));
  const storeOne = () => fill(other, 1, () => ({ partition: 'other' }));
  await storeOne();
  let [erased, longest] = [0, 0];
  let next: number | undefined = 0;
  const [took] = await Promise.all([
    timed(async () => {
      while (next !== undefined) {
        const step = await eraser.backlog('events').erase({ partition: 'gone' }, next);
        erased += step.entries;
        next = step.next;
      }
    }),
    (async () => {
      for (; next !== undefined; await sleep(10)) longest = Math.max(longest, await timed(storeOne));
    })(),
  ]);
  assert.equal(erased, ERASED);
  return { 'ms to erase 100,000': format(took), 'most ms that a commit to another partition took': format(longest) };
}
