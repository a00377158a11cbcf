import { Backlog } from '../backlog/backlog.js';
import { CircuitGroup } from '../circuit/adapters/group.js';
import { Circuit } from '../circuit/circuit.js';
import { reader } from '../support/readers.js';
import type { MeasuredBacklog } from './backlog-families.js';

/** What has metrics. A group counts as one circuit, with further series for a few of its members. */
export type MetricSource = Circuit | CircuitGroup | MeasuredBacklog;

const readSource = reader<MetricSource>('a circuit, a group or a backlog', (value) =>
  [Circuit, CircuitGroup, Backlog].some((kind) => value instanceof kind),
);

export function readSources(sources: unknown): MetricSource[] {
  return [sources].flat().map((source) => readSource(source, 'the source'));
}

/** Starts watching every source, or none if one is refused. Returns the function that stops them all. */
export function watchAll(
  sources: MetricSource | readonly MetricSource[],
  watch: (source: MetricSource) => () => void,
): () => void {
  const checked = readSources(sources);
  const stops: (() => void)[] = [];
  const stop = (): void => {
    for (const stopOne of stops.splice(0)) stopOne();
  };
  try {
    for (const source of checked) stops.push(watch(source));
  } catch (error) {
    stop();
    throw error;
  }
  return stop;
}
