import type { Client, Pool, PoolOptions } from 'pg';
import { monotonicClock } from '../../support/clock.js';
import { within } from '../../support/within.js';

const ANSWER_WITHIN = 5_000;

/** A connection like the pool's, but outside it, so that it can be cut at any moment. It keeps no process alive. */
export class OwnClient {
  readonly client: Client & { unref?(): void };

  constructor(pool: Pool) {
    // The pool's own class, so that this module needs no copy of pg.
    const { Client } = pool as Pool & { Client: new (options: PoolOptions) => Client };
    this.client = new Client(pool.options);
    this.client.on('error', () => {});
  }

  async connect(): Promise<void> {
    const connecting = this.client.connect();
    this.client.unref?.();
    await inTime(connecting);
  }

  /** Gives the number of rows. */
  async run(sql: string, values?: unknown[]): Promise<number | null> {
    return (await inTime(this.client.query(sql, values))).rowCount;
  }

  close(): void {
    this.client.end().catch(() => {});
    // A frozen server would never answer the goodbye.
    this.client.connection?.stream.destroy();
  }
}

function inTime<T>(work: Promise<T>): Promise<T> {
  const late = (): never => {
    throw new Error('no answer');
  };
  return within(monotonicClock, ANSWER_WITHIN, work, late, { keepsAlive: false });
}
