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

type Failure = Record<'error' | 'cause', string>;

/** On a full disk, the texts of a failure are cut to this length, so that they fit in the room kept for the entry. */
const BRIEF_BYTES = 48;

/** The request and the reply's lists are JSON, which passes between threads faster than the objects would. */
function runRoutine({ db, now }: Session, name: RoutineName, json: string, bodies: Uint8Array = new Uint8Array()) {
  const request: object = JSON.parse(json);
  const routine = ROUTINES[name];
  const work = (more = {}) => {
    const { lists, payloads } = interpret(db, routine, { ...request, ...more, time: Math.floor(now()) }, bodies);
    return { lists: JSON.stringify(lists), payloads };
  };
  if (!routine.writes) return db.read(work);
  return db.writeIfRoom(work, bringsData(name, request) ? undefined : () => work(essentialPart(request)));
}

/** Such a request has to be refused when the disk is full. */
function bringsData(name: RoutineName, { additions = [] }: { additions?: unknown[] }): boolean {
  return additions.length > 0 || name === 'moveIn' || name === 'resultsIn';
}

/** What replaces parts of any other request when the disk is full. */
function essentialPart({ failures = [] }: { failures?: Failure[] }): object {
  const brief = (text: string) =>
    new TextDecoder().decode(Buffer.from(text).subarray(0, BRIEF_BYTES), { stream: true });
  return {
    results: [],
    skips_due: 1,
    failures: failures.map((row) => ({ ...row, error: brief(row.error), cause: brief(row.cause), answer: null })),
  };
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

export type WorkerResponse =
  { readonly result: unknown } | { readonly error: string; readonly code: string | undefined };
