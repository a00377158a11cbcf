import { Counter, Gauge, type Registry } from 'prom-client';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import { OptionError } from '../support/readers.js';
import { BACKLOG_FAMILIES, type BacklogFamily, BacklogTally, type MeasuredBacklog } from './backlog-families.js';
import {
  type Aggregator,
  CIRCUIT_FAMILIES,
  type CircuitFamily,
  CircuitTally,
  DEFAULT_MEMBERS,
  type Series,
  seriesOf,
} from './circuit-families.js';
import { DurationHistogram, Durations } from './duration-histogram.js';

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
  add(source: Circuit | CircuitGroup, members = DEFAULT_MEMBERS): () => void {
    const { name } = source;
    if (this.#tallies.has(name)) refuseNamesake('circuit', name);
    const durations = new Durations();
    const tally = new CircuitTally(source, members, (duration) => durations.add(duration / 1_000));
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

/** The metrics of all the backlogs on one Prometheus registry. */
export class BacklogMetrics {
  readonly #tallies = new Map<string, BacklogTally>();

  constructor(registry: Registry) {
    for (const [name, family] of Object.entries(BACKLOG_FAMILIES)) {
      registerFamily(
        registry,
        { name, help: family.help, aggregator: family.aggregator, labelNames: ['backlog'] },
        () => this.#seriesOf(family),
      );
    }
  }

  /** Returns the function that removes it. */
  add(backlog: MeasuredBacklog): () => void {
    const { name } = backlog;
    if (this.#tallies.has(name)) refuseNamesake('backlog', name);
    const tally = new BacklogTally(backlog);
    this.#tallies.set(name, tally);
    return () => {
      tally.stop();
      this.#tallies.delete(name);
    };
  }

  async #seriesOf(family: BacklogFamily): Promise<Series[]> {
    const series = await Promise.all([...this.#tallies.values()].map((tally) => tally.seriesOf(family)));
    return series.flat();
  }
}

function refuseNamesake(kind: string, name: string): never {
  throw new OptionError('registry', `already has a ${kind} ${JSON.stringify(name)}; stop that, or use another name`);
}

/** A metric whose series are worked out when it is scraped, so that nothing is spent on labels in between. */
interface Family {
  /** It is a counter if this ends in `_total`, and otherwise a gauge. */
  readonly name: string;
  readonly help: string;
  readonly aggregator: Aggregator | undefined;
  readonly labelNames: readonly string[];
}

function registerFamily(registry: Registry, family: Family, read: () => Series[] | Promise<Series[]>): void {
  const Metric = family.name.endsWith('_total') ? Counter : Gauge;
  const collect = async (): Promise<void> => {
    const series = await read();
    metric.reset();
    for (const [labels, value] of series) metric.inc(labels, value);
  };
  const metric: Counter | Gauge = new Metric({
    ...family,
    aggregator: family.aggregator ?? 'sum',
    registers: [registry],
    collect,
  });
}
