import { createPacer, hear } from '../breaker/pacer.js';
import { countRampCall, isRampOver, LONGEST_SILENCE, type Ramp, startRamp } from '../breaker/ramp.js';
import type { Verdict } from '../breaker/verdict.js';
import { CircuitBusyError } from './errors.js';
import type { Wiring } from './wiring.js';

/** Who asks for a place: a `live` call, `waiting` work that goes behind those, or a `watcher` who takes none. */
export type Lane = 'live' | 'waiting' | 'watcher';

/** A call that the pacer counts. */
export interface Paced {
  readonly owner: Pacing;
  readonly lane: Lane;
}

/** Applies the pacer to a circuit's calls. It exists only while the ramp, waiting work or `'auto'` needs it. */
export class Pacing {
  readonly #wiring: Wiring;
  readonly #pacer = createPacer();
  #ramp: Ramp | undefined;
  #running = 0;
  #wantedAt = -Infinity;
  #busy: CircuitBusyError | undefined;

  constructor(wiring: Wiring) {
    this.#wiring = wiring;
  }

  get limit(): number {
    return Math.floor(this.#pacer.limit);
  }

  isRamping(now: number): boolean {
    if (this.#ramp && (isRampOver(this.#ramp, now) || !this.#wiring.settings.ramp)) this.#ramp = undefined;
    return this.#ramp !== undefined;
  }

  isNeeded(now: number): boolean {
    return this.#holdsLiveCalls(now) || now - this.#wantedAt < LONGEST_SILENCE;
  }

  startRamp(now: number): void {
    this.#ramp = startRamp(now);
  }

  refusal(lane: Lane, now: number): CircuitBusyError | undefined {
    if (lane !== 'live') this.#wantedAt = now;
    const isHeldBack = this.#running >= this.limit && (lane !== 'live' || this.#holdsLiveCalls(now));
    if (this.#ramp) countRampCall(this.#ramp, isHeldBack, now);
    if (!isHeldBack) return undefined;
    this.#pacer.isReached = true;
    this.#busy ??= new CircuitBusyError(this.#wiring.name, 'the service has as many calls as it can take for now');
    return this.#busy;
  }

  nextChance(): number {
    return Infinity;
  }

  enter(lane: Lane, _now: number): Paced {
    this.#running++;
    return { owner: this, lane };
  }

  leave(_call: Paced, verdict: Verdict, latency: number, _now: number): void {
    this.#running--;
    hear(this.#pacer, verdict, latency);
  }

  #holdsLiveCalls(now: number): boolean {
    return this.isRamping(now) || this.#wiring.settings.limit.concurrency === 'auto';
  }
}
