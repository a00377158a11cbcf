import type { Registry } from 'prom-client';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import { OptionError } from '../support/readers.js';
import { CIRCUIT_FAMILIES, type CircuitFamily, type Series, seriesOf } from './circuit-families.js';
import { CircuitTally } from './circuit-tally.js';
import { DurationHistogram, Durations } from './duration-histogram.js';
import { registerFamily } from './prometheus-family.js';

/** The metrics of all the circuits and groups on one Prometheus registry. */
export class CircuitMetrics {
  readonly #tallies = new Map<string, CircuitTally>();
  readonly #histogram = new DurationHistogram();

  constructor(registry: Registry) {
    for (const [name, family] of Object.entries(CIRCUIT_FAMILIES)) {
      const labelNames = family.by ? ['circuit', family.by] : ['circuit'];
      registerFamily(registry, { name, help: family.help, aggregator: family.aggregator, labelNames }, () =>
        this.#seriesOf(family),
      );
    }
    registry.registerMetric(this.#histogram as never);
  }

  isOn(registry: Registry): boolean {
    return registry.getMetricsAsArray().includes(this.#histogram as never);
  }

  /** Returns the function that removes it. */
  add(source: Circuit | CircuitGroup): () => void {
    const { name } = source;
    if (this.#tallies.has(name)) {
      throw new OptionError(
        'registry',
        `already has a circuit ${JSON.stringify(name)}; stop that, or use another name`,
      );
    }
    const durations = new Durations();
    const tally = new CircuitTally(source, (duration) => durations.add(duration / 1_000));
    this.#histogram.byCircuit.set(name, durations);
    this.#tallies.set(name, tally);
    return () => {
      tally.stop();
      this.#tallies.delete(name);
      this.#histogram.byCircuit.delete(name);
    };
  }

  #seriesOf(family: CircuitFamily): Series[] {
    return [...this.#tallies].flatMap(([circuit, tally]) => seriesOf(family, circuit, tally));
  }
}
