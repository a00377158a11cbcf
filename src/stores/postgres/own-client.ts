import type { Client, Pool, PoolOptions } from 'pg';
import { monotonicClock } from '../../support/clock.js';
import { within } from '../../support/within.js';

const ANSWER_WITHIN = 5_000;

/** Whatever the user's own type parsers make of text. */
export const AS_TEXT = { getTypeParser: () => String };

export type Row = Record<string, string>;

/** A connection like the pool's, but outside it, so that it can be cut at any moment. It keeps no process alive. */
export class OwnClient {
  readonly client: Client & { unref?(): void };
  /** pg wants one statement at a time, so each waits for this. After a failure, all later ones fail too. */
  #latest: Promise<unknown> = Promise.resolve();

  constructor(pool: Pool) {
    // The pool's own class, so that this module needs no copy of pg.
    const { Client } = pool as Pool & { Client: new (options: PoolOptions) => Client };
    this.client = new Client(pool.options);
    this.client.on('error', () => {});
  }

  async connect(): Promise<void> {
    const connecting = this.client.connect();
    this.client.unref?.();
    this.#latest = inTime(connecting);
    await this.#latest;
  }

  /** Gives the first row. */
  async run(text: string, values: unknown[] = []): Promise<Row | undefined> {
    const running = this.#latest.then(() => inTime(this.client.query<Row>({ text, values, types: AS_TEXT })));
    this.#latest = running;
    return (await running).rows?.[0];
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
