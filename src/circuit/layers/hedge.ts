// A hedge is a second attempt that starts while the first is still running. An example:
//
// 1. Of the last 200 calls of `GET /orders/*`, 95% took at most 20 ms. So a call counts as late after 25 ms.
// 2. A call is still running at 25 ms. The budget has a hedge to spare and the circuit has a free place, so one starts.
// 3. The hedge succeeds at 40 ms, and the caller gets its answer. The first attempt is cancelled, with no verdict.
// 4. Had the hedge failed, the caller would have gone on waiting for the first attempt.
import { Alarm } from '../../support/alarm.js';
import { LruMap } from '../../support/lru-map.js';
import { admit } from '../admit.js';
import { Attempt } from '../attempt.js';
import type { Action } from '../context.js';
import { type Core, perCircuit } from '../core.js';
import { isLive, Place, signalForWait } from '../gates/gate.js';
import { type Result, withoutAttempt } from '../result.js';
import { begin, type Call, discard, step } from './step.js';

/** So many calls pay for one hedge, which makes the budget 5%. */
const CALLS_PER_HEDGE = 20;

/** The budget saves up no more hedges than this, so that a service that slows down all at once gets no flood of them. */
const MOST_SAVED = 20;

/** A call is late at this many times the 95th percentile. At the percentile itself, usual calls would use up the budget. */
const MARGIN = 1.25;

/** The percentile is taken over this many of an operation's latest calls. */
const SAMPLES = 200;

/** It is worked out anew after this many calls. So an operation's first calls are not hedged. */
const RECOMPUTE_EVERY = 20;

/** Past this many operations, a new one replaces the one that was called longest ago. */
const MOST_OPERATIONS = 100;

/** The latest latencies of one operation. */
class Latencies {
  lateAfter = Infinity;
  readonly #ring = new Float64Array(SAMPLES);
  #count = 0;

  add(latency: number): void {
    this.#ring[this.#count++ % SAMPLES] = latency;
    if (this.#count % RECOMPUTE_EVERY !== 0) return;
    const sorted = this.#ring.slice(0, this.#count).sort();
    // Timers cannot tell shorter times apart.
    this.lateAfter = Math.max(MARGIN * (sorted[Math.ceil(0.95 * sorted.length) - 1] as number), 1);
  }
}

/** What the hedged calls of one circuit share. */
class Hedges {
  /** The calls that have not yet paid for a hedge. */
  credit = 0;
  readonly #operations = new LruMap<string | undefined, Latencies>(MOST_OPERATIONS);

  /** Counts a call towards the budget, and gives its operation's latencies. */
  countCall(operation: string | undefined): Latencies {
    this.credit = Math.min(this.credit + 1, MOST_SAVED * CALLS_PER_HEDGE);
    return this.#operations.use(operation, () => new Latencies());
  }
}

const hedgesOf = /* @__PURE__ */ perCircuit(() => new Hedges());

/** A call that may not be retried may not arrive twice. One that can wait for its turn is in no hurry. */
export function mayHedge({ settings }: Core, options: Call): boolean {
  return settings.hedge && options.hedge !== false && options.retry !== false && isLive(options);
}

/** Makes an attempt, and a second one if that is late. Gives the first success, or else the last result. */
export function hedge(core: Core, action: Action<unknown>, options: Call): Result | Promise<Result> {
  try {
    const decision = admit(core, options);
    return decision instanceof Place && decision.role === 'call'
      ? race(core, action, options, begin(core, decision, options))
      : step(core, action, options, undefined, decision);
  } catch (error) {
    return withoutAttempt(error);
  }
}

function race(core: Core, action: Action<unknown>, options: Call, first: Attempt): Promise<Result> {
  const { clock } = core;
  const hedges = hedgesOf(core);
  const latencies = hedges.countCall(options.operation);
  const { lateAfter } = latencies;
  const startedAt = clock.now();
  const running = new Set<Attempt>();
  let started = 0;

  return new Promise((resolve) => {
    const enter = async (attempt: Attempt): Promise<void> => {
      started++;
      running.add(attempt);
      const result = await attempt.run(action);
      alarm.clear();
      const isSuccess = result.judgement.verdict === 'success';
      // The other attempt has won already, or may yet do better.
      if (!running.delete(attempt) || (!isSuccess && running.size > 0)) return discard(result.outcome, options);
      if (isSuccess) latencies.add(clock.now() - startedAt);
      for (const loser of running) loser.cancel((outcome) => discard(outcome, options));
      running.clear();
      // A retry counts on from both attempts.
      resolve({ ...result, number: started });
    };
    const alarm = new Alarm(clock, (now) => {
      if (first.place.isOver || hedges.credit < CALLS_PER_HEDGE || !hasRoomToSpare(core, options, now)) return;
      const second = admit(core, options);
      if (!(second instanceof Place)) return;
      hedges.credit -= CALLS_PER_HEDGE;
      void enter(new Attempt(core, second, 2));
      core.events.emit('hedge', { delay: lateAfter });
    });
    alarm.set(startedAt + lateAfter, startedAt);
    void enter(first);
  });
}

/** Whether a hedge would be admitted at once, and would add to no trouble. So a hedge never waits, and is never refused. */
function hasRoomToSpare(core: Core, options: Call, now: number): boolean {
  const { gates } = core;
  if (core.isDisposed || core.waiting?.isAnyInLine || signalForWait(options)?.aborted) return false;
  if (!gates.breaker.isClosedWithoutHold || gates.operations?.isRefused(options)) return false;
  return !gates.refusal(options, 'call', now) && !gates.pacer.model.isRampingOrThrottled;
}
