import { discardResponse } from '../../http/discard.js';
import { Attempt } from '../attempt/attempt.js';
import type { Core } from '../core.js';
import type { HealthCheck } from '../options.js';
import { DEFAULT_TERM } from './lease.js';

/** Runs the health check as an attempt of its own, whose verdict goes to the breaker. It never rejects. */
export async function checkHealth(core: Core, now: number): Promise<void> {
  const { healthCheck, timeout } = core.settings;
  const check = new Attempt(core, core.breaker.takeLease(true), timeout || DEFAULT_TERM, now);
  const { outcome } = await check.run(healthCheck as HealthCheck);
  discardResponse(outcome.value);
}
