// What the end of an attempt does to its circuit.
import { isSlow } from '../../breaker/trip.js';
import { type FailureSummary, grantedWait, isUnserved, JUDGED, type Judgement } from '../../breaker/verdict.js';
import { summarize } from '../../http/failure-summary.js';
import type { Ending } from '../../pacer/paced-call.js';
import { isAnyTimeout } from '../../support/abort.js';
import { longestStall } from '../../support/stalls.js';
import { recordOperation } from '../admission/operations.js';
import type { Core } from '../core.js';
import { ProcessStalledError } from '../errors.js';
import type { Attempt } from './attempt.js';
import { releaseHeldBack } from './open-body.js';
import type { AttemptResult } from './result.js';

const WITHDRAWN: Ending = { verdict: 'ignore', latency: 0, isUnavailable: false, isExcused: false, retryAfter: 0 };

/** Frees the attempt's place, and gives its verdict to the pacer, the breaker and the listeners, in that order. */
export function settle(core: Core, attempt: Attempt & AttemptResult): void {
  if (attempt.judgement.verdict === 'failure') core.operations?.excuse(attempt);
  const fault = attempt.route?.settle(attempt, core.clock.now());
  const isHostsFault = fault === 'host';
  if (attempt.isPartOfProbe) return;
  const { events } = core;
  const { lease, ticket, judgement } = attempt;
  const isServed = judgement.verdict === 'success' && !isHostsFault;
  const isPlainSuccess = isServed && typeof ticket === 'number';
  const now = isPlainSuccess || (isServed && attempt.isRough) ? core.endTime() : core.clock.now();
  const duration = attempt.duration(now);
  const isCall = !lease?.isHealthCheck;

  if (isCall) {
    core.limit.leave();
    core.totals[judgement.verdict]++;
  }
  if (isPlainSuccess) core.pacer.served(now);
  let counted = judgement;
  if (isHostsFault) counted = passOver(core, attempt, now);
  else if (!isPlainSuccess) counted = weigh(core, attempt, duration, now);
  // An operation that fails on every host is blamed on each of them in turn.
  recordOperation(core, attempt, isHostsFault ? judgement : counted, now);
  record(core, attempt, fault === 'main' ? JUDGED.ignore : counted, withoutStalls(core, duration, now), now);
  afterLeaving(core);
  if (isCall && events.isHeard('call')) {
    const event = { verdict: judgement.verdict, duration, probe: attempt.isProbe };
    const isTimeout = judgement.verdict === 'failure' && isAnyTimeout(summarize(attempt.outcome));
    events.emit('call', isTimeout ? { ...event, timedOut: true } : event);
  }
}

/** Gives back all that an attempt was admitted with, as if it had not been admitted. */
export function refund(core: Core, attempt: Attempt): void {
  if (attempt.isPartOfProbe) return;
  core.limit.refund(attempt.admittedAt);
  release(core, attempt);
}

/** Frees the place of an attempt that gets no verdict. */
export function release(core: Core, { lease, ticket }: Attempt): void {
  core.limit.leave();
  if (lease) core.breaker.freeLease(lease);
  if (ticket) core.pacer.ended(ticket, WITHDRAWN, core.clock.now());
  afterLeaving(core);
}

/** One host's fault says nothing of the service, so neither the pacer nor the breaker counts it. */
function passOver(core: Core, { ticket }: Attempt, now: number): Judgement {
  if (ticket) core.pacer.ended(ticket, WITHDRAWN, now);
  return JUDGED.ignore;
}

/** Tells the pacer how the attempt ended, and gives the judgement that the breaker should count. */
function weigh(core: Core, attempt: Attempt & AttemptResult, latency: number, now: number): Judgement {
  const { judgement, ticket } = attempt;
  const { verdict, trip } = judgement;
  const summary = isUnserved(judgement) ? summaryOf(attempt) : undefined;
  if (summary && attempt.epoch === core.breaker.state.epoch) core.breaker.lastFailure = { summary, at: now };

  const mayBeExcused = verdict === 'failure' && !trip;
  const isExcused = mayBeExcused && (attempt.isExcused || timedOutInStall(core, attempt, latency, now));
  const isUnavailable = mayBeExcused && summary?.status === 503;
  const ending = { verdict, latency, isUnavailable, isExcused, retryAfter: grantedWait(judgement) };
  // A service that only wants fewer calls is not down. The pacer keeps to its `Retry-After`, so the breaker need not.
  if (ticket && core.pacer.ended(ticket, ending, now) && !trip) return JUDGED.throttled;
  return isExcused ? JUDGED.ignore : judgement;
}

function summaryOf({ lease, outcome }: Attempt & AttemptResult): FailureSummary {
  return lease?.isHealthCheck && outcome.value === false ? { code: 'HEALTH_CHECK_FAILED' } : summarize(outcome);
}

/** Gives the breaker the judgement, but for the success of a body that is still open. `open-body.ts` says why. */
function record(core: Core, { body, epoch, lease }: Attempt, counted: Judgement, duration: number, now: number): void {
  const isBad = counted.verdict === 'failure' || counted.trip || isSlow(core.settings.trip, duration);
  const isHeldBack = body !== undefined && counted.verdict === 'success' && !isBad && !lease;
  if (counted.verdict === 'success') body?.begin(isHeldBack);
  if (isBad) releaseHeldBack(core, now);
  if (!isHeldBack) core.breaker.record(epoch, lease, counted, duration, now);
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
