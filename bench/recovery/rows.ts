// The scorecard's rows for one process.
import { drain } from './batch.js';
import { BATCH_KINDS } from './batch-kinds.js';
import { overloadedRamp } from './overload.js';
import { recover } from './recovery.js';
import { KINDS, randomScenario, scaledDown, TINY } from './scenarios.js';
import { UNLIMITED } from './service.js';
import type { Row } from './table.js';
import { rampOntoWarm } from './warm-ramp.js';

const SERVICES_OF_A_KIND = 40;

export const RANDOM_SERVICES: Row = {
  name: 'random services',
  services: 500,
  run: (seed) => recover(randomScenario(seed)),
};

export const ROWS: Row[] = [
  RANDOM_SERVICES,
  { name: 'tiny services', services: 300, run: (seed) => recover(randomScenario(seed, TINY)) },
  ...Object.entries(KINDS).map(([name, kind]) => ({
    name,
    services: SERVICES_OF_A_KIND,
    run: (seed: number) => recover(randomScenario(seed, scaledDown(kind))),
  })),
  {
    name: 'too many live calls',
    services: SERVICES_OF_A_KIND,
    run: (seed) => overloadedRamp(seed, randomScenario(seed, TINY)),
  },
  {
    name: 'too many live calls for a quota that says 503',
    services: SERVICES_OF_A_KIND,
    run: (seed) =>
      overloadedRamp(seed, {
        ...randomScenario(seed),
        ...UNLIMITED,
        quota: { perSecond: 50, status: 503, saysRetryAfter: false },
      }),
  },
  {
    // The time is the ramp's length, over the 5 s that it lasts if it holds no call back.
    name: 'ramp onto a warm service',
    services: 200,
    async run(seed) {
      const { length, crashes } = await rampOntoWarm(
        seed,
        { ...UNLIMITED, workers: 20, latency: 50, spread: 0.5 },
        0.4,
      );
      return { crashes, vsIdeal: length / 5_000, turnedAway: 0 };
    },
  },
  ...Object.entries(BATCH_KINDS).map(([name, kind]) => ({
    name: `batch: ${name}`,
    services: SERVICES_OF_A_KIND,
    run: (seed: number) => drain(kind(seed)),
  })),
];
