// Most of a commit's statements read no table, and a call into SQLite costs far more than they do. So expressions without
// brackets, such as `@key IS NOT NULL AND @blocked = 0` or `@total + @bytes > @max_bytes`, are worked out here.
import type { Value } from './connection.js';
import { type Compiled, slotOf } from './run.js';

type Operator = (a: Value, b: Value) => Value;

/** As in SQL, the result is null if either side is. */
function strict(apply: (a: number, b: number) => number | boolean): Operator {
  return (a, b) => (a === null || b === null ? null : Number(apply(a as number, b as number)));
}

/** From those that bind most loosely to those that bind most tightly. */
const OPERATORS: Record<string, Operator>[] = [
  { OR: (a, b) => (a || b ? 1 : a === null || b === null ? null : 0) },
  { AND: (a, b) => (a === 0 || b === 0 ? 0 : a === null || b === null ? null : 1) },
  {
    'IS NOT': (a, b) => Number(a !== b),
    IS: (a, b) => Number(a === b),
    '=': strict((a, b) => a === b),
    '<>': strict((a, b) => a !== b),
  },
  {
    '<=': strict((a, b) => a <= b),
    '>=': strict((a, b) => a >= b),
    '<': strict((a, b) => a < b),
    '>': strict((a, b) => a > b),
  },
  { '+': strict((a, b) => a + b), '-': strict((a, b) => a - b) },
];

/** Gives `undefined` for an expression that only SQLite can work out. */
export function simpleExpression(sql: string): Compiled<Value> | undefined {
  for (const level of OPERATORS) {
    const symbols = Object.keys(level).join('|').replace('+', '\\+');
    const [, left = '', symbol = '', right = ''] = sql.match(`^(.+) (${symbols}) (.+)$`) ?? [];
    const apply = level[symbol];
    if (!apply) continue;
    const [first, second] = [simpleExpression(left), simpleExpression(right)];
    return first && second && ((run) => apply(first(run), second(run)));
  }
  if (/^@[\w.]+$/.test(sql)) return parameter(sql);
  if (!/^(NULL|\d+|'\w*')$/.test(sql)) return undefined;
  const constant = sql === 'NULL' ? null : sql.startsWith("'") ? sql.slice(1, -1) : Number(sql);
  return () => constant;
}

/**
 * The value of `@now` is that variable's, and `@removed.length` counts that list's rows. `@removed.seq` is one of its
 * columns as a JSON array, and `@removed.seq.key` has an array of those two for each row.
 */
export function parameter(text: string): Compiled<Value> {
  const [name = '', ...columns] = text.slice(1).split('.');
  const [column] = columns;
  if (column === 'length') return (run) => run.list(name).length;
  if (columns.length > 1) return (run) => JSON.stringify(run.list(name).map((row) => columns.map((of) => row[of])));
  if (column) return (run) => JSON.stringify(run.list(name).map((row) => row[column]));
  if (name === 'body') return body();
  const slot = slotOf(name);
  return (run) => run.variables[slot] ?? null;
}

function body(): Compiled<Value> {
  const [start, bytes] = [parameter('@start'), parameter('@bytes')] as [Compiled<number>, Compiled<number>];
  return (run) => run.bodies.subarray(start(run), start(run) + bytes(run));
}
