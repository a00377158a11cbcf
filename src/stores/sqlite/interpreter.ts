// Runs the queue's routines on SQLite, within a transaction that the caller has opened. See `queue/steps.ts`.
// A routine is turned into functions at its first use. They hold its variables and lists, and SQLite works out all SQL.
import type { Payload } from '../../backlog/store.js';
import { type Dialect, type Routine, type RoutineResult, type Step, translate } from '../queue/steps.js';
import { declarationOf, VARIABLE_COUNT } from '../queue/variables.js';
import type { Connection, Value } from './connection.js';

type Row = Record<string, Value | undefined>;

/** One run of a routine. */
interface Run {
  readonly db: Connection;
  readonly bodies: Uint8Array;
  /** By the `index` of each declaration. */
  readonly variables: Value[];
  readonly lists: Map<string, Row[]>;
  readonly payloads: Map<number, Payload>;
}

/** A part of a routine, turned into a function. */
type Compiled<Result> = (run: Run) => Result;

/** A list goes to SQLite as JSON, with only the columns that the statement reads. See `parameter`. */
const SQLITE: Dialect = {
  variable: (name) => `@${name}`,
  select(list, columns) {
    const values = columns.map((name, index) => `value${columns.length > 1 ? ` ->> '$[${index}]'` : ''} AS ${name}`);
    return `SELECT ${values.join(', ')} FROM jsonb_each(@${list}.${columns.join('.')})`;
  },
  among: (list, column) => `IN (${SQLITE.select(list, [column])})`,
  length: (list) => `@${list}.length`,
  indexedBy: (index) => `INDEXED BY ${index}`,
};

const PARAMETERS = /@[\w.]+/g;

const routines = new WeakMap<Routine, Compiled<void>>();

export function interpret(db: Connection, routine: Routine, request: object, bodies: Uint8Array): RoutineResult {
  const variables = new Array<Value>(VARIABLE_COUNT).fill(null);
  const run: Run = { db, bodies, variables, lists: new Map(), payloads: new Map() };
  for (const [name, value] of Object.entries(request)) {
    if (Array.isArray(value)) run.lists.set(name, [...value]);
    else if (name === 'time' || routine.takes.includes(name)) variables[indexOf(name)] = value;
  }
  if (!routines.has(routine)) routines.set(routine, compileSteps(routine.steps));
  routines.get(routine)?.(run);
  return { lists: Object.fromEntries(routine.gives.map((name) => [name, listOf(run, name)])), payloads: run.payloads };
}

/** The one statement that a step gives to SQLite. That of a `when` gives the index of the first branch that holds. */
export function sqlOf(step: Extract<Step, { sql: string } | { kind: 'assign' | 'when' }>): string {
  if (step.kind === 'assign') return translate(`SELECT ${step.expressions.join(', ')}`, SQLITE);
  if (step.kind !== 'when') return translate(step.sql, SQLITE);
  const cases = step.branches.map(({ condition }, index) => `WHEN ${condition} THEN ${index}`);
  return translate(`SELECT CASE ${cases.join('\n')} END`, SQLITE);
}

function compileSteps(steps: readonly Step[]): Compiled<void> {
  const compiled = steps.map(compileStep);
  return (run) => {
    for (const take of compiled) take(run);
  };
}

function compileStep(step: Step): Compiled<void> {
  switch (step.kind) {
    case 'run':
      return statement(sqlOf(step), 'run');
    case 'insertEntry': {
      const [insert, seq] = [statement<{ lastInsertRowid: number }>(sqlOf(step), 'run'), indexOf('seq')];
      return (run) => {
        run.variables[seq] = insert(run).lastInsertRowid;
      };
    }
    case 'assign':
    case 'read': {
      const [read, indexes] = [statement<Value[]>(sqlOf(step), 'values'), step.variables.map(indexOf)];
      return (run) => {
        const values = read(run);
        for (const [column, index] of indexes.entries()) run.variables[index] = values[column] ?? null;
      };
    }
    case 'collect': {
      const rows = statement<Row[]>(sqlOf(step), 'all');
      return (run) => {
        for (const row of rows(run)) for (const list of step.lists) listOf(run, list).push(row);
      };
    }
    case 'clear':
      return (run) => run.lists.delete(step.list);
    case 'attach': {
      const rows = statement<Row[]>(sqlOf(step), 'all');
      return (run) => {
        for (const { seq, format, body } of rows(run))
          run.payloads.set(seq as number, { format, bytes: body } as Payload);
      };
    }
    case 'each': {
      const steps = compileSteps(step.steps);
      const variables = step.variables.map((name) => ({ name, index: indexOf(name) }));
      return (run) => {
        for (const row of listOf(run, step.list)) {
          for (const { name, index } of variables) run.variables[index] = row[name] ?? null;
          steps(run);
        }
      };
    }
    case 'when': {
      const choose = statement<[number | null]>(sqlOf(step), 'values');
      const [branches, otherwise] = [
        step.branches.map(({ steps }) => compileSteps(steps)),
        compileSteps(step.otherwise),
      ];
      return (run) => (branches[choose(run)[0] ?? branches.length] ?? otherwise)(run);
    }
    case 'whenAny': {
      const steps = compileSteps(step.steps);
      return (run) => {
        if (listOf(run, step.list).length > 0) steps(run);
      };
    }
  }
}

/**
 * Binding by position is much quicker than by name. The unary plus hides a value from the planner. SQLite would otherwise
 * compile the statement again at each run, in case the value suits a partial index or a limit.
 */
function statement<Result>(text: string, method: 'run' | 'values' | 'all'): Compiled<Result> {
  const sql = text.replace(PARAMETERS, '+?');
  const parameters = (text.match(PARAMETERS) ?? []).map(parameter);
  return (run) => run.db[method](sql, ...parameters.map((value) => value(run))) as Result;
}

/**
 * The value of `@now` is that variable's, and `@removed.length` counts that list's rows. `@removed.seq` is one of its
 * columns as a JSON array, and `@removed.seq.key` has an array of those two for each row.
 */
function parameter(text: string): Compiled<Value> {
  const [name = '', ...columns] = text.slice(1).split('.');
  const [column] = columns;
  if (column === 'length') return (run) => listOf(run, name).length;
  if (columns.length > 1) return (run) => JSON.stringify(listOf(run, name).map((row) => columns.map((of) => row[of])));
  if (column) return (run) => JSON.stringify(listOf(run, name).map((row) => row[column]));
  if (name === 'body') {
    const [start, bytes] = [parameter('@start'), parameter('@bytes')] as [Compiled<number>, Compiled<number>];
    return (run) => run.bodies.subarray(start(run), start(run) + bytes(run));
  }
  const index = indexOf(name);
  return (run) => run.variables[index] as Value;
}

function indexOf(variable: string): number {
  return declarationOf(variable).index;
}

function listOf({ lists }: Run, name: string): Row[] {
  if (!lists.has(name)) lists.set(name, []);
  return lists.get(name) as Row[];
}
