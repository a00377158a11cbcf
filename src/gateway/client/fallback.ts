import type { StandIn } from '../../circuit/contract.js';
import { isSafe } from '../../http/methods.js';
import { CallFailedError } from '../../index.js';
import type { Answer } from '../service/answer.js';
import { type FixedAnswer, senderOf } from './fixed-answer.js';
import type { Reply } from './reply.js';

/** A route's fallback, serialized once, before any outage. */
export class FallbackReply implements Reply {
  readonly source = 'fallback';
  readonly sendTo: Reply['sendTo'];
  readonly #answersWrites: boolean;

  /** `methods` are those that the route names, if it does. */
  constructor(fallback: FixedAnswer, methods: readonly string[] | undefined) {
    const { status = 200 } = fallback;
    this.sendTo = senderOf(fallback, this.source);
    // A write that was lost must not look like a success, unless its route asks for that by naming its method.
    this.#answersWrites = methods !== undefined || status >= 400;
  }

  /** The `fallback` option for a request with this method, or nothing if the fallback may not answer it. */
  for(method: string): StandIn | undefined {
    return this.#answersWrites || isSafe(method) ? this.#standIn : undefined;
  }

  /** The circuit leaves a failed answer to the fallback, which has no use for its body. */
  readonly #standIn = (error: unknown): Reply => {
    if (error instanceof CallFailedError) (error.value as Answer).drain();
    return { source: this.source, error, sendTo: this.sendTo };
  };
}
