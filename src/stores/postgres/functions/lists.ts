// How PostgreSQL holds a routine's lists. A list is an array for each column that the routine reads, since building a
// JSON object for each row, and taking it apart again, would cost more than the work on the tables.
import { type Dialect, type Routine, type Step, translate } from '../../queue/steps.js';

/** For each list of a routine, the columns that its steps read. */
export type ReadColumns = ReadonlyMap<string, ReadonlySet<string>>;

export function readColumnsOf({ steps }: Routine): ReadColumns {
  const read = new Map<string, Set<string>>();
  const note = (list: string, columns: string[]): string => {
    read.set(list, new Set([...(read.get(list) ?? []), ...columns]));
    return '';
  };
  const noting: Dialect = {
    variable: String,
    select: note,
    among: (list, column) => note(list, [column]),
    length: String,
    indexedBy: String,
  };
  const visit = (step: Step): void => {
    for (const sql of sqlIn(step)) translate(sql, noting);
    if (step.kind === 'each') note(step.list, step.variables);
    stepsIn(step).forEach(visit);
  };
  steps.forEach(visit);
  return read;
}

function sqlIn(step: Step): string[] {
  if (step.kind === 'assign') return step.expressions;
  if (step.kind === 'when') return step.branches.map(({ condition }) => condition);
  return 'sql' in step ? [step.sql] : [];
}

function stepsIn(step: Step): Step[] {
  if (step.kind === 'when') return [...step.branches.flatMap(({ steps }) => steps), ...step.otherwise];
  return 'steps' in step ? step.steps : [];
}

/**
 * Whether a statement's rows have a column, going by the names at the ends of its outermost SELECT or RETURNING.
 * One that selects `*` is taken to have every column.
 */
export function hasColumn(sql: string, column: string): boolean {
  let outermost = sql.replace(/'[^']*'/g, '');
  while (/\([^()]*\)/.test(outermost)) outermost = outermost.replace(/\([^()]*\)/g, ' ');
  const [, selected = ''] =
    outermost.match(/(?:^.*RETURNING|SELECT)\b(.*?)(?:(?<!DISTINCT\s+)\b(?:FROM|WHERE)\b|$)/s) ?? [];
  return new RegExp(`(^\\s*\\*|\\b${column})\\s*(,|$)`).test(selected);
}

type Row = Readonly<Record<string, unknown>>;

/** Gives the function that turns each list of a request into its `length`, and an array literal for each column. */
export function requestWriter(routine: Routine): (request: object) => object {
  const read = readColumnsOf(routine);
  const toColumns = (list: string, rows: readonly Row[]): object | undefined => {
    if (rows.length === 0) return undefined;
    const literalOf = (column: string) => `{${rows.map((row) => toElement(row[column])).join()}}`;
    const columns = [...(read.get(list) ?? [])].map((column) => [column, literalOf(column)]);
    return { length: rows.length, ...Object.fromEntries(columns) };
  };
  return (request) =>
    Object.fromEntries(
      Object.entries(request).map(([name, value]) => [name, Array.isArray(value) ? toColumns(name, value) : value]),
    );
}

function toElement(value: unknown): string {
  return typeof value === 'string' ? `"${value.replace(/["\\]/g, '\\$&')}"` : String(value ?? 'NULL');
}
