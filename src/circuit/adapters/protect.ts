import { holdsStream } from '../../http/streamed-body.js';
import { callback, object, optional, type Reader } from '../../support/readers.js';
import { call } from '../call.js';
import {
  type AdmissionOptions,
  type CallOptions,
  type CoalesceOptions,
  callFields,
  checkCost,
  coalesceFields,
  costOrFunction,
  readStaleKey,
  type StaleKey,
  type StaleOptions,
  staleFields,
} from '../call-options.js';
import type { CallContext } from '../context.js';
import type { Core } from '../core.js';
import { scopedKey, staleEntry } from '../layers/stale.js';
import type { Call } from '../layers/step.js';

/** The options of a protected function that takes `Args` and gives a `T`, or else its fallback's `F`. */
export interface ProtectOptions<Args extends unknown[] = unknown[], T = unknown, F = never>
  extends Omit<AdmissionOptions, 'cost'>,
    Pick<CallOptions, 'retry' | 'hedge'> {
  /** What each attempt counts against the rules of `limit.rate` that have a `cost`: a number, or a function of the arguments. */
  cost?: number | ((...args: Args) => number) | undefined;
  /** Gives an answer in place of a failure or a refusal. It gets the call's arguments after the error. */
  fallback?: ((error: unknown, ...args: Args) => F | PromiseLike<F>) | undefined;
  /** Gives the last good answer in place of a failure or a refusal. Its `key` is a function of the arguments. */
  stale?: StaleOptions<T, (...args: Args) => StaleKey> | undefined;
  /** Lets equal calls share one attempt, and with `for` its answer. Its `key` is a function of the arguments. */
  coalesce?: CoalesceOptions<(...args: Args) => StaleKey> | undefined;
  /** Rewrites the arguments for each attempt, to hand the signal to the function. */
  args?: ((args: Args, context: CallContext) => Readonly<Args>) | undefined;
}

export type Options = ProtectOptions<unknown[], unknown, unknown>;
export type Method = (this: unknown, ...args: unknown[]) => unknown;

const readKeyFunction = callback<(...args: unknown[]) => StaleKey>();

export const readProtectOptions: Reader<Options> = object({
  ...callFields,
  cost: costOrFunction<unknown[]>(),
  stale: optional(object({ ...staleFields, key: readKeyFunction })),
  coalesce: optional(object({ ...coalesceFields, key: readKeyFunction })),
  args: optional(callback<NonNullable<Options['args']>>()),
});

export function protect(core: Core, method: Method, options: Options): Method {
  const { args: rewrite, signal, timeout, wait, operation, cost, fallback, stale, retry, hedge, coalesce } = options;
  const functionScope = newScope();

  return function (this: unknown, ...args: unknown[]): Promise<unknown> {
    const { settings } = core;
    const mayRepeat = wait || settings.retry || settings.hedge || settings.hosts;
    // The first run uses a stream up, even if it cannot connect. Any other would send an empty or partial body.
    const runsOnce = mayRepeat && args.some(holdsStream);
    const action = (context: CallContext): unknown => {
      if (runsOnce) context.recordSent(true);
      return Reflect.apply(method, this, rewrite ? rewrite([...args], context) : args);
    };
    try {
      // The fields are spelt out, since on Node 20 a spread with more fields after it costs five times as much as the call.
      const callOptions: Call = {
        signal,
        timeout,
        wait,
        operation,
        cost:
          typeof cost === 'function'
            ? checkCost(cost.apply(this, args), 'cost()', settings)
            : cost && checkCost(cost, 'cost', settings),
        retry: runsOnce ? false : retry,
        hedge,
        fallback: fallback && ((error) => fallback.call(this, error, ...args)),
        coalesce: coalesce && {
          key: scopedKey(functionScope + scopeOf(this), readStaleKey(coalesce.key.apply(this, args), 'coalesce.key()')),
          for: coalesce.for,
          args,
        },
        stale:
          stale &&
          staleEntry(
            core,
            functionScope + scopeOf(this),
            readStaleKey(stale.key.apply(this, args), 'stale.key()'),
            stale,
          ),
      };
      return call(core, action, callOptions);
    } catch (error) {
      return Promise.reject(error);
    }
  };
}

let scopes = 0;
const ownerScopes = new WeakMap<object, string>();

function newScope(): string {
  return `#${++scopes}`;
}

/** Two clients of one class may act for two users, so each `this` has its own answers. */
function scopeOf(owner: unknown): string {
  if (owner === undefined) return '';
  if (Object(owner) !== owner) return JSON.stringify(String(owner));
  const scope = ownerScopes.get(owner as object) ?? newScope();
  ownerScopes.set(owner as object, scope);
  return scope;
}
