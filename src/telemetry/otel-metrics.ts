import { type BatchObservableCallback, type Meter, type Observable, ROOT_CONTEXT } from '@opentelemetry/api';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import { BACKLOG_FAMILIES, type MeasuredBacklog } from './backlog-families.js';
import { BacklogTally } from './backlog-tally.js';
import { CIRCUIT_FAMILIES, DURATION, seriesOf } from './circuit-families.js';
import { CircuitTally } from './circuit-tally.js';

/** Returns the function that stops measuring. */
export function measureCircuit(meter: Meter, source: Circuit | CircuitGroup): () => void {
  const durations = meter.createHistogram(otelName(DURATION.name), {
    description: DURATION.help,
    unit: unitOf(DURATION.name),
    advice: { explicitBucketBoundaries: DURATION.buckets },
  });
  const attributes = { circuit: source.name };
  // The active context may be another call's, and an exemplar would then lead to the wrong trace.
  const tally = new CircuitTally(source, (duration) => durations.record(duration / 1_000, attributes, ROOT_CONTEXT));
  const families = withMetrics(meter, CIRCUIT_FAMILIES);

  const stopObserving = onCollection(meter, families, (result) => {
    for (const { family, metric } of families) {
      for (const [labels, value] of seriesOf(family, source.name, tally)) result.observe(metric, value, labels);
    }
  });
  return () => {
    stopObserving();
    tally.stop();
  };
}

/** Returns the function that stops measuring. */
export function measureBacklog(meter: Meter, backlog: MeasuredBacklog): () => void {
  const attributes = { backlog: backlog.name };
  const tally = new BacklogTally(backlog);
  const families = withMetrics(meter, BACKLOG_FAMILIES);

  const stopObserving = onCollection(meter, families, async (result) => {
    const figures = await tally.read();
    for (const { family, metric } of families) {
      const value = family.read(figures);
      if (value !== undefined) result.observe(metric, value, attributes);
    }
  });
  return () => {
    stopObserving();
    tally.stop();
  };
}

function withMetrics<Family extends { readonly help: string }>(
  meter: Meter,
  families: Record<string, Family>,
): { family: Family; metric: Observable }[] {
  return Object.entries(families).map(([name, family]) => ({ family, metric: observable(meter, name, family.help) }));
}

/** Has the SDK call `read` at each collection. Returns the function that stops that. */
function onCollection(
  meter: Meter,
  families: readonly { metric: Observable }[],
  read: BatchObservableCallback,
): () => void {
  const observables = families.map(({ metric }) => metric);
  meter.addBatchObservableCallback(read, observables);
  return () => meter.removeBatchObservableCallback(read, observables);
}

function observable(meter: Meter, name: string, description: string): Observable {
  const options = { description, unit: unitOf(name) };
  return name.endsWith('_total')
    ? meter.createObservableCounter(otelName(name), options)
    : meter.createObservableGauge(otelName(name), options);
}

/** OpenTelemetry keeps a metric's kind and unit beside its name, where Prometheus has them in it. */
function otelName(name: string): string {
  return name.replace('_', '.').replace(/_(total|seconds|bytes)$/, '');
}

function unitOf(name: string): string {
  if (name.endsWith('_seconds')) return 's';
  return name.endsWith('_bytes') ? 'By' : '';
}
