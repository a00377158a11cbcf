import type { Payload } from '../../backlog/store.js';
import type { Connection, Value } from './connection.js';

export type Row = Record<string, Value | undefined>;

/** A part of a routine, turned into a function. */
export type Compiled<Result> = (run: Run) => Result;

const slots = new Map<string, number>();

/** The index of a variable in `Run.variables`. It is found when a routine is compiled, so that no run has to search. */
export function slotOf(variable: string): number {
  if (!slots.has(variable)) slots.set(variable, slots.size);
  return slots.get(variable) as number;
}

/** One run of a routine. */
export class Run {
  readonly db: Connection;
  readonly bodies: Uint8Array;
  readonly variables: (Value | undefined)[] = new Array(slots.size).fill(null);
  readonly lists = new Map<string, Row[]>();
  readonly payloads = new Map<number, Payload>();

  constructor(db: Connection, request: object, bodies: Uint8Array) {
    this.db = db;
    this.bodies = bodies;
    for (const [name, value] of Object.entries(request)) {
      if (Array.isArray(value)) this.lists.set(name, [...value]);
      else this.variables[slotOf(name)] = value;
    }
  }

  list(name: string): Row[] {
    let rows = this.lists.get(name);
    if (!rows) {
      rows = [];
      this.lists.set(name, rows);
    }
    return rows;
  }
}
