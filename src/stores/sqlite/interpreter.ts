// Runs the queue's routines on SQLite, within a transaction that the caller has opened. See `queue/steps.ts`.
// A routine is turned into functions at its first use.
import type { Payload } from '../../backlog/store.js';
import type { Reply } from '../queue/reply.js';
import { type Dialect, type Routine, type Step, translate } from '../queue/steps.js';
import type { Connection, Value } from './connection.js';
import { parameter, simpleExpression } from './expression.js';
import { type Compiled, type Row, Run, slotOf } from './run.js';

/** A list goes to SQLite as JSON, with only the columns that the statement reads. See `parameter`. */
const SQLITE: Dialect = {
  variable: (name) => `@${name}`,
  select(list, columns) {
    const values = columns.map((name, index) => `value${columns.length > 1 ? ` ->> '$[${index}]'` : ''} AS ${name}`);
    return `SELECT ${values.join(', ')} FROM jsonb_each(@${list}.${columns.join('.')})`;
  },
  among: (query) => `IN (${query})`,
  length: (list) => `@${list}.length`,
  indexedBy: (index) => `INDEXED BY ${index}`,
};

const PARAMETERS = /@[\w.]+/g;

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
      const [value, slot] = [expression(step.sql), slotOf(step.variable)];
      return (run) => {
        run.variables[slot] = value(run);
      };
    }
    case 'read': {
      const [read, slots] = [firstRow(step.sql), step.variables.map(slotOf)];
      return (run) => {
        const values = read(run);
        for (let index = 0; index < slots.length; index++) run.variables[slots[index] as number] = values[index];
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
      const variables = step.variables.map((name) => ({ name, slot: slotOf(name) }));
      return (run) => {
        for (const row of run.list(step.list)) {
          for (const { name, slot } of variables) run.variables[slot] = row[name];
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
  const sql = translated.replace(PARAMETERS, '?');
  const parameters = (translated.match(PARAMETERS) ?? []).map(parameter);
  return (run) => {
    const values = parameters.map((value) => value(run));
    return run.db[method](sql, ...values) as Result;
  };
}

/** RETURNING sets up a temporary table, which a new row's `seq` does not need: it is the rowid. */
function firstRow(sql: string): Compiled<Value[]> {
  const insertion = sql.match(/^(INSERT .*)RETURNING seq$/s)?.[1];
  if (!insertion) return statement(sql, 'values');
  const insert = statement<{ lastInsertRowid: number }>(insertion, 'run');
  return (run) => [insert(run).lastInsertRowid];
}

/** A row such as `SELECT @seq AS seq, 1 AS pending` needs no call into SQLite. */
function query(sql: string): Compiled<Row[]> {
  const columns = translate(sql, SQLITE)
    .replace(/^SELECT /, '')
    .split(/,\s+/);
  const fields = columns.flatMap((column) => {
    const [, text = '', name = ''] = column.match(/^(.+) AS (\w+)$/) ?? [];
    const value = simpleExpression(text);
    return value ? { name, value } : [];
  });
  if (fields.length < columns.length) return statement(sql, 'all');
  return (run) => {
    const row: Row = {};
    for (const { name, value } of fields) row[name] = value(run);
    return [row];
  };
}

function expression(sql: string): Compiled<Value> {
  const simple = simpleExpression(translate(sql, SQLITE));
  if (simple) return simple;
  const read = statement<[Value]>(`SELECT ${sql}`, 'values');
  return (run) => read(run)[0];
}
