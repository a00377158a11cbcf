import { LONGEST_OPERATION } from '../http/operation.js';
import {
  callback,
  delay,
  duration,
  number,
  object,
  optional,
  type Reader,
  reader,
  refuse,
  text,
} from '../support/readers.js';
import { readTimeout, type Settings } from './settings.js';

/** Says whose answer it is. Calls with equal keys may be given each other's answers. */
export type StaleKey = string | number | bigint;

/** Keeps the last good answers, to give in place of a failure or a refusal. */
export interface StaleOptions<T, Key = StaleKey> {
  /** The age, in milliseconds, past which an answer is no longer given. */
  maxAge: number;
  /** Says whose answer it is. Include everything that the answer depends on, the user too. */
  key: Key;
  /** Labels an old answer. The caller gets what it returns. */
  mark?: ((value: T, why: { readonly age: number; readonly error: unknown }) => T) | undefined;
}

/** Lets equal calls share one attempt. */
export interface CoalesceOptions<Key = StaleKey> {
  /** Says which calls are equal. Include everything that the answer depends on, the user too. */
  key: Key;
  /** For so many milliseconds, later calls get a successful answer too. By default only calls that overlap share it. */
  for?: number | undefined;
}

/** The options of `acquire`, which every call has too. */
export interface AdmissionOptions {
  /** Gives up on the call. The caller gets the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Replaces the circuit's timeout for this call. */
  timeout?: number | false | undefined;
  /**
   * Holds the call until the circuit and the pacer admit it, behind live calls. A number is the longest wait,
   * in milliseconds, after which it is refused. The timeout starts on admission. A call that the service throttles waits
   * again, unless it has `retry: false` or is a permit.
   */
  wait?: boolean | number | undefined;
  /** The kind of call, such as `'search'`, in up to 200 characters. One kind that keeps failing is refused by itself. */
  operation?: string | undefined;
  /** What each attempt counts against the rules of `limit.rate` that have a `cost`, such as its tokens. Default 1. */
  cost?: number | undefined;
}

/** The options of one call that gives a `T`, or else its fallback's `F`. */
export interface CallOptions<T = unknown, F = never> extends AdmissionOptions {
  /** Gives an answer in place of a failure or a refusal. */
  fallback?: ((error: unknown) => F | PromiseLike<F>) | undefined;
  /** Gives the last good answer in place of a failure or a refusal. It comes before the fallback. */
  stale?: StaleOptions<T> | undefined;
  /** Lets equal calls share one attempt, and with `for` its answer. */
  coalesce?: CoalesceOptions | undefined;
  /** `false` keeps the circuit's `retry` and `hedge` from repeating this call, and `wait` from doing so after a 429. */
  retry?: false | undefined;
  /** `false` keeps the circuit's `hedge` from starting a second attempt. */
  hedge?: false | undefined;
}

export const readStaleKey = reader<StaleKey>(
  'a string or a number that says whose answer it is',
  (key) => typeof key === 'string' || typeof key === 'bigint' || Number.isFinite(key),
);

const readCost = number('a number, 0 or more', (cost) => cost >= 0);

/** A function that gives the cost from a call's arguments, or one cost for all calls. */
export function costOrFunction<Args extends unknown[]>(): Reader<number | ((...args: Args) => number) | undefined> {
  return optional((value, path) => (typeof value === 'function' ? (value as () => number) : readCost(value, path)));
}

/** Throws for a cost that is no number, or that a rule of `limit.rate` could never admit. */
export function checkCost(value: unknown, path: string, { limit }: Settings): number {
  const cost = readCost(value, path);
  const rule = limit.rate?.find((rule) => rule.unit === 'cost' && rule.limit < cost);
  return rule
    ? refuse(cost, path, `at most ${rule.limit}, which is all that limit.rate allows in ${rule.per} ms`)
    : cost;
}

export const admissionFields = {
  signal: optional(
    reader<AbortSignal>('an AbortSignal', (value) => typeof (value as AbortSignal)?.addEventListener === 'function'),
  ),
  timeout: optional(readTimeout),
  wait: optional(
    reader<boolean | number>(
      'true, false, or the longest wait in milliseconds',
      (value) => typeof value === 'boolean' || (Number.isFinite(value) && (value as number) >= 0),
    ),
  ),
  operation: optional(text(LONGEST_OPERATION)),
  cost: optional(readCost),
};

export const staleFields = {
  maxAge: duration,
  key: readStaleKey,
  mark: optional(callback<NonNullable<StaleOptions<unknown>['mark']>>()),
};

export const coalesceFields = { key: readStaleKey, for: optional(delay) };

const readOptOut = optional(
  reader<false>('false, or leave it out; attempts are set on the circuit', (value) => value === false),
);

export const callFields = {
  ...admissionFields,
  fallback: optional(callback<(error: unknown) => unknown>()),
  stale: optional(object(staleFields)),
  coalesce: optional(object(coalesceFields)),
  retry: readOptOut,
  hedge: readOptOut,
};

export const readAdmissionOptions: Reader<AdmissionOptions> = object(admissionFields);

export const readCallOptions = object(callFields);
