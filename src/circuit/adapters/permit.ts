import type { Judgement, Verdict } from '../../breaker/verdict.js';
import { admit } from '../admit.js';
import { Attempt, Context } from '../attempt.js';
import { type AdmissionOptions, checkCost, readAdmissionOptions } from '../call-options.js';
import { readJudgement } from '../classify.js';
import type { CallContext } from '../context.js';
import type { Core } from '../core.js';
import { Place } from '../gates/gate.js';

/** Permission to make one call, for work that is not one promise: a stream, or a callback. */
export interface Permit extends CallContext {
  /**
   * Ends the call and frees its place. Only the first verdict counts, and a timeout gives one by itself.
   * With a failure, pass the `error`, to be summarized as the `cause` of later refusals.
   */
  done(verdict: Verdict | Judgement, error?: unknown): void;
}

const NO_OPTIONS: AdmissionOptions = {};

class AcquiredPermit extends Context implements Permit {
  readonly done: Permit['done'];

  constructor(attempt: Attempt) {
    super(attempt);
    this.done = (verdict, error) => attempt.end({ error }, readJudgement(verdict, 'verdict'));
  }
}

export async function acquire(core: Core, given: unknown): Promise<Permit> {
  const options = given === undefined ? NO_OPTIONS : readAdmissionOptions(given, '');
  if (options.cost !== undefined) checkCost(options.cost, 'cost', core.settings);
  const admitted = admit(core, options);
  // A caller that aborts just after asking gets no permit. Without a signal, that turn of the microtask queue is saved.
  const decision = admitted instanceof Promise || options.signal ? await admitted : admitted;
  if (!(decision instanceof Place)) throw decision;
  return new AcquiredPermit(new Attempt(core, decision));
}
