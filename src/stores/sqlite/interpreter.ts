// Runs the queue's routines on SQLite, within a transaction that the caller has opened. See `queue/steps.ts`.
// A routine is turned into functions at its first use.
import type { Payload } from '../../backlog/store.js';
import type { Reply } from '../queue/reply.js';
import { type Dialect, type Routine, type Step, translate } from '../queue/steps.js';
import type { Connection, Value } from './connection.js';

type Row = Record<string, Value | undefined>;

const SQLITE: Dialect = {
  variable: (name) => `@${name}`,
  select: (list, columns) =>
    `SELECT ${columns.map((column) => `value ->> '${column}' AS ${column}`).join(', ')} FROM json_each(@rows_of_${list})`,
  among: (query) => `IN (${query})`,
  length: (list) => `@length_of_${list}`,
  indexedBy: (index) => `INDEXED BY ${index}`,
};

/** One run of a routine. */
class Run {
  readonly db: Connection;
  readonly bodies: Uint8Array;
  readonly variables = new Map<string, Value | undefined>();
  readonly lists = new Map<string, Row[]>();
  readonly payloads = new Map<number, Payload>();

  constructor(db: Connection, request: object, bodies: Uint8Array) {
    this.db = db;
    this.bodies = bodies;
    for (const [name, value] of Object.entries(request)) {
      if (Array.isArray(value)) this.lists.set(name, [...value]);
      else this.variables.set(name, value);
    }
  }

  list(name: string): Row[] {
    if (!this.lists.has(name)) this.lists.set(name, []);
    return this.lists.get(name) as Row[];
  }
}

type Compiled<Result> = (run: Run) => Result;

const routines = new WeakMap<Routine, Compiled<void>>();

export function interpret(db: Connection, routine: Routine, request: object, bodies: Uint8Array): Reply<unknown> {
  if (!routines.has(routine)) routines.set(routine, compileSteps(routine.steps));
  const run = new Run(db, request, bodies);
  routines.get(routine)?.(run);
  return { lists: Object.fromEntries(routine.gives.map((name) => [name, run.list(name)])), payloads: run.payloads };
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
      return statement(step.sql, 'run');
    case 'assign': {
      const value = expression(step.sql);
      return (run) => run.variables.set(step.variable, value(run));
    }
    case 'read': {
      const read = firstRow(step.sql);
      return (run) => {
        const values = read(run);
        for (const [index, name] of step.variables.entries()) run.variables.set(name, values[index]);
      };
    }
    case 'collect': {
      const rows = query(step.sql);
      return (run) => {
        for (const row of rows(run)) for (const list of step.lists) run.list(list).push(row);
      };
    }
    case 'clear':
      return (run) => run.lists.delete(step.list);
    case 'attach': {
      const rows = query(step.sql);
      return (run) => {
        for (const { seq, format, body } of rows(run))
          run.payloads.set(seq as number, { format, bytes: body } as Payload);
      };
    }
    case 'each': {
      const steps = compileSteps(step.steps);
      return (run) => {
        for (const row of run.list(step.list)) {
          for (const name of step.variables) run.variables.set(name, row[name]);
          steps(run);
        }
      };
    }
    case 'when': {
      const [holds, steps, otherwise] = [expression(step.sql), compileSteps(step.steps), compileSteps(step.otherwise)];
      return (run) => (holds(run) ? steps : otherwise)(run);
    }
  }
}

/** Binding by position is much quicker than by name. */
function statement<Result>(text: string, method: 'run' | 'values' | 'all'): Compiled<Result> {
  const translated = translate(text, SQLITE);
  const sql = translated.replace(/@\w+/g, '?');
  const parameters = (translated.match(/@\w+/g) ?? []).map(operand);
  return (run) => {
    const values = parameters.map((value) => value(run));
    return run.db[method](sql, values) as Result;
  };
}

/** RETURNING sets up a temporary table, which a new row's `seq` does not need: it is the rowid. */
function firstRow(sql: string): Compiled<Value[]> {
  const insertion = sql.match(/^(INSERT .*)RETURNING seq$/s)?.[1];
  if (!insertion) return statement(sql, 'values');
  const insert = statement<{ lastInsertRowid: number }>(insertion, 'run');
  return (run) => [insert(run).lastInsertRowid];
}

// Most of a commit's statements read no table, and a call into SQLite costs far more than they do. So the simplest forms
// are worked out here: `@key IS NULL`, `@claims = 1 AND @blocked = 0`, `@total + 1` and `SELECT @seq AS seq, 1 AS pending`.

const OPERAND = String.raw`(@\w+|\d+|'\w*')`;
const ALONE = new RegExp(`^${OPERAND}$`);
const NULL_TEST = new RegExp(`^${OPERAND} IS (NOT )?NULL$`);
const OPERATION = new RegExp(`^${OPERAND} (=|<>|>|\\+) ${OPERAND}$`);
const COLUMN = new RegExp(`^${OPERAND} AS (\\w+)$`);

const OPERATORS: Record<string, (a: number, b: number) => number> = {
  '=': (a, b) => Number(a === b),
  '<>': (a, b) => Number(a !== b),
  '>': (a, b) => Number(a > b),
  '+': (a, b) => a + b,
};

function query(sql: string): Compiled<Row[]> {
  const columns = sql.replace(/^SELECT /, '').split(', ');
  if (!columns.every((column) => COLUMN.test(column))) return statement(sql, 'all');
  const fields = columns.map((column) => column.split(' AS ') as [string, string]);
  const values = fields.map(([value, name]) => ({ name, value: operand(value) }));
  return (run) => {
    const row: Row = {};
    for (const { name, value } of values) row[name] = value(run);
    return [row];
  };
}

function expression(sql: string): Compiled<Value> {
  const terms = translate(sql, SQLITE).split(' AND ').map(simpleTerm);
  if (!terms.every((term) => term !== undefined)) {
    const read = statement<[Value]>(`SELECT ${sql}`, 'values');
    return (run) => read(run)[0];
  }
  return terms.reduce((first, second) => (run) => {
    const [a, b] = [first(run), second(run)];
    return a === 0 || b === 0 ? 0 : a === null || b === null ? null : 1;
  });
}

function simpleTerm(sql: string): Compiled<Value> | undefined {
  if (ALONE.test(sql)) return operand(sql);
  const [, tested, not] = sql.match(NULL_TEST) ?? [];
  if (tested) {
    const value = operand(tested);
    return (run) => Number((value(run) === null) === !not);
  }
  const [, left, operator = '', right] = sql.match(OPERATION) ?? [];
  const apply = OPERATORS[operator];
  if (!left || !right || !apply) return undefined;
  const [first, second] = [operand(left), operand(right)];
  return (run) => {
    const [a, b] = [first(run), second(run)];
    return a === null || b === null ? null : apply(a as number, b as number);
  };
}

/** A parameter, a whole number or a quoted word. */
function operand(text: string): Compiled<Value> {
  if (!text.startsWith('@')) {
    const constant = text.startsWith("'") ? text.slice(1, -1) : Number(text);
    return () => constant;
  }
  const [, part, name = ''] = text.match(/^@(?:(rows|length)_of_)?(\w+)$/) ?? [];
  if (part === 'rows') return (run) => JSON.stringify(run.list(name));
  if (part === 'length') return (run) => run.list(name).length;
  if (name !== 'body') return (run) => run.variables.get(name) ?? null;
  return ({ bodies, variables }) => {
    const start = variables.get('start') as number;
    return bodies.subarray(start, start + (variables.get('bytes') as number));
  };
}
