// Compiles one of the queue's routines to a PL/pgSQL function. See `queue/steps.ts`.
// The variable `@now` becomes `v_now`, and the list `#claimed` becomes `l_claimed`, an array of JSON objects.
import { type Dialect, type Routine, type Step, translate } from '../../queue/steps.js';
import { declarationOf } from '../../queue/variables.js';

const typeOf = (name: string): string => declarationOf(name).type;
const field = (object: string, name: string): string => `(${object}->>'${name}')::${typeOf(name)}`;

const POSTGRES: Dialect = {
  variable: (name) => (name === 'body' ? 'substr(sent, v_start::integer + 1, v_bytes::integer)' : `v_${name}`),
  select: (list, columns) =>
    `SELECT ${columns.map((column) => `${field('element', column)} AS ${column}`).join(', ')} FROM unnest(l_${list}) element`,
  // With IN, the planner could choose to walk the table and search the list.
  among: (query) => `= ANY (ARRAY(${query}))`,
  length: (list) => `cardinality(l_${list})`,
  indexedBy: () => '',
};

/** The function gives its lists as `reply`. The payloads that it attaches lie end to end in `bodies`. */
export function compile(name: string, { writes, takes, gives, steps }: Routine): string {
  const lists = gives.map((list) => `'${list}', l_${list}`).join(', ');
  const body = [...steps.map(compileStep), `reply := json_build_object(${lists});`].join('\n');
  const used = (prefix: string): string[] => [...new Set(body.match(new RegExp(`(?<=\\b${prefix})\\w+`, 'g')))];
  const given: Record<string, string> = { time: 'server_time', has_inbox: '1' };
  for (const taken of takes) if (!taken.startsWith('#')) given[taken] = field('args', taken);
  const declarations = [
    ...used('v_').map(
      (variable) => `v_${variable} ${typeOf(variable)}${given[variable] ? ` := ${given[variable]}` : ''};`,
    ),
    ...used('l_').map((list) => `l_${list} jsonb[] := '{}';`),
  ];
  // Most lists come empty, and the test is much cheaper than the query.
  const fillings = used('l_')
    .filter((list) => takes.includes(`#${list}`))
    .map(
      (list) =>
        `IF args->'${list}' <> '[]' THEN l_${list} := ARRAY(SELECT jsonb_array_elements(args->'${list}')); END IF;`,
    );
  // One snapshot serves the whole of a stable function, so a routine that only reads needs no lock.
  return `
CREATE FUNCTION ${name}(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql ${writes ? 'VOLATILE' : 'STABLE'} AS $$
DECLARE
${indent('found_row record;', 'item jsonb;', ...declarations)}
BEGIN
${indent(...fillings, body)}
END $$;
`;
}

const indent = (...parts: string[]): string => parts.join('\n').replace(/^/gm, '  ');
const sqlOf = (text: string): string => translate(text, POSTGRES);
const nested = (steps: readonly Step[]): string => indent(...steps.map(compileStep));

function compileStep(step: Step): string {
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
      // Unlike joining two arrays, appending one element copies nothing.
      const appends = step.lists.map((list) => `l_${list} := array_append(l_${list}, item);`);
      return `FOR found_row IN ${sqlOf(step.sql)}\nLOOP\n${indent('item := to_jsonb(found_row);', ...appends)}\nEND LOOP;`;
    }
    case 'clear':
      return `l_${step.list} := '{}';`;
    case 'attach':
      return `SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
  INTO contents, bodies FROM (${sqlOf(step.sql)}) AS attached;`;
    case 'each': {
      const assignments = step.variables.map((name) => `v_${name} := ${field('item', name)};`);
      return `FOREACH item IN ARRAY l_${step.list} LOOP\n${indent(...assignments)}\n${nested(step.steps)}\nEND LOOP;`;
    }
    case 'when': {
      const branches = step.branches.map(({ condition, steps }) => `(${sqlOf(condition)}) THEN\n${nested(steps)}\n`);
      const otherwise = step.otherwise.length > 0 ? `ELSE\n${nested(step.otherwise)}\n` : '';
      return `IF ${branches.join('ELSIF ')}${otherwise}END IF;`;
    }
    case 'whenAny':
      return `IF ${POSTGRES.length(step.list)} > 0 THEN\n${nested(step.steps)}\nEND IF;`;
  }
}
