// Equal calls share one _flight_: the attempts that the first of them would have made alone, with its hedge and retries.
// The flight has a signal of its own, which aborts only when its last caller has given up. Each caller then takes the
// result through the outer layers by itself, and so gets its own stale answer or fallback.
//
// Where work ends with its request, a flight lasts only as long as its first caller. The others then start a new one.

import { isCausedBy, matches } from '../../http/causes.js';
import { cloneResponse } from '../../http/clone.js';
import { nextOrder } from '../../http/stale-cache.js';
import { onAbort } from '../../support/abort.js';
import { isRequestBound, presenceOn, requestEnded } from '../../support/presence.js';
import { within } from '../../support/within.js';
import type { Action } from '../context.js';
import { type Core, perCircuit } from '../core.js';
import { CircuitBusyError } from '../errors.js';
import { MOST_WAITERS } from '../queue.js';
import { type Result, withoutAttempt } from '../result.js';
import { canCopy, isStreamed } from './kept-response.js';
import { StaleAnswers } from './stale.js';
import { type Call, type Coalescing, discard } from './step.js';

/** Makes all the attempts of one call. It never rejects. */
type Attempts = (core: Core, action: Action<unknown>, options: Call) => Result | Promise<Result>;

/** What a caller gets: a result, or the word to make its call `alone`, or to share a new flight `again`. */
type Take = (result: Result | 'alone' | 'again') => void;

interface Flight {
  /** It is missing if the first caller has no signal, since that caller never gives up. */
  readonly controller: AbortController | undefined;
  readonly callers: Set<Take>;
  /** When it started, among the attempts that stale answers come from. */
  readonly order: number;
}

/** What the coalesced calls of one circuit share. */
const flightsOf = /* @__PURE__ */ perCircuit(({ clock }) => ({
  running: new Map<string, Flight>(),
  /** The answers that `for` keeps. They follow the rules and the limits of stale answers. */
  answers: new StaleAnswers(clock),
}));

/** Joins the flight of an equal call, or starts one. It never rejects. */
export function coalesce(
  attempts: Attempts,
  core: Core,
  action: Action<unknown>,
  options: Call,
): Result | Promise<Result> {
  const { signal, wait, timeout } = options;
  // Such a call ends before its admission.
  if (signal?.aborted || core.isDisposed) return attempts(core, action, options);
  const { running, answers } = flightsOf(core);
  // A live call must not sit out an outage behind one that waits, nor a call end at another's timeout.
  const key = `${wait} ${timeout} ${options.coalesce?.key}`;
  const flight = running.get(key) ?? {
    controller: signal && new AbortController(),
    callers: new Set(),
    order: nextOrder(),
  };
  const { controller, callers } = flight;
  const close = (): unknown => running.get(key) === flight && running.delete(key);
  const isBound = isRequestBound(core.clock);

  const taken = new Promise<Parameters<Take>[0]>((resolve) => {
    if (callers.size >= MOST_WAITERS) {
      const why = `${MOST_WAITERS} callers are sharing the call already`;
      return resolve(withoutAttempt(core.refuse(new CircuitBusyError(core.name, why))));
    }
    const isFirst = callers.size === 0;
    const take: Take = (result) => {
      stopWatching?.();
      presence?.leave();
      callers.delete(take);
      resolve(result);
    };
    const leave = (reason: unknown): void => {
      take(withoutAttempt(reason));
      if (!isBound || !isFirst) return;
      close();
      for (const other of [...callers]) other('again');
    };
    const presence = presenceOn(core.clock, () => leave(requestEnded()))?.claim();
    const stopWatching =
      signal &&
      onAbort(signal, () => {
        leave(signal.reason);
        if (callers.size > 0) return;
        close();
        controller?.abort(signal.reason);
      });
    options.stale?.attemptStarts?.(flight.order);
    callers.add(take);
    if (!isFirst) return;

    running.set(key, flight);
    const sharedOptions = controller ? { ...options, signal: controller.signal } : options;
    const shared = () => Promise.resolve(attempts(core, action, sharedOptions));
    const { key: answerKey, for: maxAge } = options.coalesce as Coalescing;
    (maxAge ? keptOr(shared, core, answers, answerKey, maxAge) : shared())
      .then((result) => {
        close();
        if (callers.size === 0) discard(result.outcome, options);
        if (wasAbortedBy(options, result)) for (const other of [...callers]) if (other !== take) other('again');
        handOut(result, [...callers], isBound);
      })
      // Copying an answer runs its getters and methods, which may throw.
      .catch((error) => {
        close();
        handOut(withoutAttempt(error), [...callers], isBound);
      });
  });
  // Each caller goes on from a promise of its own, and so in its own request and async context.
  return taken.then((result) => {
    if (result === 'again') return coalesce(attempts, core, action, options);
    return result === 'alone' ? attempts(core, action, options) : result;
  });
}

/**
 * Whether the action was ended by a signal of the caller that started the flight. That happens if the action uses the
 * caller's signal in place of the attempt's, as `getOrder(id, { signal })` does.
 */
function wasAbortedBy({ signal, coalesce }: Call, { outcome }: Result): boolean {
  if (!('error' in outcome)) return false;
  const inArguments = coalesce?.args?.flatMap((arg) => [arg, (arg as { signal?: unknown } | undefined)?.signal]) ?? [];
  return [signal, ...inArguments].some(
    (own) =>
      own instanceof AbortSignal &&
      own.aborted &&
      (outcome.error === own.reason ||
        isCausedBy(outcome.error, (link) => link === own.reason || matches(link.name, /Abort|Cancel/))),
  );
}

/** Gives the kept answer if there is one. Otherwise it makes the attempts, and keeps their answer. */
async function keptOr(
  attempts: () => Promise<Result>,
  { clock }: Core,
  answers: StaleAnswers,
  key: string,
  maxAge: number,
): Promise<Result> {
  // A body that is still arriving may yet break off, or prove too large. It is given only once it is whole.
  const arrival = answers.arrival('', key);
  if (arrival && arrival.dueIn > 0) await within(clock, arrival.dueIn, arrival.ended, () => {});
  const kept = answers.arrival('', key) ? undefined : answers.recall('', key, maxAge);
  if (kept && kept.age < maxAge) return { outcome: { value: kept.value }, judgement: undefined };

  const entry = answers.enter('', key, { maxAge });
  entry.attemptStarts();
  const result = await attempts();
  entry.settle(result);
  return result;
}

/**
 * A `Response` can be read only once, so each caller but the first gets a clone. They call alone if it cannot be cloned,
 * or `isBound` to the request that fetched it.
 */
function handOut(result: Result, callers: Take[], isBound: boolean): void {
  const { value } = result.outcome;
  const copies = [value as Response];
  for (const [index, take] of callers.entries()) {
    if (index === 0 || !isStreamed(value) || value.bodyUsed) {
      take(result);
    } else if (!isBound && canCopy(value)) {
      // The clones form a tree, since a chunk would be slow to pass down a chain of thousands.
      copies[index] = cloneResponse(copies[index >> 1] as Response);
      take({ ...result, outcome: { value: copies[index] } });
    } else {
      take('alone');
    }
  }
}
