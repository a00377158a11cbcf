import { Histogram, type Registry } from 'prom-client';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import { OptionError } from '../support/readers.js';
import { CIRCUIT_FAMILIES, type CircuitFamily, DURATION, type Series, seriesOf } from './circuit-families.js';
import { CircuitTally } from './circuit-tally.js';
import { registerFamily } from './prometheus-family.js';

/** The metrics of all the circuits and groups on one Prometheus registry. */
export class CircuitMetrics {
  readonly #tallies = new Map<string, CircuitTally>();
  readonly #durations: Histogram;

  constructor(registry: Registry) {
    for (const [name, family] of Object.entries(CIRCUIT_FAMILIES)) {
      const labelNames = family.by ? ['circuit', family.by] : ['circuit'];
      registerFamily(registry, { name, help: family.help, aggregator: family.aggregator, labelNames }, () =>
        this.#seriesOf(family),
      );
    }
    this.#durations = new Histogram({ ...DURATION, labelNames: ['circuit'], registers: [registry] });
  }

  isOn(registry: Registry): boolean {
    return registry.getMetricsAsArray().includes(this.#durations as never);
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
    const labels = { circuit: name };
    this.#durations.zero(labels);
    const tally = new CircuitTally(source, (duration) => this.#durations.observe(labels, duration / 1_000));
    this.#tallies.set(name, tally);
    return () => {
      tally.stop();
      this.#tallies.delete(name);
      this.#durations.remove(labels);
    };
  }

  #seriesOf(family: CircuitFamily): Series[] {
    return [...this.#tallies].flatMap(([circuit, tally]) => seriesOf(family, circuit, tally));
  }
}
