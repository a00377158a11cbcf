import { expect, test } from 'vitest';
import { duration, shortDuration } from '../../dist/admin/wording.js';

test.each([
  [-5, '0 s', '0s'],
  [59_600, '1 min', '1m'],
  [200_000, '3 min 20 s', '3m 20s'],
  [3_605_000, '1 h', '1h'],
  [93_600_000, '1 d 2 h', '1d 2h'],
])('%i ms is "%s", and "%s" in a command\'s output', (milliseconds, long, short) => {
  expect([duration(milliseconds), shortDuration(milliseconds)]).toEqual([long, short]);
});
