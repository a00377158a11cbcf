import { Counter, Gauge, type Registry } from 'prom-client';
import type { Aggregator, Series } from './circuit-families.js';

/** A metric whose series are worked out when it is scraped, so that nothing is spent on labels in between. */
interface Family {
  /** It is a counter if this ends in `_total`, and otherwise a gauge. */
  readonly name: string;
  readonly help: string;
  readonly aggregator: Aggregator | undefined;
  readonly labelNames: readonly string[];
}

export function registerFamily(registry: Registry, family: Family, read: () => Series[] | Promise<Series[]>): void {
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
