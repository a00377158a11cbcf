import { backoffDelay } from '../breaker/backoff.js';
import { grantedWait } from '../breaker/verdict.js';
import { randomOf } from '../support/clock.js';
import { Sleeps } from '../support/sleeps.js';
import { admit } from './admit.js';
import type { Core } from './core.js';
import type { Place, Request } from './gates/gate.js';
import type { AttemptResult } from './result.js';
import { withdraw } from './settle.js';

/**
 * A caller that works in the background, as a backlog's replay does. It waits behind live calls for as long as it takes.
 *
 * Its probes need two rules of their own, since it is first in line whenever a cooldown ends, and its work may be bad.
 * Once a live call has been refused in this outage, its failed probes are blamed on their entry. They do not reopen the
 * circuit, so a live call gets to probe. And after a probe that failed without reopening it, it waits out a cooldown by itself.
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

  /** It throws or rejects once the signal aborts or the circuit is disposed. */
  admit(): Place | Promise<Place> {
    const core = this.#core;
    const cooldown = this.#cooldownLeft();
    if (cooldown > 0) return this.#sleeps.sleep(core.clock, cooldown, this.#signal).then(() => this.admit());
    // A background request is never refused.
    const place = admit(core, this.#request) as Place | Promise<Place>;
    return place instanceof Promise ? place.then((later) => this.#take(later)) : this.#take(place);
  }

  /** The work for a place is at hand. */
  workStarts(place: Place, now: number): void {
    const { gates, totals } = this.#core;
    if (place.role === 'probe' && totals.refused > this.#refusedAtClosing) place.presumedBlame = 'entry';
    gates.pacer.workStarted(place, now);
  }

  #take(place: Place): Place | Promise<Place> {
    // The probe that freed this place may have started a cooldown.
    if (this.#cooldownLeft() > 0) {
      withdraw(this.#core, place);
      return this.admit();
    }
    if (place.role !== 'probe') return place;
    place.onResult((result) => this.#probed(result));
    return place;
  }

  #probed({ judgement }: AttemptResult): void {
    if (judgement.verdict === 'success') {
      this.#failedProbes = 0;
      return;
    }
    const { clock, settings } = this.#core;
    const cooldown = backoffDelay(settings.cooldown, this.#failedProbes++, randomOf(clock));
    // The pacer holds back after a throttled probe, and the breaker after a failure of the service.
    const isUnheeded = judgement.verdict === 'ignore' || judgement.blame === 'entry' || judgement.blame === 'operation';
    if (isUnheeded) this.#cooldownEnd = clock.now() + Math.max(cooldown, grantedWait(judgement));
  }

  #cooldownLeft(): number {
    const { gates, clock } = this.#core;
    return gates.breaker.visible === 'closed' ? 0 : this.#cooldownEnd - clock.now();
  }

  #circuitClosed(): void {
    this.#failedProbes = 0;
    this.#cooldownEnd = -Infinity;
    this.#refusedAtClosing = this.#core.totals.refused;
    this.#sleeps.wakeAll();
  }
}
