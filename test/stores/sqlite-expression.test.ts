import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { simpleExpression } from '../../dist/stores/sqlite/expression.js';
import { Run } from '../../dist/stores/sqlite/run.js';

const operand = fc.constantFrom('@a', '@b', '@c', '0', '1', '2', 'NULL');
const operator = fc.constantFrom('OR', 'AND', 'IS', 'IS NOT', '=', '<>', '<', '<=', '>', '>=', '+', '-');
const expression = fc.tuple(operand, fc.array(fc.tuple(operator, operand), { maxLength: 5 }));
const value = fc.option(fc.integer({ min: -2, max: 2 }));

test('an expression that is worked out without SQLite has the value that SQLite gives it', () => {
  const db = new Sqlite(':memory:');
  const property = fc.property(expression, fc.record({ a: value, b: value, c: value }), (parts, variables) => {
    const sql = parts.flat(2).join(' ');
    const expected = db.prepare(`SELECT ${sql}`).pluck().get(variables);
    expect(simpleExpression(sql)(new Run(undefined, variables, undefined))).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 3_000 });
  db.close();
});

test.each([
  '(@a + 1) > 2',
  'least(@a, @b)',
  '@a BETWEEN 1 AND 2',
  'NOT @a = 1',
  '@a IS NOT DISTINCT FROM @b',
  "'a OR b'",
])('%s is left to SQLite', (sql) => expect(simpleExpression(sql)).toBeUndefined());
