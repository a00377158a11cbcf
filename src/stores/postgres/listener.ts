import type { Pool } from 'pg';
import { OwnClient, type Row } from './own-client.js';

export const CHANNEL = 'recloser';

/** How often it sees to its connection, and whether the pool has ended, of which there is no event. */
const TEND_EVERY = 1_000;

/** A connection that only listens would never notice that its server is gone. */
const PING_EVERY = 10_000;

/**
 * Hears the channel for as long as anyone watches. What it misses while it has no connection, the poll finds.
 * Behind PgBouncer in transaction mode, `LISTEN` does not work, and the poll finds everything.
 */
export class Listener {
  readonly #pool: Pool;
  readonly #watchers = new Set<{ hear(payload: string): void }>();
  #timer: NodeJS.Timeout | undefined;
  #connection: OwnClient | undefined;
  #pingAt = Infinity;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  watch(hear: (payload: string) => void): () => void {
    const watcher = { hear };
    this.#watchers.add(watcher);
    if (!this.#timer) {
      this.#timer = setInterval(() => this.#tend(), TEND_EVERY).unref();
      this.#tend();
    }
    return () => {
      if (this.#watchers.delete(watcher) && this.#watchers.size === 0) this.#stop();
    };
  }

  /** Runs a statement, and gives its first row. It gives undefined if there is no connection, or the statement fails. */
  async run(sql: string, values?: unknown[]): Promise<Row | undefined> {
    const connection = this.#connection;
    this.#pingAt = performance.now() + PING_EVERY;
    return connection?.run(sql, values).catch(() => void this.#drop(connection));
  }

  #tend(): void {
    if (this.#pool.ending) this.#stop();
    // It fails outright on options that pg cannot read, which the pool's own queries report.
    else if (!this.#connection) this.#listen().catch(() => {});
    else if (performance.now() >= this.#pingAt) void this.run('SELECT');
  }

  async #listen(): Promise<void> {
    const connection = new OwnClient(this.#pool);
    this.#connection = connection;
    connection.client.on('error', () => this.#drop(connection));
    connection.client.on('notification', ({ payload = '' }) => {
      for (const watcher of this.#watchers) watcher.hear(payload);
    });
    // LISTEN is queued at once, so that this process hears whatever a later statement announces.
    await Promise.all([connection.connect().catch(() => this.#drop(connection)), this.run(`LISTEN ${CHANNEL}`)]);
  }

  #drop(connection: OwnClient): void {
    if (this.#connection !== connection) return;
    this.#connection = undefined;
    connection.close();
  }

  #stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    if (this.#connection) this.#drop(this.#connection);
  }
}
