import { isUnserved } from '../../breaker/verdict.js';
import { type Outcome, unwrap } from '../../http/outcome.js';
import { isLocalTrouble } from '../../http/unreached.js';
import { isTimeout } from '../../support/abort.js';
import type { Core } from '../core.js';
import { CallFailedError, isRefusal } from '../errors.js';
import { signalForWait } from '../gates/gate.js';
import type { Result } from '../result.js';
import { type Call, discard } from './step.js';

/**
 * Whether the call went without an answer for a reason that a stale answer or a fallback is meant for: the service
 * failed or throttled it, a circuit refused it, this machine lacked a resource, or the caller's time ran out.
 */
export function needsStandIn({ outcome: { error }, judgement }: Result): boolean {
  if (!judgement) return isRefusal(error) || isTimeout(error);
  return isUnserved(judgement) || (judgement.verdict === 'ignore' && (isRefusal(error) || isLocalTrouble(error)));
}

/** Gives the stale answer, or else the fallback, in place of `outcome`. With neither, it gives `outcome` itself. */
export function standIn(core: Core, outcome: Outcome, options: Call): unknown {
  const stale = options.stale?.recall?.();
  const give = stale ?? options.fallback;
  // A caller that has given up would not get the answer, unless it was only its time that ran out.
  const signal = give && signalForWait(options);
  const hasGivenUp =
    signal?.aborted && !isTimeout(signal.reason) && (options.waitSignal || outcome.error === signal.reason);
  if (!give || hasGivenUp) return unwrap(outcome);

  const error = 'error' in outcome ? outcome.error : new CallFailedError(core.name, outcome.value);
  core.events.emit('fallback', { source: stale ? 'stale' : 'fallback', error });
  // A fallback may read a failed `Response`, or hand it on. Behind a stale answer, nobody will.
  if (stale) discard(outcome, options);
  return give(error);
}
