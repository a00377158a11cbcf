import { type MeterProvider, metrics } from '@opentelemetry/api';
import { isObject, OptionError, object, optional, reader } from '../support/readers.js';
import { readMembers } from './circuit-families.js';
import { measureBacklog, measureCircuit } from './otel-metrics.js';
import { type MetricSource, watchAll } from './sources.js';
import { traceBacklog, traceCircuit } from './span-events.js';

export type { MetricSource };

/** The options of `instrument`. */
export interface InstrumentOptions {
  /** By default the global one, as it is now: start the SDK first. */
  meterProvider?: MeterProvider | undefined;
  /** How many of a group's failing members have series, with their keys as attributes. Default 20; 0 names none. */
  members?: number | undefined;
}

const readOptions = object({
  members: readMembers,
  meterProvider: optional(
    reader<MeterProvider>('an OpenTelemetry MeterProvider', (value) => isObject(value) && 'getMeter' in value),
  ),
});

const instrumented = new WeakSet<MetricSource>();
const namesByProvider = new WeakMap<MeterProvider, Set<string>>();

/**
 * Reports the metrics of circuits, groups or backlogs, counting from now, and adds what happens to each call to
 * the span that was active when it was made. Returns the function that stops that.
 */
export function instrument(
  sources: MetricSource | readonly MetricSource[],
  options: InstrumentOptions = {},
): () => void {
  const { meterProvider = metrics.getMeterProvider(), members } = readOptions(options, '');
  const meter = meterProvider.getMeter('recloser');
  const names = namesByProvider.get(meterProvider) ?? new Set();
  namesByProvider.set(meterProvider, names);

  return watchAll(sources, (source) => {
    const isBacklog = 'stats' in source;
    const name = `${isBacklog ? 'backlog' : 'circuit'} ${JSON.stringify(source.name)}`;
    // Two of one name would overwrite each other's figures.
    if (instrumented.has(source) || names.has(name)) {
      throw new OptionError('the source', `is a ${name} that is instrumented already; stop that, or use another name`);
    }
    const stops = isBacklog
      ? [measureBacklog(meter, source), traceBacklog(source)]
      : [measureCircuit(meter, source, members), traceCircuit(source)];
    instrumented.add(source);
    names.add(name);
    return () => {
      for (const stop of stops) stop();
      instrumented.delete(source);
      names.delete(name);
    };
  });
}
