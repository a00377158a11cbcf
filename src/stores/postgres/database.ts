import type { Pool } from 'pg';
import type { Payload } from '../../backlog/store.js';
import type { Clock } from '../../support/clock.js';
import { Borrower } from './borrower.js';
import { migrationScripts, SCHEMA_VERSION } from './migrations.js';

/** For a whole request, with its wait for a connection. Large payloads add to it. */
const DEADLINE = 5_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 4_000;

/** The codes for a schema, a procedure and a table that do not exist. */
const MISSING = new Set(['3F000', '42883', '42P01']);
const NOT_PERMITTED = '42501';

const NO_BODIES = Buffer.alloc(0);

export type Operation = 'read' | 'compare-and-set' | 'backlogs' | 'commit' | 'get' | 'list' | 'retry' | 'drop';

export interface Answer<Result> {
  readonly result: Result;
  /** The store's time. */
  readonly now: number;
  /** Of the entries in the result, by `seq`. */
  readonly payloads: ReadonlyMap<number, Payload>;
}

/** The payloads that lie end to end in a reply's bodies. */
type Contents = readonly { readonly seq: number; readonly format: Payload['format']; readonly length: number }[] | null;

type Reply<Result> =
  | {
      readonly status: 'done';
      readonly time: number;
      readonly result: Result;
      readonly contents: Contents;
      readonly bodies: string;
    }
  | { readonly status: 'late'; readonly time: number }
  | { readonly status: 'other-version'; readonly version: number };

/** Our schema in the user's database. Each operation is one statement, and migrates the schema if it has to. */
export class Database {
  readonly schema: string;
  readonly #quotedSchema: string;
  readonly #borrower: Borrower;
  readonly #clock: Pick<Clock, 'now'> | undefined;
  #migration: Promise<void> | undefined;
  /** The server's time less ours, at the least. Until it is known, the server finds a write late, and tells the time. */
  #offset: number | undefined;

  constructor(pool: Pool, schema: string, clock: Pick<Clock, 'now'> | undefined) {
    this.schema = schema;
    this.#quotedSchema = `"${schema.replaceAll('"', '""')}"`;
    this.#borrower = new Borrower(pool);
    this.#clock = clock;
  }

  /** The store's time, as far as the last reply tells. */
  get time(): number | undefined {
    return this.#clock?.now() ?? (this.#offset === undefined ? undefined : performance.now() + this.#offset);
  }

  /** `args` may be a function, which is called for each try, and so can go by the `time` that the last one told. */
  async ask<Result>(operation: Operation, args: object, bodies: Buffer = NO_BODIES): Promise<Answer<Result>> {
    try {
      return await this.#ask<Result>(operation, args, bodies);
    } catch (error) {
      // Not as the `cause`, which a logger would print: pg's errors can hold a row, or the connection's URL.
      const { message, code } = error as NodeJS.ErrnoException;
      throw Object.assign(new Error(`PostgreSQL, schema ${this.#quotedSchema}: ${message || code}`), { code });
    }
  }

  async #ask<Result>(operation: Operation, args: object, bodies: Buffer): Promise<Answer<Result>> {
    const deadline = performance.now() + DEADLINE + bodies.length / SLOWEST_UPLOAD_BYTES_PER_MS;
    let hasMigrated = false;
    // Only a request that the server says it did not carry out is made again.
    while (performance.now() < deadline) {
      const now = this.#clock && Math.floor(this.#clock.now());
      const notAfter = Math.floor(deadline + (this.#offset ?? 0));
      const given = typeof args === 'function' ? args() : args;
      const request = { schema: this.schema, version: SCHEMA_VERSION, operation, args: given, now, notAfter };
      const reply: Reply<Result> = await this.#call<Result>(request, bodies, deadline).catch((error) => {
        if (hasMigrated || !MISSING.has(error.code)) throw error;
        return { status: 'other-version', version: 0 };
      });

      if (reply.status !== 'other-version') {
        this.#offset = reply.time - performance.now();
        if (reply.status === 'late') continue;
        return { result: reply.result, now: now ?? reply.time, payloads: unpack(reply.contents, reply.bodies) };
      }
      if (reply.version > SCHEMA_VERSION) {
        throw new Error(
          `it is version ${reply.version}, from a newer Recloser; this one knows up to ${SCHEMA_VERSION}. Upgrade Recloser`,
        );
      }
      this.#migration ??= this.#migrate(deadline).finally(() => {
        this.#migration = undefined;
      });
      await this.#migration;
      hasMigrated = true;
    }
    throw new Error('the server did not answer in time');
  }

  async #call<Result>(request: { operation: Operation }, bodies: Buffer, deadline: number): Promise<Reply<Result>> {
    const row = await this.#borrower.run({
      text: `CALL ${this.#quotedSchema}.recloser_call($1, $2, NULL, NULL)`,
      values: [JSON.stringify(request), bodies],
      deadline,
      canWait: request.operation === 'get' || request.operation === 'list',
    });
    return { ...JSON.parse(row?.reply as string), bodies: row?.bodies };
  }

  async #migrate(deadline: number): Promise<void> {
    try {
      for (const text of migrationScripts(this.#quotedSchema)) await this.#borrower.run({ text, deadline });
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      if (code !== NOT_PERMITTED) throw error;
      const problem = `it is missing or out of date, and this role may not set it up (${message})`;
      throw Object.assign(new Error(`${problem}. Grant the role CREATE, or use the store once as one that has it`), {
        code,
      });
    }
  }
}

function unpack(contents: Contents, base64: string): Map<number, Payload> {
  const bodies = Buffer.from(base64, 'base64');
  const payloads = new Map<number, Payload>();
  let offset = 0;
  for (const { seq, format, length } of contents ?? []) {
    // A copy, so that one slow delivery does not keep the whole reply in memory.
    payloads.set(seq, { format, bytes: Buffer.copyBytesFrom(bodies, offset, length) });
    offset += length;
  }
  return payloads;
}
