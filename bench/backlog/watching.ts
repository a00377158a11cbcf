import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type BacklogStore, createBacklog, createCircuitGroup } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { startPostgres } from '../../tools/store-servers.js';
import { scratchFolder } from '../scratch.js';
import { format, median, quantile } from '../statistics.js';

const DEAD = 200_000;
const PARTITIONS = 10_000;
const BATCH = 2_000;
const ROUNDS = 3;

const LATEST = 'entries?state=dead&order=latest&limit=10';
const READS = {
  'the latest deaths': LATEST,
  'of a rare cause': `${LATEST}&cause=HTTP+410`,
  'of a partition': `${LATEST}&partition=customer-7`,
  'of a key, in any partition': `${LATEST}&key=order-7`,
  'the causes': 'causes?',
  'the partitions furthest behind': 'partitions?limit=5',
  'an entry by its id': 'find?id=entry-7',
};

type Figures = Record<string, string>;

/** How long the dashboard's reads take in a large backlog, and how long a send takes meanwhile. */
export async function run(): Promise<void> {
  const file = sqliteStore(`${scratchFolder()}/backlog.db`);
  const onSqlite = await measure(file).finally(() => file.close());
  const server = await startPostgres({ autovacuum: 'off' });
  const pool = new pg.Pool({ connectionString: server.url });
  const onPostgres = await measure(postgresStore(pool)).finally(() => pool.end().then(() => server.stop()));
  const rows = Object.keys(onSqlite).map((name) => [name, { SQLite: onSqlite[name], PostgreSQL: onPostgres[name] }]);
  console.table(Object.fromEntries(rows));
}

async function measure(store: BacklogStore): Promise<Figures> {
  await fillWithDead(store);
  const circuit = createCircuitGroup({ name: 'customers' });
  const backlog = createBacklog({ name: 'webhooks', circuit, store, partition: () => 'live', deliver: () => 'ok' });
  const admin = await serveAdmin(backlog, { listen: '127.0.0.1:0', showPayload: (payload) => payload });
  const read = async (path: string): Promise<void> => {
    const answer = await fetch(new URL(`/api/backlogs/${path}&name=webhooks`, admin.url));
    assert.equal(answer.status, 200, await answer.text());
  };

  /** An `enqueue` waits for a commit, so it shows any delay in the store. */
  async function sendsDuring(work: () => Promise<unknown>): Promise<string> {
    const times: number[] = [];
    let isOver = false;
    const working = work().finally(() => {
      isOver = true;
    });
    while (!isOver) {
      times.push(await timed(() => backlog.enqueue({})));
      await sleep(5);
    }
    await working;
    return [0.5, 0.99, 1].map((share) => format(quantile(times, share), 1)).join(' / ');
  }

  assert.equal((await backlog.stats()).dead, DEAD);
  await sendsDuring(() => sleep(1_000));
  const unwatched = await sendsDuring(() => sleep(2_000));
  const figures: Figures = {};
  const watched = await sendsDuring(async () => {
    for (const [name, path] of Object.entries(READS)) {
      const times: number[] = [];
      while (times.length < ROUNDS) times.push(await timed(() => read(path)));
      figures[`${name}, ms`] = format(median(times));
    }
  });
  await admin.close();
  await backlog.dispose();
  return { ...figures, 'a send unwatched, p50 / p99 / max ms': unwatched, 'a send during those reads': watched };
}

/** The entries go straight into the store, dead on arrival. The first few have a rare cause. */
async function fillWithDead(store: BacklogStore): Promise<void> {
  const storage = store.backlog('webhooks');
  const terms = {
    owner: 'bench',
    claimFor: 1_000,
    maxEntries: DEAD,
    maxBytes: 2 ** 30,
    deadHoldsKey: true,
    expireAfter: undefined,
    payloadKind: 'value',
    keepResults: 0,
    maxResults: 0,
    isPartitioned: true,
  } as const;
  for (let first = 0; first < DEAD; first += BATCH) {
    await storage.commit({ terms, add: Array.from({ length: BATCH }, (_, offset) => deadEntry(first + offset)) });
  }
}

function deadEntry(n: number) {
  const cause = `HTTP ${n < 20 ? 410 : [400, 409, 422][n % 3]}`;
  return {
    id: `entry-${n}`,
    key: `order-${n}`,
    partition: `customer-${n % PARTITIONS}`,
    payload: { format: 'json', bytes: Buffer.from(JSON.stringify({ order: n })) },
    failedAttempt: { next: 'dead', failure: { error: cause, kind: 'rejected', cause, streak: 1, ownFailures: 0 } },
  } as const;
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}
