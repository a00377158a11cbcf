// An entry is removed only when the service is known to have taken it. A `deliver` can return without knowing that:
// it may hand back work that has not begun, or make a request and return nothing.

import { markAsMistake } from '../http/mistake.js';
import { isGenerator, isObservable, type Observable } from '../http/unrun.js';
import { HttpWrites } from './http-writes.js';
import type { Deliver, DeliveryContext } from './options.js';

/** Wraps a user's `deliver`, so that its outcome says what the service did. */
export function toCompletion(backlog: string, deliver: Deliver): Deliver {
  const warned = new Set<string>();
  const warnOnce = (problem: string): void => {
    if (!warned.has(problem)) console.warn(`recloser: Backlog ${JSON.stringify(backlog)}: ${problem}`);
    warned.add(problem);
  };

  return async (payload, context) => {
    const writes = new HttpWrites();
    let value: unknown;
    try {
      value = await writes.watch(async () => {
        const returned = await deliver(payload, context);
        return isObservable(returned) ? lastValueOf(returned, context) : returned;
      });
    } finally {
      writes.stop();
    }

    if (isGenerator(value) || typeof value === 'function') {
      const kind = isGenerator(value) ? 'a generator' : 'a function';
      const mistake = new TypeError(`deliver returned ${kind}, which has not run; run it, and return its result`);
      markAsMistake(mistake);
      warnOnce(mistake.message);
      throw mistake;
    }
    if (value !== undefined) return value;

    const outcome = await writes.untaken();
    if (!outcome) return undefined;
    warnOnce(
      "deliver returned nothing, and no write of it was taken. Its last answer decides; return the client's answer",
    );
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  };
}

function lastValueOf(observable: Observable, { signal }: DeliveryContext): Promise<unknown> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let last: unknown;
    const subscription = observable.subscribe({
      next: (value) => {
        last = value;
      },
      error: reject,
      complete: () => resolve(last),
    });
    signal.addEventListener('abort', () => {
      subscription.unsubscribe();
      reject(signal.reason);
    });
  });
}
