import type { Circuit, CircuitSnapshot } from '../index.js';
import type { Change, Sample } from './views.js';

const SAMPLES_KEPT = 300;
const CHANGES_KEPT = 50;

/** One circuit's recent past. It takes differences of the circuit's totals, and so costs a call nothing. */
export class Recorder {
  /** The latest first. */
  changes: readonly Change[] = [];
  /** The change that began the current outage. It has a field, since a long outage's probes push it out of `changes`. */
  opening: Change | undefined;
  /** The oldest first. */
  readonly history: Sample[] = [];
  readonly stop: () => void;
  readonly #circuit: Circuit;
  #totals: CircuitSnapshot['totals'];

  constructor(circuit: Circuit) {
    this.#circuit = circuit;
    this.#totals = circuit.snapshot().totals;
    this.stop = circuit.on('state', (event) => {
      const change = { ...event, at: Date.now() };
      this.changes = [change, ...this.changes].slice(0, CHANGES_KEPT);
      if (change.to === 'closed') this.opening = undefined;
      else if (change.from === 'closed' && !circuit.snapshot().hold) this.opening = change;
    });
  }

  /** Records the calls since the sample before. */
  sample(pending: number | null): void {
    const { totals, pacer } = this.#circuit.snapshot();
    // The successes go down when a body breaks off that began in an earlier sample.
    const added = (kind: keyof typeof totals): number => Math.max(0, totals[kind] - this.#totals[kind]);
    this.history.push({
      at: Date.now(),
      successes: added('success'),
      failures: added('failure') + added('throttled'),
      refusals: added('refused'),
      limit: pacer?.limit ?? null,
      pending,
    });
    if (this.history.length > SAMPLES_KEPT) this.history.shift();
    this.#totals = totals;
  }
}
