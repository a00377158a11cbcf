import { type BatchObservableCallback, type Meter, type Observable, ROOT_CONTEXT } from '@opentelemetry/api';
import type { Circuit } from '../circuit/circuit.js';
import type { CircuitGroup } from '../circuit/group.js';
import { COUNTED, COUNTERS, GAUGES, type MeasuredBacklog } from './backlog-families.js';
import { CIRCUIT_FAMILIES, DURATION, seriesOf } from './circuit-families.js';
import { CircuitTally } from './circuit-tally.js';
import { StatsReader } from './stats-reader.js';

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
  const families = Object.entries(CIRCUIT_FAMILIES).map(([name, family]) => ({
    family,
    metric: observable(meter, name, family.help),
  }));

  const stopObserving = observe(meter, families, (result) => {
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
  const reader = new StatsReader(() => backlog.stats());
  const gauges = Object.entries(GAUGES).map(([name, { help, read }]) => ({
    read,
    metric: observable(meter, name, help),
  }));
  const counters = COUNTED.map((event) => {
    const { name, help } = COUNTERS[event];
    return { event, count: 0, metric: observable(meter, name, help) };
  });
  const stops = counters.map((counter) => backlog.on?.(counter.event, () => counter.count++));

  const stopObserving = observe(meter, [...gauges, ...counters], async (result) => {
    const { stats } = await reader.read();
    for (const { metric, count } of counters) result.observe(metric, count, attributes);
    for (const { metric, read } of gauges) {
      const value = read(stats);
      if (value !== undefined) result.observe(metric, value, attributes);
    }
  });
  return () => {
    stopObserving();
    for (const stop of stops) stop?.();
  };
}

function observe(meter: Meter, owners: readonly { metric: Observable }[], read: BatchObservableCallback): () => void {
  const observables = owners.map(({ metric }) => metric);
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
