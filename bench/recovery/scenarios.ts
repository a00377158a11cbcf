import type { QuotaTraits } from './quota.js';
import { logUniform, type Random, seeded, uniform } from './random.js';
import type { Scenario } from './recovery.js';
import { type Outage, UNLIMITED } from './service.js';

const OUTAGES: readonly Outage[] = ['reset', '503', 'hang'];
const QUOTA_OUTAGES: readonly Outage[] = [...OUTAGES, 'refused'];
/** The share of the traffic that is reads, in the kinds that have some beside their replay. */
const READS = 0.2;
/** The capacity of a service that has been scaled down. */
const MOST_PER_SECOND = 400;

/** Changes a random service into one of a kind. */
export type Kind = (random: Random, plain: Scenario) => Partial<Scenario>;

export function randomScenario(seed: number, kind?: Kind): Scenario {
  const random = seeded(-seed);
  const plain = {
    seed,
    workers: Math.round(logUniform(random, 4, 300)),
    latency: logUniform(random, 10, 400),
    spread: uniform(random, 0, 0.8),
    coldShare: uniform(random, 0.1, 1),
    coldSlowdown: uniform(random, 1, 4),
    warmUp: uniform(random, 1_000, 20_000),
    load: uniform(random, 0.2, 0.6),
    outage: OUTAGES[seed % OUTAGES.length] as Outage,
    outageLength: uniform(random, 10_000, 40_000),
  };
  return { ...plain, ...kind?.(random, plain) };
}

/** A cold one of these may have a single worker, which five calls at once flood. */
export const TINY: Kind = (random) => ({
  workers: Math.round(uniform(random, 4, 10)),
  latency: logUniform(random, 50, 400),
  isPoisson: true,
});

/** Takes workers away from a service of great capacity, so that it is quick to simulate. It leaves at least four. */
export function scaledDown(kind: Kind): Kind {
  return (random, plain) => {
    const changes = kind(random, plain);
    const { workers, latency, quota } = { ...plain, ...changes };
    const most = Math.max(Math.round((MOST_PER_SECOND * latency) / 1_000), 4);
    return quota ? changes : { ...changes, workers: Math.min(workers, most) };
  };
}

/** Services that are small beside a fleet, and slow enough that calls overlap in each of its processes. */
export function fleetScenario(seed: number, processes: number, kind?: Kind): Scenario {
  return randomScenario(seed, (random, plain) => {
    const fleet = {
      processes,
      workers: Math.round(logUniform(random, 4, 100)),
      latency: logUniform(random, 100, 400),
      outageLength: uniform(random, 10_000, 20_000),
      isPoisson: true,
    };
    return { ...fleet, ...kind?.(random, { ...plain, ...fleet }) };
  });
}

/** A third party's API: it has workers to spare and is never cold, but it limits the calls a second. */
function quota(shape: 'token bucket' | 'fixed window', status: QuotaTraits['status'], saysRetryAfter: boolean): Kind {
  return (random, { seed, load, outageLength }) => {
    const perSecond = Math.round(logUniform(random, 5, 1_000));
    const burst = Math.max(Math.round(perSecond * logUniform(random, 0.1, 5)), 2);
    const isBucket = shape === 'token bucket';
    // The first burst and the finish line's ten events take no time. The outage is longer by the time in which so many
    // events come up, or else a small quota would leave no backlog to pace.
    const extra = (1_000 * ((isBucket ? burst : perSecond) + 10)) / (load * (1 - READS) * perSecond);
    return {
      quota: { perSecond, status, saysRetryAfter, ...(isBucket && { burst }) },
      ...UNLIMITED,
      reads: READS,
      outage: QUOTA_OUTAGES[seed % QUOTA_OUTAGES.length] as Outage,
      outageLength: outageLength + extra,
    };
  };
}

const QUOTA_KINDS: Record<string, Kind> = {};
for (const shape of ['token bucket', 'fixed window'] as const) {
  for (const status of [429, 503] as const) {
    QUOTA_KINDS[`quota: ${shape}, ${status}`] = quota(shape, status, false);
    QUOTA_KINDS[`quota: ${shape}, ${status} with Retry-After`] = quota(shape, status, true);
  }
}

/** Each service has the next kind of quota, and meets each kind of outage in turn. */
const anyQuota: Kind = (random, plain) => {
  const kinds = Object.values(QUOTA_KINDS);
  return (kinds[Math.floor(plain.seed / QUOTA_OUTAGES.length) % kinds.length] as Kind)(random, plain);
};

/** Calls that name their operation. Each operation is given as its weight among the calls, and its time. */
function mix(...operations: readonly (readonly [weight: number, time: number])[]): Partial<Scenario> {
  const total = operations.reduce((sum, [weight]) => sum + weight, 0);
  const latency = operations.reduce((sum, [weight, time]) => sum + (weight / total) * time, 0);
  return {
    latency,
    reads: READS,
    operations: operations.map(([weight, time], index) => ({
      share: weight / total,
      cost: time / latency,
      options: { operation: `operation ${index}` },
    })),
  };
}

function turnsAway(status: number): Kind {
  return (random) => ({ turnsAway: { share: uniform(random, 0.01, 0.1), status }, reads: READS });
}

export const KINDS: Record<string, Kind> = {
  'workers and latency drawn evenly': (random) => ({
    workers: Math.round(uniform(random, 4, 300)),
    latency: uniform(random, 10, 400),
  }),
  'Poisson arrivals': () => ({ isPoisson: true }),
  'half the traffic is reads, 1% fail': () => ({ reads: 0.5, failing: 0.01 }),
  'sheds with 503, never queues': () => ({ shedsWith: 503 }),
  'sheds with 429, never queues': () => ({ shedsWith: 429 }),
  '1–10% of calls fail': (random) => ({ failing: uniform(random, 0.01, 0.1) }),
  '0.5% of calls hang': () => ({ hanging: 0.005 }),
  '20–90% of calls are 50× faster': (random) => ({ cached: uniform(random, 0.2, 0.9) }),
  'the caller freezes 300 ms in every 3 s': () => ({ freeze: 300 }),
  'the caller stutters, frozen a third of the time': () => ({ stutter: 60 }),
  '1 ms calls, 4–8 workers': (random) => ({ latency: 1, workers: Math.round(uniform(random, 4, 8)) }),
  '5 s calls, outages of 5 min': () => ({ latency: 5_000, spread: 0.2, coldSlowdown: 1.2, outageLength: 300_000 }),
  'calls of 5–7 s, near their timeout': (random) => ({
    latency: uniform(random, 5_000, 7_000),
    spread: 0.15,
    coldSlowdown: 1,
    outageLength: 300_000,
  }),
  'calls of 30–90 s, outages of 30 min': () => ({
    latency: 60_000,
    spread: 0.22,
    coldSlowdown: 1.2,
    outageLength: 1_800_000,
    timeout: 300_000,
  }),
  'named operations: 80% 5 ms, 20% 400 ms': () => mix([80, 5], [20, 400]),
  'named operations: 97% 20 ms, 3% 2 s': () => mix([97, 20], [3, 2_000]),
  'named operations: 2–6, of 5 ms to 1 s': (random) => {
    const length = Math.floor(uniform(random, 2, 7));
    return mix(...Array.from({ length }, () => [logUniform(random, 1, 20), logUniform(random, 5, 1_000)] as const));
  },
  '20–90% of calls hit a cache and skip the queue': (random) => ({
    cachedInFront: uniform(random, 0.2, 0.9),
    reads: READS,
  }),
  'shares its processor, never queues': () => ({ sharesProcessor: true, reads: READS }),
  '1–10% get 503 whatever the load': turnsAway(503),
  '1–10% get 429 whatever the load': turnsAway(429),
  'the caller starts in the outage': () => ({ replayerStarts: 'in the outage', reads: READS }),
  'the caller starts in the outage, with a quota': (random, plain) => ({
    ...anyQuota(random, plain),
    replayerStarts: 'in the outage',
  }),
  ...QUOTA_KINDS,
  'quota of under a call a second': (random) => ({
    quota: { perSecond: uniform(random, 0.25, 1), burst: 10, status: 429, saysRetryAfter: false },
    ...UNLIMITED,
    reads: READS,
    outageLength: 1_800_000,
  }),
};

export const FLEET_KINDS: Record<string, Kind> = {
  'with reads': () => ({ reads: READS }),
  'sharing one quota': anyQuota,
  'the replayer starts after the outage': () => ({ replayerStarts: 'after the outage', reads: READS }),
  'sharing one quota, the replayer starts after the outage': (random, plain) => ({
    ...anyQuota(random, plain),
    replayerStarts: 'after the outage',
  }),
};
