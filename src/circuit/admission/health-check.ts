import { discardResponse } from '../../http/discard.js';
import { summarize } from '../../http/failure-summary.js';
import { Attempt } from '../attempt/attempt.js';
import type { Core } from '../core.js';
import { HealthCheckError, isRefusal } from '../errors.js';
import type { HealthCheck } from '../options.js';
import { DEFAULT_TERM, Lease } from './lease.js';

/** Runs the health check as an attempt of its own, whose verdict goes to the breaker. It never rejects. */
export async function checkHealth(core: Core, now: number): Promise<void> {
  const { healthCheck, timeout } = core.settings;
  const check = new Attempt(core, core.breaker.takeLease(true, now), timeout || DEFAULT_TERM, now);
  const { outcome } = await check.run(healthCheck as HealthCheck);
  discardResponse(outcome.value);
}

/**
 * Runs the check once more, after real calls have closed the circuit without it. The service may only just have come
 * back, so the earlier failures do not show that the check is wrong. It never rejects.
 */
export async function reportWrongCheck(core: Core): Promise<void> {
  const { healthCheck, timeout } = core.settings;
  if (!healthCheck || core.isDisposed) return;
  const check = new Attempt(core, new Lease(true), timeout || DEFAULT_TERM, core.clock.now());
  // Neither the breaker nor a host is to count the verdict.
  check.isPartOfProbe = true;
  check.isExcused = true;
  const { outcome, judgement } = await check.run(healthCheck);
  discardResponse(outcome.value);
  const isWrong = judgement.verdict === 'failure' && !isRefusal(outcome.error) && core.breaker.state.kind === 'closed';
  if (isWrong && !core.isDisposed) core.events.emit('error', new HealthCheckError(core.name, summarize(outcome)));
}
