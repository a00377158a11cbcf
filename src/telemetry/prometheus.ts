import { type Registry, type RegistryContentType, register } from 'prom-client';
import { isObject, object, optional, reader } from '../support/readers.js';
import { readMembers } from './circuit-families.js';
import { BacklogMetrics, CircuitMetrics } from './prometheus-metrics.js';
import { type MetricSource, watchAll } from './sources.js';

export type { MetricSource };

/** The options of `collectMetrics`. */
export interface MetricsOptions {
  /** By default prom-client's global one. */
  registry?: Registry<RegistryContentType> | undefined;
  /** How many of a group's failing members have series, with their keys as labels. Default 20; 0 names none. */
  members?: number | undefined;
}

interface Families {
  readonly circuits: CircuitMetrics;
  readonly backlogs: BacklogMetrics;
}

const familiesByRegistry = new WeakMap<Registry, Families>();

// A registry is recognized by its shape, since the application may have its own copy of prom-client.
const readOptions = object({
  members: readMembers,
  registry: optional(reader<Registry>('a prom-client Registry', (value) => isObject(value) && 'metrics' in value)),
});

/**
 * Puts the metrics of circuits, groups or backlogs on a registry, counting from now.
 * Returns the function that stops that, and removes their series.
 */
export function collectMetrics(
  sources: MetricSource | readonly MetricSource[],
  options: MetricsOptions = {},
): () => void {
  const { registry = register, members } = readOptions(options, '');
  const { circuits, backlogs } = familiesOn(registry);
  return watchAll(sources, (source) => ('stats' in source ? backlogs.add(source) : circuits.add(source, members)));
}

/** A registry takes each metric's name once, until it is cleared. */
function familiesOn(registry: Registry): Families {
  const known = familiesByRegistry.get(registry);
  if (known?.circuits.isOn(registry)) return known;
  const families = { circuits: new CircuitMetrics(registry), backlogs: new BacklogMetrics(registry) };
  familiesByRegistry.set(registry, families);
  return families;
}
