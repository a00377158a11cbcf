import type { Backoff } from '../breaker/backoff.js';
import type { ProbeCounts } from '../breaker/probes.js';
import { DEFAULT_RULES, type RateRule, type SlowRule, type TripRules } from '../breaker/trip.js';
import type { FleetStore } from '../fleet/link.js';
import type { RateLimit } from '../fleet/rate-link.js';
import { type Clock, monotonicClock } from '../support/clock.js';
import {
  boolean,
  callback,
  defaulted,
  delay,
  duration,
  fraction,
  integer,
  isObject,
  list,
  number,
  OptionError,
  object,
  optional,
  type Reader,
  reader,
  refuse,
  text,
} from '../support/readers.js';
import type { Hosts } from './host-link.js';
import type { Classify, HealthCheck } from './options.js';

export interface RetrySettings {
  readonly attempts: number;
  readonly backoff: Backoff;
  readonly budget: number;
}

/** A circuit's options, checked and with every default filled in. */
export interface Settings {
  readonly name: string;
  readonly clock: Clock;
  readonly store: FleetStore | undefined;
  readonly hosts: Hosts | undefined;
  readonly timeout: number | false;
  readonly trip: TripRules;
  readonly cooldown: Backoff;
  readonly probes: ProbeCounts & { readonly concurrency: number | undefined };
  readonly healthCheck: HealthCheck | undefined;
  readonly ramp: boolean;
  readonly refuseOperations: boolean;
  readonly limit: {
    /** Missing if the user has set none. */
    readonly concurrency: number | 'auto' | undefined;
    readonly waiting: number;
    readonly start: number | undefined;
    readonly rate: readonly RateLimit[] | undefined;
  };
  readonly retry: RetrySettings | undefined;
  readonly hedge: boolean;
  readonly classify: Classify | undefined;
  readonly failureStatuses: readonly number[] | undefined;
}

const MOST_CALLS = 1_000_000;
const calls = integer(1, MOST_CALLS);

const DEFAULT_CONCURRENCY = 1_000;

const readConcurrency = reader<number | 'auto'>(
  `a whole number from 1 to ${MOST_CALLS}, or "auto"`,
  (value) => value === 'auto' || (Number.isInteger(value) && (value as number) >= 1 && (value as number) <= MOST_CALLS),
);

export const readTimeout = reader<number | false>(
  'milliseconds, more than 0, or false for none',
  (value) => value === false || (Number.isFinite(value) && (value as number) > 0),
);

const rateFields = { ratio: fraction, minCalls: calls, window: optional(duration), lastCalls: optional(calls) };

function withOneSpan<Rule>(
  read: Reader<{ minCalls: number; window: number | undefined; lastCalls: number | undefined }>,
): Reader<Rule> {
  return (value, path) => {
    const rule = read(value, path);
    if ((rule.window === undefined) === (rule.lastCalls === undefined)) {
      throw new OptionError(path, 'needs either window (a time) or lastCalls (a count), and not both');
    }
    if (rule.lastCalls !== undefined && rule.minCalls > rule.lastCalls) {
      refuse(rule.minCalls, `${path}.minCalls`, `at most lastCalls (${rule.lastCalls}), or the rule can never apply`);
    }
    return rule as Rule;
  };
}

const readRules = object({
  consecutive: optional(calls),
  count: optional(object({ failures: integer(1, 10_000), window: duration })),
  rate: optional(withOneSpan<RateRule>(object(rateFields))),
  slow: optional(withOneSpan<SlowRule>(object({ slowerThan: duration, ...rateFields }))),
});

const readTrip: Reader<TripRules> = (value, path) => {
  if (value === undefined) return DEFAULT_RULES;
  const rules = readRules(value, path);
  if (isDefaultTrip(rules)) return DEFAULT_RULES;
  if (Object.values(rules).some(Boolean)) return rules;
  throw new OptionError(path, 'has no rule, so the circuit could never open; give one, or leave trip out');
};

const readBackoffFields = object({
  initial: optional(delay),
  factor: optional(number('a factor of 1 or more', (factor) => factor >= 1)),
  max: optional(delay),
  jitter: optional(number('a fraction from 0 to 1, such as 0.1', (share) => share >= 0 && share <= 1)),
});

/** Whether the user has written out the default rules. They have one condition more than the options can say. */
function isDefaultTrip(rules: TripRules): boolean {
  const { consecutive, rate } = DEFAULT_RULES;
  return JSON.stringify(rules) === JSON.stringify(readRules({ consecutive, rate }, ''));
}

function backoff(standard: Backoff, forNumber: (ms: number) => Partial<Backoff>): Reader<Backoff> {
  return (value = {}, path = '') => {
    const given = readBackoffFields(isObject(value) ? value : forNumber(delay(value, path)), path);
    // A bound that was left out gives way to the one that was given.
    const initial = given.initial ?? Math.min(standard.initial, given.max ?? Infinity);
    const max = given.max ?? Math.max(standard.max, initial);
    if (max < initial) refuse(max, `${path}.max`, `at least initial (${initial})`);
    return { initial, max, factor: given.factor ?? standard.factor, jitter: given.jitter ?? standard.jitter };
  };
}

/**
 * Growing by a tenth keeps the cooldown near a tenth of the outage so far. So the end of a short outage is noticed quickly,
 * and a long outage is probed rarely.
 */
const DEFAULT_COOLDOWN: Backoff = { initial: 200, factor: 1.1, max: 30_000, jitter: 0.1 };

const readCooldown = backoff(DEFAULT_COOLDOWN, (ms) => ({ initial: ms, max: ms, jitter: 0 }));

export const RETRY_BACKOFF: Backoff = { initial: 100, factor: 2, max: 10_000, jitter: 0.5 };

const MOST_RATE_LIMITS = 10;

const readRateFields = object({
  calls: optional(calls),
  cost: optional(number('a number above 0', (cost) => cost > 0 && cost <= Number.MAX_SAFE_INTEGER)),
  per: duration,
  shared: defaulted(boolean, false),
});

const readRateLimit: Reader<RateLimit> = (value, path) => {
  const { calls, cost, per, shared } = readRateFields(value, path);
  if (cost === undefined && calls !== undefined) return { unit: 'calls', limit: calls, per, shared };
  if (calls === undefined && cost !== undefined) return { unit: 'cost', limit: cost, per, shared };
  throw new OptionError(path, 'needs either calls or cost, and not both; for both, give a list of two rules');
};

const readRateLimits: Reader<RateLimit[] | undefined> = (value, path) => {
  if (!Array.isArray(value)) return [readRateLimit(value, path)];
  if (value.length > MOST_RATE_LIMITS)
    throw new OptionError(path, `has too many rules; give at most ${MOST_RATE_LIMITS}`);
  const rules = list(readRateLimit)(value, path);
  const kinds = rules.map(({ unit, per, shared }) => `${unit} ${per} ${shared}`);
  const repeat = kinds.findIndex((kind, index) => kinds.indexOf(kind) < index);
  if (repeat < 0) return rules.length > 0 ? rules : undefined;
  throw new OptionError(
    `${path}[${repeat}]`,
    'counts the same as an earlier rule, over the same time; keep the lower one',
  );
};

const readStatuses = list(integer(100, 599), 'a list of HTTP statuses, such as [502, 503, 504]');

const readStore = reader<FleetStore>(
  'a store, such as redisStore(client)',
  (value) => isObject(value) && typeof value.join === 'function',
);

const readHosts = reader<Hosts>(
  'what createHosts(list) returns',
  (value) => isObject(value) && typeof value.route === 'function',
);

const readClock = reader<Clock>(
  'an object with now, setTimeout and clearTimeout',
  (value) => isObject(value) && ['now', 'setTimeout', 'clearTimeout'].every((key) => typeof value[key] === 'function'),
);

export const settingsFields = {
  name: text(512),
  clock: defaulted(readClock, monotonicClock),
  store: optional(readStore),
  hosts: optional(readHosts),
  timeout: defaulted(readTimeout, 10_000),
  trip: readTrip,
  cooldown: readCooldown,
  probes: defaulted(
    object({
      calls: defaulted(integer(1, 1_000), 3),
      concurrency: optional(integer(1, 1_000)),
      successRatio: defaulted(fraction, 1),
    }),
    {},
  ),
  healthCheck: optional(callback<HealthCheck>()),
  ramp: defaulted(boolean, true),
  refuseOperations: defaulted(boolean, true),
  limit: defaulted(
    object({
      concurrency: optional(readConcurrency),
      waiting: defaulted(integer(0, MOST_CALLS), 0),
      start: optional(calls),
      rate: optional(readRateLimits),
    }),
    {},
  ),
  retry: optional(
    object({
      attempts: defaulted(integer(1, 100), 3),
      backoff: backoff(RETRY_BACKOFF, (ms) => ({ initial: ms })),
      budget: defaulted(fraction, 0.2),
    }),
  ),
  hedge: defaulted(boolean, false),
  classify: optional(callback<Classify>()),
  failureStatuses: optional(readStatuses),
};

export const readSettings: Reader<Settings> = object(settingsFields);

/** The fixed limit, which also bounds the one that the pacer finds. */
export function mostInFlight({ limit }: Settings): number {
  return typeof limit.concurrency === 'number' ? limit.concurrency : DEFAULT_CONCURRENCY;
}

/** `settings`, with each option that `changes` names replaced as a whole. */
export function changeSettings(settings: Settings, changes: unknown): Settings {
  if (!isObject(changes)) refuse(changes, '', 'the options to change');
  const changed = readSettings({ name: settings.name, ...changes }, '');
  const result = { ...settings };
  for (const key of Object.keys(changes) as (keyof Settings)[]) {
    const isFixed = key === 'name' || key === 'clock' || key === 'store' || key === 'hosts';
    if (isFixed && changed[key] !== settings[key]) throw new OptionError(key, 'cannot change; create another circuit');
    Object.assign(result, { [key]: changed[key] });
  }
  return result;
}
