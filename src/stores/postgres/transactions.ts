// Each adapter turns an ORM's transaction into the function that `enqueue` takes. The types name only the members that
// are used, so none of the ORMs has to be installed. The statement has `$1` and `$2` once each, in that order, and no
// other `$` or `?` (see `inertName` in backlog.ts).
import type { Query } from '../../backlog/store.js';
import { OptionError } from '../../support/readers.js';

const PLACEHOLDER = /\$\d/g;

/** For `enqueue`'s `transaction`. Give the `tx` of `db.transaction`, and the `sql` that `drizzle-orm` exports. */
export function fromDrizzle<Statement>(
  tx: {
    /** Runs the statement. */
    execute(statement: Statement): PromiseLike<unknown>;
    /** Only a transaction has it. */
    rollback(): unknown;
  },
  sql: (strings: TemplateStringsArray, ...values: string[]) => Statement,
): Query {
  if (typeof tx?.execute !== 'function' || typeof tx.rollback !== 'function')
    throw noTransaction('Drizzle', 'the tx of db.transaction(async (tx) => …)');
  if (typeof sql !== 'function')
    throw new OptionError('sql', "is not Drizzle's template tag; give the sql of import { sql } from 'drizzle-orm'");
  return (text, values) => {
    const strings = text.split(PLACEHOLDER);
    return tx.execute(sql(Object.assign(strings, { raw: strings }), ...values));
  };
}

/** For `enqueue`'s `transaction`. Give the `trx` of `knex.transaction`. */
export function fromKnex(trx: {
  /** Runs the statement. */
  raw(sql: string, bindings: string[]): PromiseLike<unknown>;
  /** Only a transaction has it. */
  isCompleted(): boolean;
}): Query {
  if (typeof trx?.raw !== 'function' || typeof trx.isCompleted !== 'function')
    throw noTransaction('Knex', 'the trx of knex.transaction(async (trx) => …)');
  return (text, values) => trx.raw(text.replace(PLACEHOLDER, '?'), values);
}

/** For `enqueue`'s `transaction`. Give the `trx` of `db.transaction().execute` or of `db.startTransaction().execute`. */
export function fromKysely(trx: {
  /** Runs the statement. */
  executeQuery(query: never): PromiseLike<unknown>;
  /** It is false for the root instance. */
  isTransaction: true;
}): Query {
  if (typeof trx?.executeQuery !== 'function' || trx.isTransaction !== true)
    throw noTransaction('Kysely', 'the trx of db.transaction().execute(async (trx) => …)');
  return (sql, parameters) => {
    // This is what Kysely's `CompiledQuery.raw` gives. Plugins and loggers read `query` and `queryId`.
    const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
    return trx.executeQuery({ sql, parameters, query, queryId: { queryId: crypto.randomUUID() } } as never);
  };
}

/** For `enqueue`'s `transaction`. Give the `tx` of an interactive `prisma.$transaction`. */
export function fromPrisma(tx: {
  /** Runs the statement. */
  $executeRawUnsafe(sql: string, ...values: string[]): PromiseLike<unknown>;
  /** Only the client itself has it. */
  $connect?: undefined;
}): Query {
  if (typeof tx?.$executeRawUnsafe !== 'function' || tx.$connect !== undefined)
    throw noTransaction('Prisma', 'the tx of prisma.$transaction(async (tx) => …)');
  return (sql, values) => tx.$executeRawUnsafe(sql, ...values);
}

/** The message never shows the value, since a client holds a password. */
function noTransaction(orm: string, wanted: string): OptionError {
  return new OptionError(
    'transaction',
    `is not a ${orm} transaction, so the entry would not roll back with your changes; give ${wanted}`,
  );
}
