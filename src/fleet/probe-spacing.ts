// Spaces out the probes of a process that has lost its store, and so cannot take turns. If each of eight processes probed as
// a single one does, their probes alone would crash a service that restarts with one worker, and again at each restart.
import type { State } from '../breaker/state.js';
import { randomOf } from '../support/clock.js';
import type { Replica } from './link.js';

/** A large fleet must still find out soon that its service is back. */
const LONGEST_GAP = 5_000;

export class ProbeSpacing {
  readonly #replica: Replica;
  #probedAt = -Infinity;
  #nextProbeAt = -Infinity;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  /** Whether a call may be a probe now. A process that knows of no others probes as if it had no store. */
  mayProbe(size: number, now: number): boolean {
    if (size > 1 && (now < this.#nextProbeAt || this.#replica.isProbing())) return false;
    this.#probedAt = now;
    return true;
  }

  /**
   * The process has tripped, or its probe has ended. It leaves each other process the time of one turn, which is the cooldown
   * after a failure, and the probe's own time after a success. The gap is random, or all would probe together.
   */
  moved(next: State, size: number, now: number): void {
    const hasPassed = next.kind === 'half-open' && next.passed > 0;
    if (next.kind !== 'open' && !hasPassed) return;
    const turn = next.kind === 'open' ? next.probeAt - now : now - this.#probedAt;
    this.#nextProbeAt = now + Math.min(size * turn, LONGEST_GAP) * (0.5 + randomOf(this.#replica.clock));
  }
}
