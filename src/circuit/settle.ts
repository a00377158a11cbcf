// The end of an attempt, and of its body: the facts are gathered, `verdict.ts` assesses them, and the gates are told.
import { type FailureSummary, isUnserved, JUDGED, type Judgement } from '../breaker/verdict.js';
import { summarize } from '../http/failure-summary.js';
import type { Outcome } from '../http/outcome.js';
import { isAnyTimeout } from '../support/abort.js';
import { longestStall } from '../support/stalls.js';
import { classify, isOurTrouble } from './classify.js';
import type { Core } from './core.js';
import { ProcessStalledError } from './errors.js';
import type { CircuitEvents } from './events.js';
import type { Place } from './gates/gate.js';
import type { Route } from './host-link.js';
import type { AttemptResult } from './result.js';
import { type Assessment, assess, blameOf, type Facts, HEARS } from './verdict.js';

/** An attempt, as far as its end is concerned. */
export interface Settling {
  readonly place: Place;
  readonly route: Route | undefined;
  readonly number: number;
  readonly isSent: boolean | undefined;
  /** Whether more of the answer was to come when the action ended. */
  readonly hasBody: boolean;
  duration(now: number): number;
}

export function settle(core: Core, attempt: Settling, outcome: Outcome, judgement: Judgement): AttemptResult {
  const { place, route, number, isSent } = attempt;
  const { gates } = core;
  const now = core.clock.now();
  const facts = factsOf(core, attempt, outcome, judgement, now);
  // The hosts hear first, since only they can tell whether one of them fails alone.
  const assessment = assess(facts, route?.ended(outcome, judgement, HEARS[blameOf(facts)].hosts, now));
  const { verdict, blame } = assessment;
  const { request, role, epoch } = place;
  const isProbe = role === 'probe';
  const result = { outcome, judgement: assessment, request, number, isProbe, isSent, epoch };
  if (place.listeners) for (const listener of place.listeners) listener(result);
  if (role === 'part') return result;

  const isCall = role !== 'check';
  if (isCall) core.totals[verdict]++;
  place.hasOpenBody = attempt.hasBody && verdict === 'success' && blame === 'service';
  if (verdict === 'ignore') gates.operations?.passIfSelfRefused(place, outcome.error, now);
  gates.ended(place, assessment, now);
  core.wake();
  if (isCall && core.events.isHeard('call')) core.events.emit('call', callEvent(place, assessment));
  return result;
}

/** The body of a successful attempt has ended. If it `broke` with a failure, that replaces the success. */
export function settleBody(core: Core, attempt: Settling, broke: Outcome | undefined): void {
  const { place, route } = attempt;
  const now = core.clock.now();
  const judged = broke && classify(core, broke);
  const judgement = judged?.verdict === 'failure' ? judged : JUDGED.success;
  // The pacer hears of no break, so nobody would act on one that was blamed on the load.
  const facts = { ...factsOf(core, attempt, broke ?? { value: undefined }, judgement, now), isOverload: false };
  const assessment = assess(facts, route?.bodyEnded(judgement, HEARS[blameOf(facts)].hosts, now));
  const isBroken = assessment.verdict === 'failure';
  if (isBroken) {
    core.totals.success--;
    core.totals.failure++;
  }
  core.gates.bodyEnded(place, assessment, now);
  if (isBroken) core.events.emit('call', { ...callEvent(place, assessment), broken: true });
  core.wake();
}

/** Gives back a place whose attempt never started, as if it had not been admitted. */
export function withdraw(core: Core, place: Place): void {
  core.gates.withdraw(place, core.clock.now());
  core.wake();
}

function callEvent({ role }: Place, { verdict, latency, failure }: Assessment): CircuitEvents['call'] {
  const event = { verdict, duration: latency, probe: role === 'probe' };
  return verdict === 'failure' && failure && isAnyTimeout(failure) ? { ...event, timedOut: true } : event;
}

function factsOf(core: Core, attempt: Settling, outcome: Outcome, judgement: Judgement, now: number): Facts {
  const { place } = attempt;
  const facts = { judgement, latency: attempt.duration(now), presumedBlame: place.presumedBlame };
  return judgement.verdict === 'success' ? facts : { ...facts, ...troubleOf(core, place, outcome, facts, now) };
}

/** The facts that only an attempt without success has. */
function troubleOf(core: Core, place: Place, outcome: Outcome, facts: Facts, now: number): Partial<Facts> {
  const { judgement, latency } = facts;
  if (!isUnserved(judgement)) return { isOurTrouble: isOurTrouble(outcome) };
  const { operations, pacer } = core.gates;
  const isFailedCheck = place.request.isHealthCheck && outcome.value === false;
  const failure = isFailedCheck ? { code: 'HEALTH_CHECK_FAILED' } : summarize(outcome);
  return {
    failure,
    isOurTrouble: timedOutInStall(core, failure, latency, now),
    isOverload: pacer.isOverload(place, judgement, failure, now),
    isOperationFailing: operations?.isFailing(place, now),
  };
}

/** Whether a call ended by a timeout, ours or its client's, after one stall of this process had taken half its time. */
function timedOutInStall(core: Core, failure: FailureSummary, latency: number, now: number): boolean {
  const startedAt = now - latency;
  const stall = longestStall(core.clock, startedAt);
  if (stall === 0 || stall < latency / 2 || !isAnyTimeout(failure)) return false;
  // One report speaks for all the calls that were under way.
  if (startedAt > core.reportedStallAt) {
    core.reportedStallAt = now;
    core.events.emit('error', new ProcessStalledError(core.name, stall));
  }
  return true;
}
