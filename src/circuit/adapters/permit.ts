import type { Judgement, Verdict } from '../../breaker/verdict.js';
import type { Attempt } from '../attempt/attempt.js';
import { readJudgement } from '../attempt/classify.js';
import { type CallContext, Context } from '../attempt/context.js';

/** Leave to make one call, for work that is not one promise: a stream, or a callback. */
export interface Permit extends CallContext {
  /**
   * Ends the call and frees its place. Only the first verdict counts, and a timeout gives one by itself.
   * With a failure, pass the `error`, to be summarized as the `cause` of later refusals.
   */
  done(verdict: Verdict | Judgement, error?: unknown): void;
}

export class AttemptPermit extends Context implements Permit {
  readonly done: Permit['done'];

  constructor(attempt: Attempt) {
    super(attempt);
    this.done = (verdict, error) => attempt.end({ error }, readJudgement(verdict, 'verdict'));
  }
}
