import pg from 'pg';
import { type DelayingProxy, startDelayingProxy } from '../../tools/delaying-proxy.js';
import { startPostgres } from '../../tools/store-servers.js';
import type { ThrowawayServer } from '../../tools/throwaway-server.js';
import { median } from '../statistics.js';

/** The milliseconds that are added to each round trip. With 0 there is no proxy. */
export const DELAYS = [0, 1, 5];

/** The rows that a case prints, by their labels. */
export type Table = Record<string, Record<string, string | number>>;

/** One PostgreSQL, which syncs its commits, at several distances. Each measurement gets a database of its own. */
export class Rig {
  readonly #server: ThrowawayServer;
  readonly #proxies: ReadonlyMap<number, DelayingProxy>;
  #databases = 0;

  static async start(): Promise<Rig> {
    const server = await startPostgres();
    const proxies = new Map<number, DelayingProxy>();
    for (const delay of DELAYS) if (delay > 0) proxies.set(delay, await startDelayingProxy(server.url, delay));
    return new Rig(server, proxies);
  }

  private constructor(server: ThrowawayServer, proxies: ReadonlyMap<number, DelayingProxy>) {
    this.#server = server;
    this.#proxies = proxies;
  }

  url(database: string, delay = 0): string {
    return new URL(database, this.#proxies.get(delay)?.url ?? this.#server.url).href;
  }

  /** Makes a database to be copied for each measurement. It has fresh statistics, and is on disk. */
  async template(prepare: (url: string) => Promise<unknown>): Promise<string> {
    const database = await this.#copy('template0');
    await prepare(this.url(database));
    await query(this.url(database), 'VACUUM ANALYZE');
    await query(this.#server.url, 'CHECKPOINT');
    return database;
  }

  /** Runs `use` on a copy of `template`. The copy is then dropped, so that its vacuum disturbs no later measurement. */
  async onCopy<T>(template: string, delay: number, use: (url: string) => Promise<T>): Promise<T> {
    const database = await this.#copy(template);
    const result = await use(this.url(database, delay));
    await query(this.#server.url, `DROP DATABASE ${database}`);
    return result;
  }

  async #copy(template: string): Promise<string> {
    const database = `bench_${++this.#databases}`;
    await query(this.#server.url, `CREATE DATABASE ${database} TEMPLATE ${template}`);
    return database;
  }

  /** The median time of an empty query. */
  roundTrip(delay: number): Promise<number> {
    return withPool(this.url('postgres', delay), async (pool) => {
      const times: number[] = [];
      while (times.length < 50) {
        const start = performance.now();
        await pool.query('SELECT');
        times.push(performance.now() - start);
      }
      return median(times);
    });
  }

  async stop(): Promise<void> {
    for (const proxy of this.#proxies.values()) await proxy.stop();
    await this.#server.stop();
  }
}

export async function withPool<T>(url: string, use: (pool: pg.Pool) => Promise<T>, config?: pg.PoolConfig): Promise<T> {
  const pool = new pg.Pool({ connectionString: url, ...config });
  try {
    return await use(pool);
  } finally {
    await pool.end();
  }
}

export function query(url: string, sql: string): Promise<pg.QueryResult> {
  return withPool(url, (pool) => pool.query(sql));
}
