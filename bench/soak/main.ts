// npm run soak -- [--minutes 15] [--seed 1]
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { report } from './report.js';
import { startRig } from './rig.js';
import { soak } from './soak.js';

const { values } = parseArgs({
  options: { minutes: { type: 'string', default: '15' }, seed: { type: 'string', default: '1' } },
});
const [minutes, seed] = [Number(values.minutes), Number(values.seed)];
if (!(minutes > 0 && minutes <= 120) || !Number.isInteger(seed)) {
  console.error('Give --minutes a number above 0 and up to 120, and --seed a whole number.');
  process.exit(2);
}

mkdirSync('.recloser', { recursive: true });
const folder = resolve(mkdtempSync('.recloser/soak-'));
console.log(`A soak of ${minutes} min with seed ${seed}. Unless it passes, its records stay in ${folder}`);

const rig = await startRig(folder);
const evidence = await soak(rig, seed, minutes * 60_000).finally(() => rig.stop());
console.log();
if (report(evidence)) {
  rmSync(folder, { recursive: true });
} else {
  writeFileSync(join(folder, 'evidence.json'), JSON.stringify(evidence));
  process.exitCode = 1;
}
