// Runs the queue's routines on SQLite, within a transaction that the caller has opened. See `queue/steps.ts`.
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

interface Statement {
  readonly sql: string;
  readonly parameters: readonly { name: string; part: string | undefined; list: string }[];
}

const statements = new WeakMap<Step, Statement>();

function statementOf(step: Step & { sql: string }): Statement {
  let statement = statements.get(step);
  if (!statement) {
    const isExpression = step.kind === 'assign' || step.kind === 'when';
    const sql = translate(isExpression ? `SELECT ${step.sql}` : step.sql, SQLITE);
    const parameters = (sql.match(/(?<=@)\w+/g) ?? []).map((name) => {
      const [, part, list = ''] = name.match(/^(rows|length)_of_(\w+)$/) ?? [];
      return { name, part, list };
    });
    // Binding by position is much quicker than by name.
    statement = { sql: sql.replace(/@\w+/g, '?'), parameters };
    statements.set(step, statement);
  }
  return statement;
}

export function interpret(db: Connection, routine: Routine, request: object, bodies: Uint8Array): Reply<unknown> {
  const variables = new Map<string, unknown>();
  const lists = new Map<string, Row[]>();
  const payloads = new Map<number, Payload>();
  for (const [name, value] of Object.entries(request)) {
    if (Array.isArray(value)) lists.set(name, [...value]);
    else variables.set(name, value);
  }

  function listOf(name: string): Row[] {
    if (!lists.has(name)) lists.set(name, []);
    return lists.get(name) as Row[];
  }

  function variable(name: string): Value {
    if (name !== 'body') return (variables.get(name) ?? null) as Value;
    const start = variables.get('start') as number;
    return bodies.subarray(start, start + (variables.get('bytes') as number));
  }

  function bind(step: Step & { sql: string }): [sql: string, Value[]] {
    const { sql, parameters } = statementOf(step);
    const values = parameters.map(({ name, part, list }) => {
      if (part === undefined) return variable(name);
      return part === 'rows' ? JSON.stringify(listOf(list)) : listOf(list).length;
    });
    return [sql, values];
  }

  function take(step: Step): void {
    switch (step.kind) {
      case 'run':
        db.run(...bind(step));
        return;
      case 'assign':
        variables.set(step.variable, db.values(...bind(step))[0]);
        return;
      case 'read': {
        const values = db.values(...bind(step));
        for (const [index, name] of step.variables.entries()) variables.set(name, values[index]);
        return;
      }
      case 'collect':
        for (const row of db.all<Row>(...bind(step))) for (const list of step.lists) listOf(list).push(row);
        return;
      case 'clear':
        lists.delete(step.list);
        return;
      case 'attach':
        for (const { seq, format, body } of db.all<Row>(...bind(step))) {
          payloads.set(seq as number, { format, bytes: body } as Payload);
        }
        return;
      case 'each':
        for (const row of listOf(step.list)) {
          for (const name of step.variables) variables.set(name, row[name]);
          step.steps.forEach(take);
        }
        return;
      case 'when':
        (db.values(...bind(step))[0] ? step.steps : step.otherwise).forEach(take);
    }
  }

  routine.steps.forEach(take);
  return { lists: Object.fromEntries(routine.gives.map((name) => [name, listOf(name)])), payloads };
}
