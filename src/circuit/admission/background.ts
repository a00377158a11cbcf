import { backoffDelay } from '../../breaker/backoff.js';
import { grantedWait } from '../../breaker/verdict.js';
import { randomOf } from '../../support/clock.js';
import { Sleeps } from '../../support/sleeps.js';
import type { Attempt } from '../attempt/attempt.js';
import type { AttemptResult } from '../attempt/result.js';
import type { Core } from '../core.js';
import { admit } from './admit.js';
import type { Request } from './request.js';

/**
 * A caller that works in the background, as a backlog's replay does. It waits behind live calls for as long as it takes.
 *
 * Its probes need two rules of their own, since it is first in line whenever a cooldown ends, and its work may be bad.
 * Once a live call has been refused in this outage, its failed probes are excused: they do not reopen the circuit, so that a live
 * call gets to probe. And after a probe that failed without reopening the circuit, it waits out a cooldown by itself.
 */
export class BackgroundCaller {
  readonly #core: Core;
  readonly #signal: AbortSignal;
  readonly #request: Request;
  readonly #sleeps = new Sleeps({ keepsAlive: false });
  #failedProbes = 0;
  #cooldownEnd = -Infinity;
  /** The circuit's count of refusals when it last closed. */
  #refusedAtClosing = 0;

  /** It counts as one of the circuit's users until `signal` aborts, so that a group does not evict the circuit. */
  constructor(core: Core, signal: AbortSignal, needsHealthCheck: boolean) {
    this.#core = core;
    this.#signal = signal;
    this.#request = { wait: true, signal, isBackground: true, needsHealthCheck };
    const stopListening = core.events.on('state', ({ to }) => to === 'closed' && this.#circuitClosed());
    core.backgroundCallers++;
    signal.addEventListener('abort', () => {
      core.backgroundCallers--;
      stopListening();
    });
  }

  /** Gives an attempt whose timeout is paused. It throws or rejects once the signal aborts or the circuit is disposed. */
  admit(): Attempt | Promise<Attempt> {
    const core = this.#core;
    const cooldown = this.#cooldownLeft();
    if (cooldown > 0) return this.#sleeps.sleep(core.clock, cooldown, this.#signal).then(() => this.admit());
    // A background request is never refused.
    const attempt = admit(core, this.#request) as Attempt | Promise<Attempt>;
    return attempt instanceof Promise ? attempt.then((later) => this.#take(later)) : this.#take(attempt);
  }

  /** Whether the failure of an attempt should be put down to its work. `isSuspect` says that the work has failed before. */
  excuses({ isProbe }: Attempt, isSuspect: boolean): boolean {
    return isSuspect || (isProbe && this.#core.totals.refused > this.#refusedAtClosing);
  }

  #take(attempt: Attempt): Attempt | Promise<Attempt> {
    // The probe that freed this place may have started a cooldown.
    if (this.#cooldownLeft() > 0) {
      attempt.withdraw();
      return this.admit();
    }
    attempt.awaitWork();
    if (attempt.isProbe) attempt.onResult((result) => this.#probed(result));
    return attempt;
  }

  #probed({ judgement, isExcused }: AttemptResult): void {
    if (judgement.verdict === 'success') {
      this.#failedProbes = 0;
      return;
    }
    const { clock, settings } = this.#core;
    const cooldown = backoffDelay(settings.cooldown, this.#failedProbes++, randomOf(clock));
    // The pacer holds back after a throttled probe, and the breaker after a failure that is not excused.
    const isUnheeded = judgement.verdict === 'ignore' || (judgement.verdict === 'failure' && isExcused);
    if (isUnheeded) this.#cooldownEnd = clock.now() + Math.max(cooldown, grantedWait(judgement));
  }

  #cooldownLeft(): number {
    const { breaker, clock } = this.#core;
    return breaker.visible === 'closed' ? 0 : this.#cooldownEnd - clock.now();
  }

  #circuitClosed(): void {
    this.#failedProbes = 0;
    this.#cooldownEnd = -Infinity;
    this.#refusedAtClosing = this.#core.totals.refused;
    this.#sleeps.wakeAll();
  }
}
