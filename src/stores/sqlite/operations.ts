import type { StoredBacklog } from '../../backlog/store.js';
import type { FleetRecord } from '../../fleet/store.js';
import * as backlog from './backlog.js';
import * as circuits from './circuits.js';
import type { Database } from './database.js';
import { Entries } from './entries.js';

/** One request's view of the file. */
export interface Session {
  readonly db: Database;
  /** The machine's time. Read it inside the transaction, so that times rise in the order of the commits. */
  now(): number;
}

function reading<Argument, Result>(work: (entries: Entries, argument: Argument) => Result) {
  return ({ db, now }: Session, name: string, argument: Argument): Result =>
    db.read(() => work(new Entries(db, name, now()), argument));
}

function writing<Argument, Result>(work: (entries: Entries, argument: Argument) => Result) {
  return ({ db, now }: Session, name: string, argument: Argument): Result =>
    db.write(() => {
      const entries = new Entries(db, name, now());
      const result = work(entries, argument);
      entries.save();
      return result;
    });
}

const BACKLOGS = 'SELECT name, pending, dead FROM recloser_backlogs WHERE pending + dead > 0 ORDER BY name';

/** What the worker can be asked to do. Each is one transaction. */
export const OPERATIONS = {
  backlogs: ({ db }: Session) => db.read(() => db.all<StoredBacklog>(BACKLOGS)),
  commit: writing(backlog.commit),
  get: reading(backlog.get),
  list: reading(backlog.list),
  retry: writing(backlog.retry),
  drop: writing(backlog.drop),
  readCircuits: ({ db, now }: Session, names: readonly string[]) => circuits.read(db, names, now),
  setCircuit: ({ db, now }: Session, name: string, expected: string | undefined, next: FleetRecord) =>
    circuits.compareAndSet(db, name, expected, next, now),
};

export type Operations = typeof OPERATIONS;

export interface Request {
  readonly operation: keyof Operations;
  readonly args: readonly unknown[];
  /** From a test's clock, in place of the machine's. */
  readonly now: number | undefined;
}

export type Reply = { readonly result: unknown } | { readonly error: string; readonly code: string | undefined };
