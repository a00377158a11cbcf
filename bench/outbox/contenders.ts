// The three outboxes behind one interface. Each peer is set up for throughput.
import assert from 'node:assert/strict';
import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import type pg from 'pg';
import PgBoss from 'pg-boss';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import type { OrderEvent } from './event.js';

export interface Contender {
  /** Creates the schema, and stores events that nothing delivers yet. With a key, they must arrive in order. */
  fill(pool: pg.Pool, events: readonly OrderEvent[], key?: string): Promise<void>;
  start(pool: pg.Pool, deliver: (event: OrderEvent) => Promise<unknown>, key?: string): Promise<Outbox>;
  /** A query for the `count` of events that are not yet recorded as done. */
  readonly unfinished: string;
}

export interface Outbox {
  enqueue(transaction: pg.ClientBase, event: OrderEvent): Promise<unknown>;
  stop(): Promise<void>;
}

/** graphile-worker asks for one more connection than it has workers. All get as many. */
export const POOL = { max: 25 };

const NAME = 'events';

/** It has the default options, and so keeps the result of each entry. */
const recloser: Contender = {
  async fill(pool, events, key) {
    const circuit = createCircuit({ name: NAME });
    circuit.hold('open');
    const backlog = createBacklog({ name: NAME, circuit, store: postgresStore(pool), deliver: () => assert.fail() });
    await Promise.all(events.map((event) => backlog.enqueue(event, { key })));
    await backlog.dispose();
  },
  async start(pool, deliver) {
    const circuit = createCircuit({ name: NAME });
    const backlog = createBacklog({ name: NAME, circuit, store: postgresStore(pool), deliver });
    return { enqueue: (transaction, event) => backlog.enqueue(event, { transaction }), stop: () => backlog.dispose() };
  },
  unfinished:
    'SELECT (SELECT pending + dead FROM recloser.recloser_backlogs) + count(*) AS count FROM recloser.recloser_inbox',
};

const logger = new Logger(() => () => {});

/** The settings that its page on performance gives. */
const BATCHING = { concurrentJobs: 24, localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };

/**
 * With a local queue it would run one key's jobs side by side. And if a fetch overtakes the last job's completion, it
 * finds the key locked and sleeps. So it gets one connection besides the one that listens, and hardly sleeps.
 */
const SERIAL = { concurrentJobs: 1, maxPoolSize: 2, pollInterval: 1 };

/** It warns of a pool that lacks either listener. */
const heard = (pool: pg.Pool): pg.Pool =>
  pool.on('error', console.error).on('connect', (client) => client.on('error', console.error));

const graphileWorker: Contender = {
  async fill(pool, events, queueName) {
    const utils = await makeWorkerUtils({ pgPool: heard(pool), logger });
    await utils.migrate();
    // It orders a queue by `runAt`.
    const first = Date.now() - events.length;
    await utils.addJobs(
      events.map((payload, index) => ({
        identifier: NAME,
        payload,
        runAt: new Date(first + index),
        ...(queueName && { queueName }),
      })),
    );
    await utils.release();
  },
  async start(pool, deliver, key) {
    const runner = await run({
      ...(key ? { connectionString: pool.options.connectionString as string } : { pgPool: heard(pool) }),
      logger,
      noHandleSignals: true,
      taskList: { [NAME]: async (payload) => void (await deliver(payload as OrderEvent)) },
      preset: { worker: key ? SERIAL : BATCHING },
    });
    return {
      enqueue: (transaction, event) =>
        transaction.query('SELECT graphile_worker.add_job($1, $2)', [NAME, JSON.stringify(event)]),
      stop: () => runner.stop(),
    };
  },
  unfinished: 'SELECT count(*) FROM graphile_worker._private_jobs',
};

const BOSS = { workers: 2, batchSize: 1_000, pollingIntervalSeconds: 0.5 };

const through = (client: pg.Pool | pg.ClientBase): PgBoss.Db => ({
  executeSql: (text, values) => client.query(text, values),
});

const startBoss = (pool: pg.Pool): Promise<PgBoss> =>
  new PgBoss({ db: through(pool), supervise: false, schedule: false }).start();

/** It polls as often as it allows, and a worker that got a full batch fetches again at once. It keeps no order. */
const pgBoss: Contender = {
  async fill(pool, events) {
    const boss = await startBoss(pool);
    await boss.createQueue(NAME);
    await boss.insert(events.map((data) => ({ name: NAME, data })));
    await boss.stop({ graceful: false });
  },
  async start(pool, deliver) {
    const boss = await startBoss(pool);
    const { workers, ...options } = BOSS;
    for (let started = 0; started < workers; started++) {
      const worker: string = await boss.work<OrderEvent>(NAME, options, async (jobs) => {
        await Promise.all(jobs.map(({ data }) => deliver(data)));
        if (jobs.length === options.batchSize) boss.notifyWorker(worker);
      });
    }
    return {
      enqueue: (transaction, event) => boss.send(NAME, event, { db: through(transaction) }),
      stop: () => boss.stop({ graceful: false }),
    };
  },
  unfinished: `SELECT count(*) FROM pgboss.job WHERE state <> 'completed'`,
};

export const CONTENDERS = { Recloser: recloser, 'graphile-worker': graphileWorker, 'pg-boss': pgBoss };

export type Name = keyof typeof CONTENDERS;
export const NAMES = Object.keys(CONTENDERS) as Name[];

export async function countUnfinished(pool: pg.Pool, name: Name): Promise<number> {
  return Number((await pool.query(CONTENDERS[name].unfinished)).rows[0].count);
}
