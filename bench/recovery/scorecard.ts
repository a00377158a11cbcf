// Every simulated row in one table, in virtual time. Tune on some seeds, and report on others:
//
//   npx tsx bench/recovery/scorecard.ts --seed 5001 --size 0.5 --only 'quota|tiny'
//
// `--seed` is the first seed, `--size` multiplies each row's services, and `--only` is a pattern for the rows' names.
import { parseArgs } from 'node:util';
import { FLEET_ROWS } from './fleet.js';
import { ROWS } from './rows.js';
import { printScores, range } from './table.js';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    size: { type: 'string', default: '1' },
    only: { type: 'string', default: '' },
  },
});
const [seed, size, only] = [Number(values.seed), Number(values.size), new RegExp(values.only, 'i')];
if (!Number.isInteger(seed) || seed < 1) throw new Error(`--seed is ${values.seed}; give a whole number from 1 up`);
if (!(size > 0)) throw new Error(`--size is ${values.size}; give a number above 0, such as 0.2`);

await printScores(
  [...ROWS, ...FLEET_ROWS].filter(({ name }) => only.test(name)),
  ({ services }) => range(seed, Math.ceil(size * services)),
);
