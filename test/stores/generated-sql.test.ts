// The folder sql/ has what each database runs, so that a change to a routine can be reviewed as SQL.
// `npm run sql` writes it anew.
import { expect, test } from 'vitest';
import { compile } from '../../dist/stores/postgres/functions/compile.js';
import { PUBLIC_ENQUEUE } from '../../dist/stores/postgres/functions/enqueue.js';
import { PRIVATE } from '../../dist/stores/postgres/functions/index.js';
import { ROUTINES } from '../../dist/stores/queue/routines.js';
import { assign, collect, each, read, routine } from '../../dist/stores/queue/steps.js';
import { sqlOf } from '../../dist/stores/sqlite/interpreter.js';

const GENERATED = '-- Generated from src/stores by `npm run sql`, for review. Nothing loads this file.';

test('sql/postgres.sql is up to date; `npm run sql` renews it', async () => {
  const head = `${GENERATED}\n-- In a database, each name but recloser_enqueue ends with a digest of this text.`;
  const text = `${head}\n${PRIVATE}${PUBLIC_ENQUEUE}`.replace(/ +$/gm, '');
  await expect(text).toMatchFileSnapshot('../../sql/postgres.sql');
});

test('sql/sqlite.sql is up to date; `npm run sql` renews it', async () => {
  const head = `${GENERATED}
-- The comments say what the interpreter does between the statements. @now is a variable, @removed.length counts the
-- rows of a list, and @removed.seq.key is a JSON array with those columns of each row.`;
  const routines = Object.entries(ROUTINES).map(
    ([name, { writes, takes, gives, steps }]) =>
      `-- ROUTINE ${name}, which ${writes ? 'writes' : 'reads'}
-- takes: ${takes.join(', ') || 'nothing'}
-- gives: ${gives.join(', ') || 'nothing'}
${nested(steps)}`,
  );
  await expect(`${[head, ...routines].join('\n\n')}\n`).toMatchFileSnapshot('../../sql/sqlite.sql');
});

test.each([
  ['in a statement', collect('rows', 'SELECT @colour AS colour')],
  ['as the target of a read', read('colour', 'SELECT 1')],
  ['as the variable of a loop', each('rows', 'colour', assign({ seq: '1' }))],
  ["as a list's column", collect('copy', 'SELECT * FROM #rows(seq, colour)')],
])('a name that is not declared is refused %s', (_, step) => {
  const made = routine({ writes: false, takes: '', gives: '' }, step);
  expect(() => compile('example', made)).toThrow('"colour" is not declared');
});

test('an assignment that the two databases would work out differently is refused', () => {
  expect(() => assign({ now: '@time', skew: '@now - @time' })).toThrow('@now is read by the step that sets it');
  expect(() => assign({ skew: '@now - @time', now: '@time' })).not.toThrow();
});

function nested(steps) {
  return steps.map(listing).join('\n').replace(/^/gm, '  ');
}

function listing(step) {
  switch (step.kind) {
    case 'run':
      return `${sqlOf(step)};`;
    case 'insertEntry':
      return `${sqlOf(step)}; -- into @seq`;
    case 'assign':
    case 'read':
      return `${sqlOf(step)}; -- into @${step.variables.join(', @')}`;
    case 'collect':
      return `${sqlOf(step)}; -- append to ${step.lists.join(', ')}`;
    case 'attach':
      return `${sqlOf(step)}; -- attach`;
    case 'clear':
      return `-- empty ${step.list}`;
    case 'each':
      return `-- for each of ${step.list}, with @${step.variables.join(', @')}:\n${nested(step.steps)}`;
    case 'whenAny':
      return `-- if ${step.list} has rows:\n${nested(step.steps)}`;
    case 'when': {
      const branches = step.branches.map(({ steps }, index) => `-- if ${index}:\n${nested(steps)}`);
      if (step.otherwise.length > 0) branches.push(`-- otherwise:\n${nested(step.otherwise)}`);
      return [`${sqlOf(step)};`, ...branches].join('\n');
    }
    default:
      throw new Error(`no listing for the step ${step.kind}`);
  }
}
