import { DURATION } from './circuit-families.js';

const { name, help, buckets: BOUNDS } = DURATION;

/** One line of the histogram, as a prom-client registry reads it. */
interface Sample {
  readonly metricName: string;
  readonly labels: Record<string, string | number>;
  readonly value: number;
}

/** The durations of one circuit's attempts. */
export class Durations {
  /** A count for each bound, and one for what is above them all. */
  readonly #counts = new Float64Array(BOUNDS.length + 1);
  #sum = 0;

  add(seconds: number): void {
    let bucket = 0;
    while (bucket < BOUNDS.length && seconds > (BOUNDS[bucket] as number)) bucket++;
    (this.#counts[bucket] as number)++;
    this.#sum += seconds;
  }

  reset(): void {
    this.#counts.fill(0);
    this.#sum = 0;
  }

  samples(circuit: string): Sample[] {
    let count = 0;
    const buckets = [...this.#counts].map((inBucket, index) => {
      count += inBucket;
      return { metricName: `${name}_bucket`, labels: { le: BOUNDS[index] ?? '+Inf', circuit }, value: count };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels: { circuit }, value: this.#sum },
      { metricName: `${name}_count`, labels: { circuit }, value: count },
    ];
  }
}

/**
 * A metric for a prom-client registry, which builds its labels only when it is scraped. prom-client's own `Histogram`
 * checks and hashes the labels of each observation, and that costs as much as a whole call.
 */
export class DurationHistogram {
  readonly name = name;
  readonly help = help;
  readonly type = 'histogram';
  readonly aggregator = 'sum';
  readonly byCircuit = new Map<string, Durations>();

  async get(): Promise<{ name: string; help: string; type: string; aggregator: string; values: Sample[] }> {
    const values = [...this.byCircuit].flatMap(([circuit, durations]) => durations.samples(circuit));
    return { name, help, type: this.type, aggregator: this.aggregator, values };
  }

  reset(): void {
    for (const durations of this.byCircuit.values()) durations.reset();
  }
}
