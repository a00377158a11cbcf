import type { CircuitSnapshot } from '../index.js';
import type { Sample } from './views.js';

type Totals = CircuitSnapshot['totals'];

const SAMPLES_KEPT = 300;
const FIGURES = 5;

/** Five minutes of samples, in 8 KB. It takes differences of a circuit's totals, and so costs a call nothing. */
export class History {
  // Both are rings. NaN stands for a figure that is missing.
  readonly #times = new Float64Array(SAMPLES_KEPT);
  readonly #figures = new Float32Array(SAMPLES_KEPT * FIGURES);
  #taken = 0;
  #totals: Totals;

  constructor(totals: Totals) {
    this.#totals = { ...totals };
  }

  /** Records the calls since the sample before. */
  add(totals: Totals, limit: number | undefined, pending: number | null): void {
    // The successes go down when a body breaks off that began in an earlier sample.
    const added = (kind: keyof Totals): number => Math.max(0, totals[kind] - this.#totals[kind]);
    const calls = [added('success'), added('failure') + added('throttled'), added('refused')];
    const slot = this.#taken++ % SAMPLES_KEPT;
    this.#times[slot] = Date.now();
    this.#figures.set([...calls, limit ?? Number.NaN, pending ?? Number.NaN], slot * FIGURES);
    this.#totals = { ...totals };
  }

  /** The samples later than `time`, the oldest first. */
  after(time: number): Sample[] {
    const samples: Sample[] = [];
    for (let number = Math.max(0, this.#taken - SAMPLES_KEPT); number < this.#taken; number++) {
      const slot = number % SAMPLES_KEPT;
      if ((this.#times[slot] as number) > time) samples.push(this.#sampleIn(slot));
    }
    return samples;
  }

  #sampleIn(slot: number): Sample {
    const figure = (place: number): number => this.#figures[slot * FIGURES + place] as number;
    const optional = (place: number): number | null => (Number.isFinite(figure(place)) ? figure(place) : null);
    const calls = { successes: figure(0), failures: figure(1), refusals: figure(2) };
    return { at: this.#times[slot] as number, ...calls, limit: optional(3), pending: optional(4) };
  }
}
