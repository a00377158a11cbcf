import type { Pool } from 'pg';
import type { Payload } from '../../backlog/store.js';
import { type Clock, monotonicClock } from '../../support/clock.js';
import { within } from '../../support/within.js';
import type { RoutineName } from '../queue/routines.js';
import { newerSchema } from '../schema-versions.js';
import { Borrower } from './borrower.js';
import { CALL } from './functions/index.js';
import { toArguments } from './functions/procedure.js';
import type { Listener } from './listener.js';
import { OwnClient } from './own-client.js';
import { SCHEMA_VERSION, setupScripts } from './setup.js';

export const DEFAULT_SCHEMA = 'recloser';

/** For a whole request, with its wait for a connection. Large payloads add to it. */
const DEADLINE = 5_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 4_000;

/** A migration of millions of entries takes minutes. It goes on after the requests that wait for it have given up. */
const MIGRATION_DEADLINE = 30 * 60_000;

/** A flood of these must not hold up a claim's renewal. */
const CAN_WAIT = new Set<Operation>(['lookUp', 'list', 'causes', 'partitions']);

/** The codes for a schema, a procedure and a table that do not exist. */
const MISSING = new Set(['3F000', '42883', '42P01']);
const NOT_PERMITTED = '42501';

const NO_BODIES = Buffer.alloc(0);

export type Operation = 'read' | 'compare-and-set' | 'announce' | RoutineName;

export interface Answer<Result> {
  readonly result: Result;
  /** The store's time. */
  readonly now: number;
  /** Of the entries in the result, by `seq`. */
  readonly payloads: ReadonlyMap<number, Payload>;
}

/** The payloads that lie end to end in a reply's bodies, with an array for each of their fields. */
interface Contents {
  readonly seqs: readonly number[];
  readonly formats: readonly Payload['format'][];
  readonly lengths: readonly number[];
}

type CallOutcome<Result> =
  | {
      readonly status: 'done';
      readonly time: number;
      readonly result: Result;
      readonly contents: Contents | null;
      readonly bodies: string;
    }
  | { readonly status: 'late'; readonly time: number }
  | { readonly status: 'other-version'; readonly version: number };

/** Our schema in the user's database. Each operation is one statement, and migrates the schema if it has to. */
export class Database {
  readonly schema: string;
  readonly quotedSchema: string;
  readonly #callText: string;
  readonly #pool: Pool;
  readonly #borrower: Borrower;
  readonly #clock: Pick<Clock, 'now'> | undefined;
  #migration: Promise<void> | undefined;
  #preparation: Promise<void> | undefined;
  #contact: Promise<unknown> | undefined;
  /**
   * The server's time less ours, at the least. The first reply tells it.
   */
  #offset: number | undefined;

  constructor(pool: Pool, schema: string, clock: Pick<Clock, 'now'> | undefined) {
    this.schema = schema;
    this.quotedSchema = `"${schema.replaceAll('"', '""')}"`;
    this.#callText = `CALL ${this.quotedSchema}.${CALL}($1, $2, NULL, NULL)`;
    this.#pool = pool;
    this.#borrower = new Borrower(pool);
    this.#clock = clock;
  }

  /** The store's time, as far as the last reply tells. */
  get time(): number | undefined {
    return this.#clock?.now() ?? (this.#offset === undefined ? undefined : performance.now() + this.#offset);
  }

  /** The time of a test's clock, if one stands in for the server's. */
  get testTime(): number | undefined {
    return this.#clock && Math.floor(this.#clock.now());
  }

  /**
   * Resolves once the schema is known to be up to date, which any earlier answer has shown. Before the first, it finds
   * out on a connection outside the pool, since the callers' transactions may hold all of the pool's.
   */
  async prepare(): Promise<void> {
    if (this.#offset !== undefined) return;
    this.#preparation ??= this.#prepareOutsidePool().catch((error) => {
      this.#preparation = undefined;
      throw this.#describe(error);
    });
    // A new connection may be slow, while a request is about to be answered on one of the pool's.
    const preparation = this.#preparation;
    await Promise.race([preparation, this.#contact?.catch(() => preparation) ?? preparation]);
  }

  /** Brings the schema up to date. Unlike a request, it waits for the whole of a long migration. */
  async migrate(): Promise<void> {
    try {
      await this.ask('poll', {});
    } catch (error) {
      if (!this.#migration) throw error;
      await this.#migration.catch((failure) => Promise.reject(this.#describe(failure)));
    }
  }

  /** `args` may be a function, which is called for each try, and so can go by the `time` that the last one told. */
  async ask<Result>(operation: Operation, args: object, bodies: Buffer = NO_BODIES): Promise<Answer<Result>> {
    const deadline = performance.now() + DEADLINE + bodies.length / SLOWEST_UPLOAD_BYTES_PER_MS;
    try {
      if (this.#offset === undefined) await this.#makeContact(deadline);
      return await this.#ask<Result>(operation, args, bodies, deadline);
    } catch (error) {
      throw this.#describe(error);
    }
  }

  /** Tries once, on the listener's connection, and so takes nothing from the pool. It gives undefined if that fails. */
  async askOn<Result>(listener: Listener, operation: Operation, args: object): Promise<Result | undefined> {
    const row = await listener.run(this.#callText, [
      JSON.stringify({ schema: this.schema, operation, args }),
      NO_BODIES,
    ]);
    return row && JSON.parse(row.reply as string).result;
  }

  /** The error is not kept as the `cause`, which a logger would print: it can hold a row, or the connection's URL. */
  #describe(error: unknown): Error {
    const { message, code } = error as NodeJS.ErrnoException;
    return Object.assign(new Error(`PostgreSQL, schema ${this.quotedSchema}: ${message || code}`), { code });
  }

  async #prepareOutsidePool(): Promise<void> {
    const own = new OwnClient(this.#pool);
    try {
      await own.connect();
      const installed = await own.run('SELECT WHERE to_regproc($1) IS NOT NULL', [`${this.quotedSchema}.${CALL}`]);
      if (!installed) await this.#migrate((text) => own.run(text));
    } finally {
      own.close();
    }
  }

  /**
   * One small read goes before all other requests. It learns the server's time, and finds out if the schema is missing.
   * Otherwise a thousand backlogs would each fail and lose a connection, and the migration would wait behind them.
   */
  #makeContact(deadline: number): Promise<unknown> {
    this.#contact ??= this.#ask('poll', {}, NO_BODIES, deadline).finally(() => {
      this.#contact = undefined;
    });
    return this.#contact;
  }

  async #ask<Result>(operation: Operation, args: object, bodies: Buffer, deadline: number): Promise<Answer<Result>> {
    let hasMigrated = false;
    // Only a request that the server says it did not carry out is made again.
    while (performance.now() < deadline) {
      const now = this.testTime;
      const notAfter = Math.floor(deadline + (this.#offset ?? 0));
      const given = typeof args === 'function' ? args() : args;
      const request = { schema: this.schema, operation, args: toArguments(operation, given), now, notAfter };
      const reply: CallOutcome<Result> = await this.#call<Result>(request, bodies, deadline).catch((error) => {
        if (hasMigrated || !MISSING.has(error.code)) throw error;
        return { status: 'other-version', version: 0 };
      });

      if (reply.status !== 'other-version') {
        this.#offset = reply.time - performance.now();
        if (reply.status === 'late') continue;
        return { result: reply.result, now: now ?? reply.time, payloads: unpack(reply.contents, reply.bodies) };
      }
      if (reply.version > SCHEMA_VERSION) throw new Error(`it is ${newerSchema(reply.version, SCHEMA_VERSION)}`);
      const run = (text: string) => this.#borrower.run({ text, deadline: performance.now() + MIGRATION_DEADLINE });
      this.#migration ??= this.#migrate(run).finally(() => {
        this.#migration = undefined;
      });
      await within(monotonicClock, deadline - performance.now(), this.#migration, () => {
        throw new Error('it is still being migrated');
      });
      hasMigrated = true;
    }
    throw new Error('the server did not answer in time');
  }

  async #call<Result>(
    request: { operation: Operation },
    bodies: Buffer,
    deadline: number,
  ): Promise<CallOutcome<Result>> {
    const row = await this.#borrower.run({
      text: this.#callText,
      values: [JSON.stringify(request), bodies],
      deadline,
      canWait: CAN_WAIT.has(request.operation),
    });
    return { ...JSON.parse(row?.reply as string), bodies: row?.bodies };
  }

  async #migrate(run: (script: string) => Promise<unknown>): Promise<void> {
    try {
      for (const script of setupScripts(this.quotedSchema)) await run(script);
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      if (code !== NOT_PERMITTED) throw error;
      const problem = `it is missing or out of date, and this role may not set it up (${message})`;
      throw Object.assign(new Error(`${problem}. Grant the role CREATE, or call store.migrate() as one that has it`), {
        code,
      });
    }
  }
}

function unpack(contents: Contents | null, base64: string): Map<number, Payload> {
  const payloads = new Map<number, Payload>();
  if (!contents) return payloads;
  const bodies = Buffer.from(base64, 'base64');
  let offset = 0;
  for (const [index, seq] of contents.seqs.entries()) {
    const format = contents.formats[index] as Payload['format'];
    const length = contents.lengths[index] as number;
    // One of several is copied, so that a slow delivery does not keep the whole reply in memory.
    const bytes = length === bodies.length ? bodies : Buffer.copyBytesFrom(bodies, offset, length);
    payloads.set(seq, { format, bytes });
    offset += length;
  }
  return payloads;
}
