// The rest of an answer that has begun: an HTTP body, or a stream's items after the first.
//
// The attempt is judged when its answer begins, and probes and the pacer go by that. But the trip rules must not hear of
// the success yet. A service that breaks off every body would give them success, failure, success, failure, and never
// a streak. So the success is held back until the body ends, and a break is counted in its place.
//
// Nor may the rules hear only of failures while healthy streams are open, as when 10 of 500 long streams break before
// any has ended. So a failure first releases successes that are held back. A failure at the start of an answer releases
// them all, and a break releases a few of the bodies that have outlasted it. If one of those breaks later, that counts
// as a further call.

import { JUDGED } from '../../breaker/verdict.js';
import { summarize } from '../../http/failure-summary.js';
import type { Outcome } from '../../http/outcome.js';
import { isAnyTimeout } from '../../support/abort.js';
import { Alarm } from '../../support/alarm.js';
import { type Presence, presenceOn } from '../../support/presence.js';
import type { Core } from '../core.js';
import type { Attempt } from './attempt.js';
import { classify } from './classify.js';

/** A body whose reader takes nothing for this many milliseconds counts as abandoned. */
const LONGEST_READER_WAIT = 10_000;

/** It is more than one, so that a few breaks among healthy streams stay well under half of the counted calls. */
const RELEASED_BY_A_BREAK = 3;

/** Past this many, the oldest success is released. */
const MOST_HELD_BACK = 10_000;

/** A success that the trip rules have not heard of. */
export interface HeldBack {
  readonly epoch: number;
}

/** Gives the breaker the `most` oldest successes that are held back, but none from `end` on. */
export function releaseHeldBack({ heldBack, breaker }: Core, now: number, most = Infinity, end?: HeldBack): void {
  let left = most;
  for (const success of heldBack ?? []) {
    if (success === end || left === 0) return;
    heldBack?.delete(success);
    if (success.epoch === breaker.state.epoch) left--;
    breaker.record(success.epoch, undefined, JUDGED.success, 0, now);
  }
}

/** Whoever opens one must `end` it. It does nothing unless its attempt is judged a success. */
export class OpenBody {
  /** For how many milliseconds the body has waited for its reader, not counting a wait that is still going on. */
  readerDelay = 0;
  readonly #core: Core;
  readonly #attempt: Attempt;
  readonly #abandonment: Alarm;
  #isOpen = false;
  #hasPlace = false;
  #heldBack: HeldBack | undefined;
  #pausedAt: number | undefined;
  #presence: Presence | undefined;

  constructor(core: Core, attempt: Attempt) {
    this.#core = core;
    this.#attempt = attempt;
    this.#abandonment = new Alarm(core.clock, (now) => this.#endIfAbandoned(now));
    this.#abandonment.keepAlive(false);
  }

  /** The attempt has succeeded. With `holdsBack`, the caller leaves it to the body to tell the breaker. */
  begin(holdsBack: boolean): void {
    const core = this.#core;
    this.#isOpen = true;
    this.#presence = presenceOn(core.clock, () => this.end())?.claim();
    this.#hasPlace = core.limit.coversBodies;
    if (this.#hasPlace) core.limit.bodies++;
    if (!holdsBack) return;
    this.#heldBack = { epoch: this.#attempt.epoch };
    core.heldBack ??= new Set();
    if (core.heldBack.add(this.#heldBack).size > MOST_HELD_BACK)
      releaseHeldBack(core, core.clock.now(), 1, this.#heldBack);
  }

  /** The body is waiting for its reader. */
  pause(): void {
    const now = this.#core.clock.now();
    this.#pausedAt ??= now;
    this.#abandonment.set(this.#pausedAt + LONGEST_READER_WAIT, now);
  }

  /** The reader wants more. The alarm stays set, so that a stream does not need a timer for each item. */
  resume(): void {
    if (this.#pausedAt !== undefined) this.readerDelay += this.#core.clock.now() - this.#pausedAt;
    this.#pausedAt = undefined;
  }

  /** Aborts the attempt's signal, so that the work behind the body stops. */
  cancel(reason: unknown): void {
    this.#attempt.abortSignal(reason);
  }

  /** The body is whole or abandoned, or else it `broke` with an error. Only the first call counts. */
  end(broke?: Outcome): void {
    const core = this.#core;
    const attempt = this.#attempt;
    this.resume();
    this.#abandonment.clear();
    // A body can end in the moment between the action's end and its verdict.
    if (!attempt.judgement) attempt.onResult(() => void Promise.resolve().then(() => this.end(broke)));
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#presence?.leave();
    if (this.#hasPlace) core.limit.bodies--;

    const { breaker, totals } = core;
    const { epoch, lease, isProbe } = attempt;
    const now = core.clock.now();
    // An abort is the caller's doing, and so is the closing of connections after disposal.
    const isBroken = broke && !core.isDisposed && (broke.error as Error | undefined)?.name !== 'AbortError';
    const judgement = isBroken ? classify(core, broke) : JUDGED.success;
    const isFailure = isBroken && judgement.verdict === 'failure';
    const isHostsFault = attempt.route?.settleBody(judgement, now);
    const success = this.#heldBack as HeldBack;
    if (isFailure && core.heldBack?.has(success)) releaseHeldBack(core, now, RELEASED_BY_A_BREAK, success);
    const wasHeldBack = core.heldBack?.delete(success);
    if (isFailure) {
      totals.success--;
      totals.failure++;
      if (epoch === breaker.state.epoch) breaker.lastFailure = { summary: summarize(broke), at: now };
      if (!attempt.isExcused && !isHostsFault) breaker.record(epoch, lease, judgement, 0, now);
      const event = { verdict: 'failure', duration: attempt.duration(now), probe: isProbe, broken: true } as const;
      core.events.emit('call', isAnyTimeout(summarize(broke)) ? { ...event, timedOut: true } : event);
    } else if (wasHeldBack) {
      breaker.record(epoch, undefined, JUDGED.success, 0, now);
    }
    core.waiters?.serve();
  }

  #endIfAbandoned(now: number): void {
    const due = (this.#pausedAt ?? Infinity) + LONGEST_READER_WAIT;
    if (now >= due) this.end();
    else this.#abandonment.set(due, now);
  }
}
