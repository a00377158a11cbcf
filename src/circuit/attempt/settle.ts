// What the end of an attempt does to its circuit.
import { isSlow } from '../../breaker/trip.js';
import { isUnserved, JUDGED } from '../../breaker/verdict.js';
import { summarize } from '../../http/failure-summary.js';
import { isAnyTimeout } from '../../support/abort.js';
import { longestStall } from '../../support/stalls.js';
import type { Core } from '../core.js';
import { ProcessStalledError } from '../errors.js';
import type { Attempt } from './attempt.js';
import { releaseHeldBack } from './open-body.js';
import type { AttemptResult } from './result.js';

/** Frees the attempt's place, and gives its verdict to the pacer, the breaker and the listeners, in that order. */
export function settle(core: Core, attempt: Attempt & AttemptResult): void {
  if (attempt.isPartOfProbe) return;
  const { breaker, events } = core;
  const { epoch, lease, paced, judgement } = attempt;
  const now = judgement.verdict === 'success' ? core.callTime() : core.clock.now();
  const duration = attempt.duration(now);
  const isCall = !lease?.isHealthCheck;

  if (isCall) {
    core.limit.leave();
    core.totals[judgement.verdict]++;
  }
  if (isUnserved(judgement) && epoch === breaker.state.epoch) breaker.lastFailure = summarize(attempt.outcome);
  const isFailure = judgement.verdict === 'failure' && !judgement.trip;
  const counted =
    isFailure && (attempt.isExcused || timedOutInStall(core, attempt, duration, now)) ? JUDGED.ignore : judgement;
  const ownDuration = withoutStalls(core, duration, now);
  // `open-body.ts` says why the breaker hears of some successes later.
  const isBad = counted.verdict === 'failure' || counted.trip || isSlow(core.settings.trip, ownDuration);
  const isHeldBack = attempt.body && counted.verdict === 'success' && !isBad && !lease;
  if (counted.verdict === 'success') attempt.body?.begin(isHeldBack === true);
  if (isBad) releaseHeldBack(core, now);
  paced?.pacer.ended(paced, counted.verdict, duration, now);
  if (!isHeldBack) breaker.record(epoch, lease, counted, ownDuration, now);
  afterLeaving(core);
  if (isCall && events.isHeard('call'))
    events.emit('call', { verdict: judgement.verdict, duration, probe: attempt.isProbe });
}

/** Gives back all that an attempt was admitted with, as if it had not been admitted. */
export function refund(core: Core, { isPartOfProbe, admittedAt, lease, paced }: Attempt): void {
  if (isPartOfProbe) return;
  core.limit.leave();
  core.limit.refund(admittedAt);
  if (lease) core.breaker.freeLease(lease);
  paced?.pacer.ended(paced, 'ignore', 0, core.clock.now());
  afterLeaving(core);
}

function afterLeaving(core: Core): void {
  core.waiters?.serve();
  if (core.isDisposed) core.stopIdleTimers();
}

/** A call counts as slow only by the time in which this process was running, and so could hear its answer. */
function withoutStalls({ clock, settings }: Core, duration: number, now: number): number {
  const { slow } = settings.trip;
  return slow && duration > slow.slowerThan ? duration - longestStall(clock, now - duration) : duration;
}

/** Whether a call ended by a timeout, ours or its client's, after one stall of this process had taken half its time. */
function timedOutInStall(core: Core, { outcome }: AttemptResult, duration: number, now: number): boolean {
  const startedAt = now - duration;
  const stall = longestStall(core.clock, startedAt);
  if (stall === 0 || stall < duration / 2 || !isAnyTimeout(summarize(outcome))) return false;
  // One report speaks for all the calls that were under way.
  if (startedAt > (core.reportedStallAt ?? -Infinity)) {
    core.reportedStallAt = now;
    core.events.emit('error', new ProcessStalledError(core.name, stall));
  }
  return true;
}
