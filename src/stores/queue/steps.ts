// The queue is written once, as routines of SQL statements that both SQLite and PostgreSQL understand. SQLite runs a
// routine step by step, in its thread (`sqlite/interpreter.ts`). For PostgreSQL it is compiled to a function
// (`postgres/functions/compile.ts`), so that it costs one round trip. The repository's `sql/` folder has what each
// database runs, for review. An example:
//
//   collect('lapsed', 'SELECT seq FROM recloser_entries WHERE claimed_until <= @now'),
//   whenAny('lapsed', run('UPDATE recloser_entries SET owner = @owner WHERE seq IN #lapsed.seq')),
//
// A routine has variables, and lists of rows. Both start out empty, unless the request brings them. Its SQL may use:
//
//   @now               a variable. `variables.ts` declares each, and the columns of lists, with their types
//   @body              the payload of `@bytes` bytes that the request brought at `@start`
//   #lapsed(seq, key)  a list, as a table with these columns
//   IN #lapsed.seq     one column of a list
//   #lapsed.length     the number of its rows
//   INDEXED BY name    the index that the statement is meant to use. Only SQLite can be told so
//
// PostgreSQL's statistics are at their worst in an outage, when an empty table fills. So no plan may depend on them:
// scans and sorts are turned off, most indexes are partial, and each query has an order that only its index gives.
// A condition that must not choose an index is written with IS NOT DISTINCT FROM.
import type { Payload } from '../../backlog/store.js';

export type Step =
  | { readonly kind: 'run' | 'insertEntry' | 'attach'; readonly sql: string }
  | { readonly kind: 'read'; readonly variables: string[]; readonly sql: string }
  | { readonly kind: 'assign'; readonly variables: string[]; readonly expressions: string[] }
  | { readonly kind: 'collect'; readonly lists: string[]; readonly sql: string }
  | { readonly kind: 'clear'; readonly list: string }
  | { readonly kind: 'each'; readonly list: string; readonly variables: string[]; readonly steps: Step[] }
  | { readonly kind: 'when'; readonly branches: Branch[]; readonly otherwise: Step[] }
  | { readonly kind: 'whenAny'; readonly list: string; readonly steps: Step[] };

interface Branch {
  readonly condition: string;
  readonly steps: Step[];
}

export type Steps = Step | readonly Steps[];

/** One operation of a store, which runs as one transaction. */
export interface Routine {
  /** Whether it writes. Those that write to one backlog take turns. */
  readonly writes: boolean;
  /** The variables and the lists (with `#`) that a request brings. The store adds `@time` and `@has_inbox`. */
  readonly takes: string[];
  /** The lists of its result. */
  readonly gives: string[];
  readonly steps: Step[];
}

/** What a routine gives back. */
export interface RoutineResult<Lists = unknown> {
  readonly lists: Lists;
  /** The payloads that it attached, by `seq`. */
  readonly payloads: ReadonlyMap<number, Payload>;
}

export function payloadIn({ payloads }: RoutineResult, seq: number): Payload {
  const payload = payloads.get(seq);
  if (!payload) throw new Error(`entry ${seq} has lost its payload`);
  return payload;
}

export function routine(head: { writes: boolean; takes: string; gives: string }, ...steps: Steps[]): Routine {
  return { writes: head.writes, takes: names(head.takes), gives: names(head.gives), steps: flat(steps) };
}

export const run = (sql: string): Step => ({ kind: 'run', sql });

/** Sets variables to the columns of the statement's one row, or to null if it has none. */
export const read = (variables: string, sql: string): Step => ({ kind: 'read', variables: names(variables), sql });

/** Runs the INSERT of one entry, and sets `@seq`. On SQLite, a `read` with RETURNING would set up a temporary table. */
export const insertEntry = (sql: string): Step => ({ kind: 'insertEntry', sql });

/** Sets variables to expressions. SQLite sets them at once and PostgreSQL in turn, so none may read an earlier one. */
export function assign(values: Record<string, string>): Step {
  const [variables, expressions] = [Object.keys(values), Object.values(values)];
  for (const [index, variable] of variables.entries()) {
    const isRead = expressions.slice(index + 1).some((sql) => new RegExp(`@${variable}\\b`).test(sql));
    if (isRead) throw new Error(`@${variable} is read by the step that sets it; use two steps`);
  }
  return { kind: 'assign', variables, expressions };
}

/** Appends the statement's rows to each of the lists. */
export const collect = (lists: string, sql: string): Step => ({ kind: 'collect', lists: names(lists), sql });

/** As `collect`, but the first of the lists is emptied first. */
export const refill = (lists: string, sql: string): Steps => [
  { kind: 'clear', list: names(lists)[0] as string },
  collect(lists, sql),
];

/** Sends the payloads that the statement finds with the result. Its columns are `seq`, `format` and `body`. */
export const attach = (sql: string): Step => ({ kind: 'attach', sql });

/** Takes the steps for each row of a list, with the named columns in the variables of those names. */
export function each(list: string, variables: string, ...steps: Steps[]): Step {
  return { kind: 'each', list, variables: names(variables), steps: flat(steps) };
}

/** A `when` that is the whole of `otherwise` becomes a further branch of this one, as with ELSIF. */
export function when(condition: string, steps: Steps, otherwise: Steps = []): Step {
  const branch = { condition, steps: flat(steps) };
  const rest = flat(otherwise);
  const [next] = rest;
  if (rest.length === 1 && next?.kind === 'when') return { ...next, branches: [branch, ...next.branches] };
  return { kind: 'when', branches: [branch], otherwise: rest };
}

/** Takes the steps if the list has any rows. */
export const whenAny = (list: string, ...steps: Steps[]): Step => ({ kind: 'whenAny', list, steps: flat(steps) });

/** How one database spells what the head of this file lists. */
export interface Dialect {
  variable(name: string): string;
  /** A query with these columns of a list. */
  select(list: string, columns: string[]): string;
  among(list: string, column: string): string;
  length(list: string): string;
  indexedBy(index: string): string;
}

/** Spells a statement for one database. Its later lines lose the indentation that they had in the source. */
export function translate(sql: string, dialect: Dialect): string {
  return sql
    .replace(/\n */g, '\n  ')
    .replace(/@(\w+)/g, (_, name) => dialect.variable(name))
    .replace(/#(\w+)\.length/g, (_, list) => dialect.length(list))
    .replace(/IN #(\w+)\.(\w+)/g, (_, list, column) => dialect.among(list, column))
    .replace(/#(\w+)\(([^)]+)\)/g, (_, list, columns) => `(${dialect.select(list, names(columns))}) AS ${list}_rows`)
    .replace(/INDEXED BY (\w+)/g, (_, index) => dialect.indexedBy(index));
}

function names(text: string): string[] {
  return text.match(/[#\w]+/g) ?? [];
}

function flat(steps: Steps): Step[] {
  return 'kind' in steps ? [steps] : steps.flatMap(flat);
}
