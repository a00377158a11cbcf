// The attempts that a circuit makes by itself, to run its health check. `breaker/failing-check.ts` says what happens
// when that keeps failing.
import { discardResponse } from '../http/discard.js';
import { summarize } from '../http/failure-summary.js';
import { Attempt } from './attempt.js';
import type { Core, HealthChecks } from './core.js';
import { HealthCheckError, isRefusal } from './errors.js';
import { Place, type Request } from './gates/gate.js';
import { DEFAULT_TERM } from './gates/lease.js';
import type { HealthCheck } from './options.js';
import type { AttemptResult } from './result.js';

export const healthChecks: HealthChecks = {
  /** Runs the check, whose verdict goes to the breaker. It never rejects. */
  async check(core, now) {
    await run(core, core.gates.placeForCheck(requestOf(core), now));
  },

  /**
   * Runs the check once more, after real calls have closed the circuit without it. The service may only just have come
   * back, so the earlier failures do not show that the check is wrong. It never rejects.
   */
  async reportIfWrong(core) {
    const { breaker } = core.gates;
    if (!core.settings.healthCheck || core.isDisposed) return;
    // It passes no gate, and the check itself is what is in doubt. So nobody counts its verdict.
    const place = new Place(requestOf(core), 'part', 0, breaker.state.epoch, core.clock.now());
    place.presumedBlame = 'entry';
    const { outcome, judgement } = await run(core, place);
    const isWrong = judgement.verdict === 'failure' && !isRefusal(outcome.error) && breaker.state.kind === 'closed';
    if (isWrong && !core.isDisposed) core.events.emit('error', new HealthCheckError(core.name, summarize(outcome)));
  },
};

function requestOf({ settings }: Core): Request {
  return { isHealthCheck: true, timeout: settings.timeout || DEFAULT_TERM };
}

async function run(core: Core, place: Place): Promise<AttemptResult> {
  const result = await new Attempt(core, place).run(core.settings.healthCheck as HealthCheck);
  discardResponse(result.outcome.value);
  return result;
}
