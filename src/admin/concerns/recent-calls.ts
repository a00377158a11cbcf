import { CircuitContract, settingsOf } from '../../circuit/contract.js';
import type { Circuit, Verdict } from '../../index.js';
import type { Clock } from '../../support/clock.js';

/** The shares cover about so many milliseconds, or about so many calls if those take longer. */
const MEMORY = { time: 5_000, calls: 30 };

/** A share is high from `from`, given so many such calls, until it falls below `until`. The distance prevents flicker. */
const HIGH = { from: 0.2, calls: 4, until: 0.1 };

/** A share says nothing of the present once there has been no call for so many milliseconds. */
const STALE_AFTER = 300_000;

/** A refusal in the ramp is `ramped`. It is counted apart, since it is expected, and says nothing once the ramp has ended. */
type Ending = Exclude<Verdict, 'ignore'> | 'refused' | 'ramped';

/** What a circuit's callers have lately been getting, in a few numbers. Older calls count for less and less. */
export class RecentCalls {
  /** The failures since the last success. Unlike the breaker's count, it includes those that are blamed on an entry. */
  streak = 0;
  readonly #clock: Clock;
  readonly #weights: Record<Ending, number> = { success: 0, failure: 0, throttled: 0, refused: 0, ramped: 0 };
  readonly #lastAt: Record<Ending, number> = {
    success: -Infinity,
    failure: -Infinity,
    throttled: -Infinity,
    refused: -Infinity,
    ramped: -Infinity,
  };
  #at = -Infinity;
  #isFailing = false;
  #isTurningAway = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The share of calls that fail, if it is high. */
  get failing(): number | undefined {
    return this.#isFailing && this.#isFresh ? this.#weights.failure / this.#total : undefined;
  }

  /** The share of calls that the service throttles or the circuit has no room for, if it is high. */
  get turnedAway(): number | undefined {
    return this.#isTurningAway && this.#isFresh ? this.#turnedAway / this.#total : undefined;
  }

  /** The share of calls that the ramp has no room for, if it is high. */
  get ramped(): number | undefined {
    const { ramped } = this.#weights;
    return this.#isFresh && this.#isHigh(ramped, true) ? ramped / this.#total : undefined;
  }

  /** The time since a call last ended so. */
  since(ending: Ending): number {
    return this.#clock.now() - this.#lastAt[ending];
  }

  add(ending: Ending): void {
    const now = this.#clock.now();
    const weights = this.#weights;
    const kept = Math.max(Math.exp((this.#at - now) / MEMORY.time), 1 - 1 / MEMORY.calls);
    weights.success *= kept;
    weights.failure *= kept;
    weights.throttled *= kept;
    weights.refused *= kept;
    weights.ramped *= kept;
    weights[ending]++;
    this.#at = now;
    this.#lastAt[ending] = now;
    if (ending === 'success') this.streak = 0;
    if (ending === 'failure') this.streak++;
    this.#isFailing = this.#isHigh(weights.failure, this.#isFailing);
    this.#isTurningAway = this.#isHigh(this.#turnedAway, this.#isTurningAway);
  }

  get #isFresh(): boolean {
    return this.#clock.now() - this.#at < STALE_AFTER;
  }

  get #turnedAway(): number {
    return this.#weights.throttled + this.#weights.refused;
  }

  get #total(): number {
    return this.#weights.success + this.#weights.failure + this.#weights.ramped + this.#turnedAway;
  }

  #isHigh(weight: number, wasHigh: boolean): boolean {
    const share = weight / this.#total;
    return wasHigh ? share >= HIGH.until : share >= HIGH.from && weight >= HIGH.calls;
  }
}

const byCircuit = new WeakMap<Circuit, RecentCalls>();

export function recentCallsOf(circuit: Circuit): RecentCalls | undefined {
  return byCircuit.get(circuit);
}

/**
 * Keeps `recentCallsOf` up to date for a circuit, or for those of a group. Returns the function that stops that.
 * Call it before adding any listener that reads the result.
 */
export function watchCalls(
  source: Pick<Circuit, 'on'>,
  circuitNamed: (name: string) => Circuit | undefined,
): () => void {
  // A program may show one circuit on two admin ports, and each call must count once.
  const watch = watches.get(source) ?? { users: 0, stops: listen(source, circuitNamed) };
  watches.set(source, watch);
  watch.users++;
  return () => {
    if (--watch.users > 0) return;
    watches.delete(source);
    for (const stopListening of watch.stops) stopListening();
  };
}

const watches = new WeakMap<object, { users: number; readonly stops: (() => void)[] }>();

function listen(source: Pick<Circuit, 'on'>, circuitNamed: (name: string) => Circuit | undefined): (() => void)[] {
  function add(name: string, ending: Ending): void {
    const circuit = circuitNamed(name);
    if (!circuit) return;
    if (!byCircuit.has(circuit)) byCircuit.set(circuit, new RecentCalls(settingsOf(circuit).clock));
    const isRamped = ending === 'refused' && new CircuitContract(circuit).standing.isRamping;
    byCircuit.get(circuit)?.add(isRamped ? 'ramped' : ending);
  }
  return [
    source.on('call', ({ verdict }, name) => verdict !== 'ignore' && add(name, verdict)),
    // Every other refusal comes from an outage, a hold or a refused operation, which is a concern by itself.
    source.on('refusal', ({ code }, name) => code === 'CIRCUIT_BUSY' && add(name, 'refused')),
    // The calls of an outage that has ended say nothing of the present.
    source.on('state', ({ to }, name) => {
      const circuit = to === 'closed' && circuitNamed(name);
      if (circuit) byCircuit.delete(circuit);
    }),
  ];
}
