// Compiles one of the queue's routines to a PL/pgSQL function. See `queue/steps.ts`.
// The variable `@now` becomes `v_now`, and the list `#claimed` becomes `l_claimed`, an array of JSON objects.
import { type Dialect, isText, type Routine, type Step, translate } from '../../queue/steps.js';

const typeOf = (name: string): string => (isText(name) ? 'text' : 'bigint');
const field = (object: string, name: string): string => `(${object}->>'${name}')::${typeOf(name)}`;

const POSTGRES: Dialect = {
  variable: (name) => (name === 'body' ? 'substr(sent, v_start::integer + 1, v_bytes::integer)' : `v_${name}`),
  select: (list, columns) =>
    `SELECT ${columns.map((column) => `${field('element', column)} AS ${column}`)} FROM unnest(l_${list}) element`,
  // With IN, the planner could choose to walk the table and search the list.
  among: (query) => `= ANY (ARRAY(${query}))`,
  length: (list) => `cardinality(l_${list})`,
  indexedBy: () => '',
};

/** The function gives its lists as `reply`. The payloads that it attaches lie end to end in `bodies`. */
export function compile(name: string, { writes, takes, gives, steps }: Routine): string {
  const body = `${compileSteps(steps)}\nreply := json_build_object(${gives.map((list) => `'${list}', l_${list}`)});`;
  const used = (prefix: string): string[] => [...new Set(body.match(new RegExp(`(?<=\\b${prefix})\\w+`, 'g')))];
  const given: Record<string, string> = { time: 'server_time', has_inbox: '1' };
  for (const variable of takes) given[variable] = field('args', variable);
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
    DECLARE\nfound_row record;\nitem jsonb;\n${declarations.join('\n')}
    BEGIN\n${fillings.join('\n')}\n${body}
    END $$;`;
}

function compileSteps(steps: readonly Step[]): string {
  return steps.map(compileStep).join('\n');
}

function compileStep(step: Step): string {
  const sql = 'sql' in step ? translate(step.sql, POSTGRES) : '';
  switch (step.kind) {
    case 'run':
      return `${sql};`;
    case 'assign':
      return `v_${step.variable} := ${sql};`;
    case 'read':
      return `${sql} INTO ${step.variables.map((name) => `v_${name}`)};`;
    case 'collect': {
      // Unlike joining two arrays, appending one element copies nothing.
      const appends = step.lists.map((list) => `l_${list} := array_append(l_${list}, item);`);
      return `FOR found_row IN ${sql} LOOP\nitem := to_jsonb(found_row);\n${appends.join('\n')}\nEND LOOP;`;
    }
    case 'clear':
      return `l_${step.list} := '{}';`;
    case 'attach':
      return `SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
        INTO contents, bodies FROM (${sql}) AS attached;`;
    case 'each': {
      const assignments = step.variables.map((name) => `v_${name} := ${field('item', name)};`);
      return `FOREACH item IN ARRAY l_${step.list} LOOP\n${assignments.join('\n')}\n${compileSteps(step.steps)}\nEND LOOP;`;
    }
    case 'when': {
      const otherwise = step.otherwise.length > 0 ? `ELSE\n${compileSteps(step.otherwise)}\n` : '';
      return `IF (${sql}) THEN\n${compileSteps(step.steps)}\n${otherwise}END IF;`;
    }
  }
}
