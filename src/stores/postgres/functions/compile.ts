// Compiles one of the queue's routines to a PL/pgSQL function. See `queue/steps.ts`, and `lists.ts` for the lists.
//
//   @now              v_now
//   #claimed.length   n_claimed
//   #claimed.seq      l_claimed__seq, an array. It is null while the list is empty
//   #claimed          j_claimed, an array of JSON objects. Only a list that the routine gives has it
import { type Dialect, type Routine, type Step, translate } from '../../queue/steps.js';
import { declarationOf } from '../../queue/variables.js';
import { hasColumn, readColumnsOf } from './lists.js';

const typeOf = (name: string): string => declarationOf(name).type;
const arrayOf = (list: string, column: string): string => `l_${list}__${column}`;

const POSTGRES: Dialect = {
  variable: (name) => (name === 'body' ? 'substr(sent, v_start::integer + 1, v_bytes::integer)' : `v_${name}`),
  select: (list, columns) =>
    `SELECT ${columns.map((column) => `unnest(${arrayOf(list, column)}) AS ${column}`).join(', ')}`,
  // With IN, the planner could choose to walk the table and search the list.
  among: (list, column) => `= ANY (coalesce(${arrayOf(list, column)}, '{}'))`,
  length: (list) => `n_${list}`,
  indexedBy: () => '',
};

/** What a routine needs of each of its lists. */
interface Lists {
  columnsOf(list: string): string[];
  isGiven(list: string): boolean;
}

/** The function gives its lists as `reply`. The payloads that it attaches lie end to end in `bodies`. */
export function compile(name: string, routine: Routine): string {
  const { writes, takes, gives, steps } = routine;
  const read = readColumnsOf(routine);
  const lists: Lists = { columnsOf: (list) => [...(read.get(list) ?? [])], isGiven: (list) => gives.includes(list) };
  const body = [
    ...takes.filter((taken) => taken.startsWith('#')).map((taken) => fill(taken.slice(1), lists)),
    ...steps.map((step) => compileStep(step, lists)),
    `reply := json_build_object(${gives.map((list) => `'${list}', j_${list}`).join(', ')});`,
  ].join('\n');
  const used = (prefix: string): string[] => [...new Set(body.match(new RegExp(`(?<=\\b${prefix})\\w+`, 'g')))];
  const given: Record<string, string> = { time: 'server_time', has_inbox: '1' };
  for (const taken of takes) if (!taken.startsWith('#')) given[taken] = `(args->>'${taken}')::${typeOf(taken)}`;
  const declarations = [
    ...used('v_').map(
      (variable) => `v_${variable} ${typeOf(variable)}${given[variable] ? ` := ${given[variable]}` : ''};`,
    ),
    ...used('n_').map((list) => `n_${list} integer := 0;`),
    ...[...read].flatMap(([list, columns]) => [...columns].map((of) => `${arrayOf(list, of)} ${typeOf(of)}[];`)),
    ...gives.map((list) => `j_${list} json[] := '{}';`),
  ];
  // One snapshot serves the whole of a stable function, so a routine that only reads needs no lock.
  return `
CREATE FUNCTION ${name}(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql ${writes ? 'VOLATILE' : 'STABLE'} AS $$
DECLARE
${indent('found_row record;', 'taken jsonb;', ...declarations)}
BEGIN
${indent(body)}
END $$;
`;
}

const indent = (...parts: string[]): string => parts.join('\n').replace(/^/gm, '  ');
const sqlOf = (text: string): string => translate(text, POSTGRES);

/** Fills a list from the request, which leaves out those that are empty. */
function fill(list: string, { columnsOf }: Lists): string {
  const columns = columnsOf(list).map((column) => `${arrayOf(list, column)} := taken->>'${column}';`);
  const fillings = [`taken := args->'${list}';`, `n_${list} := taken->>'length';`, ...columns];
  return `IF args ? '${list}' THEN\n${indent(...fillings)}\nEND IF;`;
}

/** Appends `found_row`, which `sql` gave, to a list. Unlike joining two arrays, appending one element copies nothing. */
function append(list: string, sql: string, { columnsOf, isGiven }: Lists): string[] {
  const appendTo = (array: string, value: string): string => `${array} := array_append(${array}, ${value});`;
  const valueIn = (column: string): string =>
    `${hasColumn(sql, column) ? `found_row.${column}` : 'NULL'}::${typeOf(column)}`;
  return [
    `n_${list} := n_${list} + 1;`,
    ...columnsOf(list).map((column) => appendTo(arrayOf(list, column), valueIn(column))),
    ...(isGiven(list) ? [appendTo(`j_${list}`, 'row_to_json(found_row)')] : []),
  ];
}

function compileStep(step: Step, lists: Lists): string {
  const nested = (steps: readonly Step[]): string => indent(...steps.map((inner) => compileStep(inner, lists)));
  switch (step.kind) {
    case 'run':
      return `${sqlOf(step.sql)};`;
    case 'insertEntry':
      return `${sqlOf(step.sql)}\n  RETURNING seq INTO v_seq;`;
    case 'assign':
      return step.variables
        .map((name, index) => `v_${name} := ${sqlOf(step.expressions[index] as string)};`)
        .join('\n');
    case 'read':
      return `${sqlOf(step.sql)}\n  INTO ${step.variables.map((name) => `v_${name}`).join(', ')};`;
    case 'collect': {
      const appends = step.lists.flatMap((list) => append(list, step.sql, lists));
      return `FOR found_row IN ${sqlOf(step.sql)}\nLOOP\n${indent(...appends)}\nEND LOOP;`;
    }
    case 'clear':
      return [
        `n_${step.list} := 0;`,
        ...lists.columnsOf(step.list).map((column) => `${arrayOf(step.list, column)} := NULL;`),
        ...(lists.isGiven(step.list) ? [`j_${step.list} := '{}';`] : []),
      ].join('\n');
    case 'attach':
      return `SELECT json_build_object('seqs', array_agg(seq), 'formats', array_agg(format), 'lengths', array_agg(length(body))),
  string_agg(body, '')
  INTO contents, bodies FROM (${sqlOf(step.sql)}) AS attached HAVING count(*) > 0;`;
    case 'each': {
      const assignments = step.variables.map((name) => `v_${name} := ${arrayOf(step.list, name)}[nth];`);
      return `FOR nth IN 1 .. n_${step.list} LOOP\n${indent(...assignments)}\n${nested(step.steps)}\nEND LOOP;`;
    }
    case 'when': {
      const branches = step.branches.map(({ condition, steps }) => `(${sqlOf(condition)}) THEN\n${nested(steps)}\n`);
      const otherwise = step.otherwise.length > 0 ? `ELSE\n${nested(step.otherwise)}\n` : '';
      return `IF ${branches.join('ELSIF ')}${otherwise}END IF;`;
    }
    case 'whenAny':
      return `IF n_${step.list} > 0 THEN\n${nested(step.steps)}\nEND IF;`;
  }
}
