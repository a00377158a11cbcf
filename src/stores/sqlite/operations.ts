import type { Write } from '../../fleet/store.js';
import { ROUTINES, type RoutineName } from '../queue/routines.js';
import * as circuits from './circuits.js';
import type { Connection } from './connection.js';
import { interpret } from './interpreter.js';

/** One request's view of the file. */
export interface Session {
  readonly db: Connection;
  /** The machine's time. Read it inside the transaction, so that times rise in the order of the commits. */
  now(): number;
}

/** The request and the reply's lists are JSON, which passes between threads faster than the objects would. */
function runRoutine({ db, now }: Session, name: RoutineName, json: string, bodies: Uint8Array = new Uint8Array()) {
  const request: object = JSON.parse(json);
  const routine = ROUTINES[name];
  const work = (more = {}) => {
    const { lists, payloads } = interpret(db, routine, { ...request, ...more, time: Math.floor(now()) }, bodies);
    return { lists: JSON.stringify(lists), payloads };
  };
  if (!routine.writes) return db.read(work);
  const { additions = [], results = [] } = request as Record<string, unknown[] | undefined>;
  // A replay on a full disk must free more than it takes, so it keeps no results.
  const more = results.length > 0 && db.isNearlyFull ? { results: [] } : {};
  return db.write(() => (additions.length > 0 ? db.leavingRoom(() => work(more)) : work(more)));
}

/** What the worker can be asked to do. Each is one transaction. */
export const OPERATIONS = {
  runRoutine,
  readCircuits: ({ db, now }: Session, names: readonly string[]) => circuits.read(db, names, now),
  setCircuits: ({ db, now }: Session, writes: readonly Write[]) => circuits.compareAndSet(db, writes, now),
};

export type Operations = typeof OPERATIONS;

export interface Request {
  readonly operation: keyof Operations;
  readonly args: readonly unknown[];
  /** From a test's clock, in place of the machine's. */
  readonly now: number | undefined;
}

export type Reply = { readonly result: unknown } | { readonly error: string; readonly code: string | undefined };
