// `npm run bench` measures the README's figures. `npm run bench -- NAME…` runs those benchmarks in full.
import { cpus } from 'node:os';
import { watchSteal } from './machine.js';
import type { Scope } from './scope.js';
import { format } from './statistics.js';

const BENCHMARKS: Record<string, () => Promise<{ run(scope: Scope): Promise<void> }>> = {
  calls: () => import('./calls/run.js'),
  footprint: () => import('./footprint/run.js'),
  throughput: () => import('./throughput/run.js'),
  simulation: () => import('./recovery/run.js'),
  harm: () => import('./harm/run.js'),
  'side-by-side': () => import('./side-by-side/run.js'),
  outbox: () => import('./outbox/run.js'),
  'backlog-delays-and-erase': () => import('./outbox/delays-and-erase.js'),
  'gateway-inbox': () => import('./gateway/inbox.js'),
  'gateway-encryption': () => import('./gateway/encryption.js'),
  routing: () => import('./gateway/routing.js'),
  counting: () => import('./gateway/counting.js'),
  'fleet-opening': () => import('./fleet/opening.js'),
  'fleet-probes': () => import('./fleet/probes.js'),
  'fleet-recovery': () => import('./recovery/fleet.js'),
  'fleet-scale': () => import('./fleet/scale.js'),
};

const HEADLINES = ['calls', 'footprint', 'throughput', 'simulation', 'side-by-side', 'fleet-opening', 'fleet-probes'];

const given = process.argv.slice(2);
const [names, scope] = given.length > 0 ? [given, 'all' as const] : [HEADLINES, 'headline' as const];
const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". There are: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${process.platform} ${process.arch}, ${cpus().length} cores`);
for (const name of names) {
  console.log(`\n# ${name}`);
  const start = performance.now();
  const steal = watchSteal();
  await (await BENCHMARKS[name]?.())?.run(scope);
  const withheld = steal ? `, in which the host withheld ${format(100 * steal(), 1)}% of the processors' time` : '';
  console.log(`It took ${format((performance.now() - start) / 1_000)} s${withheld}.`);
}
if (scope === 'headline') console.log(`\nThese run in full by name: ${Object.keys(BENCHMARKS).join(', ')}.`);
