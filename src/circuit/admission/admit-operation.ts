// The gate that a request meets first while some operation is in trouble. `operations.ts` decides who may pass it.
import type { Core } from '../core.js';
import { type Decision, refuse } from './decide.js';
import type { Operations } from './operations.js';
import { type Request, signalForWait } from './request.js';
import { MOST_WAITERS } from './waiters.js';

/** A waiting call looks this often whether another call's probe has ended. */
const LOOK_EVERY = 1_000;

type Admit = (core: Core, request: Request) => Decision | Promise<Decision>;

/** Refuses the request or makes it wait, or else passes it on to `next`. */
export function admitOperation(core: Core, request: Request, next: Admit): Decision | Promise<Decision> {
  const { operations } = core;
  // A backlog's permit learns its operation later. And `next` throws for a caller that has given up.
  if (!operations?.mayRefuse || request.isBackground || request.isDeferrable || request.signal?.aborted)
    return next(core, request);
  const name = request.operation;
  const refusal = operations.refusal(name, false);
  if (!refusal) return operations.letThrough(name, next(core, request));
  const mayWait = request.wait && operations.sleeps.size < MOST_WAITERS;
  return mayWait ? waitForOperation(core, operations, request, next) : refuse(core, refusal);
}

async function waitForOperation(core: Core, operations: Operations, request: Request, next: Admit): Promise<Decision> {
  const { clock } = core;
  const { wait, operation, signal, timeout } = request;
  const until = clock.now() + (wait === true ? Infinity : (wait as number));
  for (;;) {
    const left = Math.max(until - clock.now(), 0);
    const refusal = operations.refusal(operation, false);
    if (!refusal || left === 0)
      return admitOperation(core, { operation, signal, timeout, wait: wait === true || left }, next);
    await operations.sleeps.sleep(clock, Math.min(refusal.retryAfter || LOOK_EVERY, left), signalForWait(request));
  }
}
