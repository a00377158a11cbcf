import { type Registry, type RegistryContentType, register } from 'prom-client';
import { Backlog } from '../backlog/backlog.js';
import { Circuit } from '../circuit/circuit.js';
import { CircuitGroup } from '../circuit/group.js';
import { isObject, object, optional, reader } from '../input/readers.js';
import { BacklogMetrics, type MeasuredBacklog } from './backlog-metrics.js';
import { CircuitMetrics } from './circuit-metrics.js';

/** What has metrics. A group counts as one circuit, so that its keys never become labels. */
export type MetricSource = Circuit | CircuitGroup | MeasuredBacklog;

/** The options of `collectMetrics`. */
export interface MetricsOptions {
  /** By default prom-client's global one. */
  registry?: Registry<RegistryContentType> | undefined;
}

interface Families {
  readonly circuits: CircuitMetrics;
  readonly backlogs: BacklogMetrics;
}

const familiesByRegistry = new WeakMap<Registry, Families>();

const readSource = reader<MetricSource>('a circuit, a group or a backlog', (value) =>
  [Circuit, CircuitGroup, Backlog].some((kind) => value instanceof kind),
);

// Not by `instanceof`: the application may have a copy of prom-client of its own.
const readOptions = object({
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
  const { registry = register } = readOptions(options, '');
  const checked = [sources].flat().map((source) => readSource(source, 'the source'));
  const { circuits, backlogs } = familiesOn(registry);
  const stops: (() => void)[] = [];
  const stop = (): void => {
    for (const stopOne of stops.splice(0)) stopOne();
  };
  try {
    for (const source of checked) stops.push('stats' in source ? backlogs.add(source) : circuits.add(source));
  } catch (error) {
    stop();
    throw error;
  }
  return stop;
}

/** A registry takes each metric's name once, until it is cleared. */
function familiesOn(registry: Registry): Families {
  const known = familiesByRegistry.get(registry);
  if (known?.circuits.isOn(registry)) return known;
  const families = { circuits: new CircuitMetrics(registry), backlogs: new BacklogMetrics(registry) };
  familiesByRegistry.set(registry, families);
  return families;
}
