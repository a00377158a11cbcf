// The queue is written once, as routines of SQL statements that both SQLite and PostgreSQL understand. SQLite runs a
// routine step by step, in its thread (`sqlite/interpreter.ts`). For PostgreSQL it is compiled to a function
// (`postgres/functions/compile.ts`), so that it costs one round trip. An example:
//
//   collect('lapsed', 'SELECT seq FROM recloser_entries WHERE claimed_until <= @now'),
//   whenAny('lapsed', run('UPDATE recloser_entries SET owner = @owner WHERE seq IN #lapsed.seq')),
//
// A routine has variables, and lists of rows. Both start out empty, unless the request brings them. Its SQL may use:
//
//   @now               a variable. It is a whole number or null, unless `isText` knows its name
//   @body              the payload of `@bytes` bytes that the request brought at `@start`
//   #lapsed(seq, key)  a list, as a table with these columns
//   IN #lapsed.seq     one column of a list
//   #lapsed.length     the number of its rows
//   INDEXED BY name    the index that the statement is meant to use. Only SQLite can be told so
//
// PostgreSQL's statistics are at their worst in an outage, when an empty table fills. So no plan may depend on them:
// scans and sorts are turned off, most indexes are partial, and each query has an order that only its index gives.
// A condition that must not choose an index is written with IS NOT DISTINCT FROM.

export type Step =
  | { readonly kind: 'run' | 'attach'; readonly sql: string }
  | { readonly kind: 'read'; readonly variables: string[]; readonly sql: string }
  | { readonly kind: 'assign'; readonly variable: string; readonly sql: string }
  | { readonly kind: 'collect'; readonly lists: string[]; readonly sql: string }
  | { readonly kind: 'clear'; readonly list: string }
  | { readonly kind: 'each'; readonly list: string; readonly variables: string[]; readonly steps: Step[] }
  | { readonly kind: 'when'; readonly sql: string; readonly steps: Step[]; readonly otherwise: Step[] };

export type Steps = Step | readonly Steps[];

/** One operation of a store, which runs as one transaction. */
export interface Routine {
  /** Whether it writes. Those that write to one backlog take turns. */
  readonly writes: boolean;
  /** The variables and the lists (with `#`) that a request brings. The store adds `@time` and `@has_inbox`. */
  readonly takes: string[];
  /** The lists that the reply has. */
  readonly gives: string[];
  readonly steps: Step[];
}

const TEXT = new Set(
  names(`name, owner, id, key, partition, target, format, payload_kind, expiring_kind, error, kind, cause, answer, result,
    lease, lease_owner, take_from, claim_order, since_partition, of_id, of_key, of_partition, of_cause, origin,
    stuck_key, stuck_partition, gap`),
);

export const isText = (name: string): boolean => TEXT.has(name);

export function routine(head: { writes: boolean; takes: string; gives: string }, ...steps: Steps[]): Routine {
  return { writes: head.writes, takes: names(head.takes), gives: names(head.gives), steps: flat(steps) };
}

export const run = (sql: string): Step => ({ kind: 'run', sql });

/** Sets variables to the columns of the statement's one row, or to null if it has none. */
export const read = (variables: string, sql: string): Step => ({ kind: 'read', variables: names(variables), sql });

/** Sets variables to expressions, one after another. */
export const assign = (values: Record<string, string>): Steps =>
  Object.entries(values).map(([variable, sql]) => ({ kind: 'assign', variable, sql }));

/** Appends the statement's rows to each of the lists. */
export const collect = (lists: string, sql: string): Step => ({ kind: 'collect', lists: names(lists), sql });

/** As `collect`, but the first of the lists is emptied first. */
export const refill = (lists: string, sql: string): Steps => [
  { kind: 'clear', list: names(lists)[0] as string },
  collect(lists, sql),
];

/** Sends the payloads that the statement finds with the reply. Its columns are `seq`, `format` and `body`. */
export const attach = (sql: string): Step => ({ kind: 'attach', sql });

/** Takes the steps for each row of a list, with the named columns in the variables of those names. */
export function each(list: string, variables: string, ...steps: Steps[]): Step {
  return { kind: 'each', list, variables: names(variables), steps: flat(steps) };
}

export function when(sql: string, steps: Steps, otherwise: Steps = []): Step {
  return { kind: 'when', sql, steps: flat(steps), otherwise: flat(otherwise) };
}

export const whenAny = (list: string, ...steps: Steps[]): Step => when(`#${list}.length > 0`, steps);

/** How one database spells what the head of this file lists. */
export interface Dialect {
  variable(name: string): string;
  /** A query with these columns of a list. */
  select(list: string, columns: string[]): string;
  among(query: string): string;
  length(list: string): string;
  indexedBy(index: string): string;
}

export function translate(sql: string, dialect: Dialect): string {
  return sql
    .replace(/@(\w+)/g, (_, name) => dialect.variable(name))
    .replace(/#(\w+)\.length/g, (_, list) => dialect.length(list))
    .replace(/IN #(\w+)\.(\w+)/g, (_, list, column) => dialect.among(dialect.select(list, [column])))
    .replace(/#(\w+)\(([^)]+)\)/g, (_, list, columns) => `(${dialect.select(list, names(columns))}) AS ${list}_rows`)
    .replace(/INDEXED BY (\w+)/g, (_, index) => dialect.indexedBy(index));
}

function names(text: string): string[] {
  return text.match(/[#\w]+/g) ?? [];
}

function flat(steps: Steps): Step[] {
  return 'kind' in steps ? [steps] : steps.flatMap(flat);
}
