import { type BatchObservableCallback, type Meter, type Observable, ROOT_CONTEXT } from '@opentelemetry/api';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import { BACKLOG_FAMILIES, BacklogTally, type MeasuredBacklog } from './backlog-families.js';
import { CIRCUIT_FAMILIES, CircuitTally, DURATION, type Series, seriesOf } from './circuit-families.js';

/** Returns the function that stops measuring. */
export function measureCircuit(meter: Meter, source: Circuit | CircuitGroup, members: number): () => void {
  const durations = meter.createHistogram(otelName(DURATION.name), {
    description: DURATION.help,
    unit: unitOf(DURATION.name),
    advice: { explicitBucketBoundaries: DURATION.buckets },
  });
  const attributes = { circuit: source.name };
  // The active context may be another call's, and an exemplar would then lead to the wrong trace.
  const tally = new CircuitTally(source, members, (duration) =>
    durations.record(duration / 1_000, attributes, ROOT_CONTEXT),
  );
  const clearDropped = droppedMemberClearer();
  const stopObserving = observeFamilies(meter, CIRCUIT_FAMILIES, (family) => {
    const series = seriesOf(family, source.name, tally);
    return family === CIRCUIT_FAMILIES.recloser_member_open ? clearDropped(series) : series;
  });
  return () => {
    stopObserving();
    tally.stop();
  };
}

/** Returns the function that stops measuring. */
export function measureBacklog(meter: Meter, backlog: MeasuredBacklog): () => void {
  const tally = new BacklogTally(backlog);
  const stopObserving = observeFamilies(meter, BACKLOG_FAMILIES, (family) => tally.seriesOf(family));
  return () => {
    stopObserving();
    tally.stop();
  };
}

/** The SDK repeats the last value of a series that is no longer observed, so a member that loses its series gets a last 0. */
function droppedMemberClearer(): (series: Series[]) => Series[] {
  let previous: Series[] = [];
  return (series) => {
    const named = new Set(series.map(([{ member }]) => member));
    const dropped = previous.filter(([{ member }]) => !named.has(member));
    previous = series;
    return [...series, ...dropped.map(([labels]): Series => [labels, 0])];
  };
}

/** Has the SDK `read` every family at each collection. Returns the function that stops that. */
function observeFamilies<Family extends { readonly help: string }>(
  meter: Meter,
  families: Record<string, Family>,
  read: (family: Family) => Series[] | Promise<Series[]>,
): () => void {
  const metrics = new Map(Object.entries(families).map(([name, one]) => [observable(meter, name, one.help), one]));
  const collect: BatchObservableCallback = async (result) => {
    const reads = [...metrics].map(async ([metric, family]) => {
      for (const [labels, value] of await read(family)) result.observe(metric, value, labels);
    });
    await Promise.all(reads);
  };
  meter.addBatchObservableCallback(collect, [...metrics.keys()]);
  return () => meter.removeBatchObservableCallback(collect, [...metrics.keys()]);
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
