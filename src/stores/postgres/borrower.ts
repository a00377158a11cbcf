import type { Pool, PoolClient } from 'pg';
import { AS_TEXT, OwnClient, type Row } from './own-client.js';

/** The rest of the pool is left to its owner. */
const MOST_CONNECTIONS = 4;
const MOST_WAITING = 100_000;

/** While the pool opens a connection for us, it is checked this often for one that its owner has given back. */
const LOOK_FOR_IDLE_EVERY = 10;

export interface Statement {
  readonly text: string;
  readonly values?: unknown[];
  /** When to give up, by `performance.now()`. */
  readonly deadline: number;
  /** It lets others go first, so that a flood of these cannot hold up a claim's renewal. */
  readonly canWait?: boolean;
}

interface Job {
  readonly statement: Statement;
  /** Set while the statement is running. */
  client: PoolClient | undefined;
  resolve(row: Row | undefined): void;
  reject(error: unknown): void;
}

const ignore = (): void => {};

/**
 * Runs statements on the user's pool, under deadlines, of which pg has none. A checkout cannot be withdrawn, so
 * statements wait here instead, and only one checkout at a time waits for the pool. The pool ties that checkout to the
 * new connection that it opens, however long that takes. So idle connections are taken beside it.
 */
export class Borrower {
  readonly #pool: Pool;
  readonly #urgent = new Set<Job>();
  readonly #patient = new Set<Job>();
  #running = 0;
  /** The checkout that found no idle connection. */
  #checkout: Promise<PoolClient> | undefined;
  #isTakingIdle = false;
  #nextLook: NodeJS.Timeout | undefined;
  #isCheckingServer = false;

  constructor(pool: Pool) {
    this.#pool = pool;
    // Unheard, the loss of an idle connection would end the process. The next statement reports any trouble.
    if (!pool.listeners('error').includes(ignore)) pool.on('error', ignore);
  }

  /** Gives the first row. */
  run(statement: Statement): Promise<Row | undefined> {
    const line = statement.canWait ? this.#patient : this.#urgent;
    if (line.size >= MOST_WAITING) return Promise.reject(new Error(`${MOST_WAITING} requests are waiting already`));
    let timer: NodeJS.Timeout;
    return new Promise<Row | undefined>((resolve, reject) => {
      const job: Job = { statement, client: undefined, resolve, reject };
      // After a stall of this process, timers run before the answers that came meanwhile are read.
      const giveUpSoon = () => setImmediate(() => this.#giveUp(job, line));
      timer = setTimeout(giveUpSoon, Math.max(statement.deadline - performance.now(), 0));
      line.add(job);
      this.#borrow();
    }).finally(() => clearTimeout(timer));
  }

  #borrow(): void {
    if (this.#isTakingIdle || this.#running >= MOST_CONNECTIONS || this.#urgent.size + this.#patient.size === 0) return;
    if (this.#hasIdle()) {
      this.#takeIdle();
      return;
    }
    if (!this.#checkout) this.#waitForPool();
    this.#nextLook ??= setTimeout(() => {
      this.#nextLook = undefined;
      if (this.#checkout) this.#borrow();
    }, LOOK_FOR_IDLE_EVERY).unref();
  }

  #hasIdle(): boolean {
    return this.#pool.idleCount > this.#pool.waitingCount;
  }

  #takeIdle(): void {
    this.#isTakingIdle = true;
    this.#pool.connect().then(
      (client) => {
        this.#isTakingIdle = false;
        this.#use(client);
        this.#borrow();
      },
      (error) => {
        this.#isTakingIdle = false;
        this.#failWaiting(error);
      },
    );
  }

  #waitForPool(): void {
    // Within a promise, since options that pg cannot read make it throw at once.
    const checkout = new Promise<PoolClient>((resolve) => resolve(this.#pool.connect()));
    this.#checkout = checkout;
    checkout.then(
      (client) => {
        if (this.#checkout === checkout) this.#checkout = undefined;
        this.#use(client);
        this.#borrow();
      },
      (error) => {
        if (this.#checkout !== checkout) return;
        this.#checkout = undefined;
        // The server may only be out of connections, and then those that are open will do.
        if (this.#isTakingIdle || this.#hasIdle()) this.#borrow();
        else this.#failWaiting(error);
      },
    );
  }

  /** While a statement is running, the others wait for its connection instead. */
  #failWaiting(error: unknown): void {
    if (this.#running > 0) return;
    for (const job of [...this.#urgent, ...this.#patient]) job.reject(error);
    this.#urgent.clear();
    this.#patient.clear();
  }

  #use(client: PoolClient): void {
    const line = this.#urgent.size > 0 ? this.#urgent : this.#patient;
    const [job] = line;
    if (!job || this.#running >= MOST_CONNECTIONS) {
      client.release();
      return;
    }
    line.delete(job);
    job.client = client;
    this.#running++;
    // The pool does not listen to a client that is checked out. The query fails with the same error.
    client.on('error', ignore);
    const { text, values = [] } = job.statement;
    client.query<Row>({ text, values, types: AS_TEXT }).then(
      (result) => {
        this.#giveBack(job, { isSound: true });
        job.resolve(result.rows?.[0]);
      },
      (error) => {
        this.#giveBack(job, { isSound: false });
        job.reject(error);
      },
    );
  }

  /**
   * As with `pool.query`, a connection is closed after any error: it may be to a server that is no longer the primary.
   */
  #giveBack(job: Job, { isSound }: { isSound: boolean }): void {
    const { client } = job;
    if (!client) return;
    job.client = undefined;
    this.#running--;
    client.release(!isSound);
    client.off('error', ignore);
    this.#borrow();
  }

  #giveUp(job: Job, line: Set<Job>): void {
    if (line.delete(job)) {
      job.reject(new Error('no connection came in time: the server is not answering, or the pool is used up'));
      this.#replaceLostCheckout().catch(ignore);
    } else {
      job.reject(new Error('the server did not answer in time'));
      this.#giveBack(job, { isSound: false });
    }
  }

  /** A connection to a server that vanished in mid-handshake never ends. Once a server answers, ask the pool anew. */
  async #replaceLostCheckout(): Promise<void> {
    const checkout = this.#checkout;
    if (!checkout || this.#isCheckingServer || this.#pool.waitingCount > 0 || this.#pool.ending) return;
    const scout = new OwnClient(this.#pool);
    this.#isCheckingServer = true;
    try {
      await scout.connect();
      if (this.#checkout === checkout) this.#checkout = undefined;
      this.#borrow();
    } finally {
      this.#isCheckingServer = false;
      scout.close();
    }
  }
}
