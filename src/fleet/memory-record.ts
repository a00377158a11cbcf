// What a fleet remembers of its healthy service. It is a record of its own, beside the circuit's document, because a
// process of an earlier release takes any new field in the document for damage.
import type { Usual } from '../pacer/memory.js';
import type { Fall } from '../pacer/share.js';
import { isObject, list, number, object, optional, type Reader, text } from '../support/readers.js';
import type { CallBucket } from './document.js';

/** Raise this with any change to `MemoryRecord`. A record of a later format is neither used nor overwritten. */
const FORMAT = 1;

/** These bound the record's size. An operation that is left out is compared with the mean of all. */
const MOST_OPERATIONS = 32;
const LONGEST_OPERATION = 128;

/** The fleet's load is that of its last minute with successes. */
const LOAD_SPAN = 60_000;

/** Processes add their samples to a record until it rests on this many. That bounds the writes of a large fleet. */
const ENOUGH_SAMPLES = 32;

export interface MemoryRecord {
  readonly format: number;
  /** The closed epoch that it describes. */
  readonly epoch: number;
  /** When that epoch ended, in fleet time. */
  readonly at: number;
  /** The most calls that the service bore at once from the whole fleet. */
  readonly fleetPeak: number;
  /** It is set if the epoch ended in the fleet's ramp. */
  readonly fall: Fall | undefined;
  /** The rest is a `Usual`, pooled from the first processes to write. */
  readonly samples: number;
  readonly peak: number;
  readonly latency: number;
  readonly variance: number;
  readonly operations: readonly { readonly name: string; readonly latency: number }[];
}

export function memoryName(circuit: string): string {
  return `${circuit}\0memory`;
}

/** The record of a closed epoch whose calls are in `log`. A process that has timed no healthy call has none. */
export function toRecord(
  usual: Usual,
  log: readonly CallBucket[],
  fall: Fall | undefined,
  epoch: number,
  at: number,
): MemoryRecord | undefined {
  const { peak, latency, variance } = usual;
  if (latency === undefined) return undefined;
  const operations = [...usual.operations]
    .flatMap(([name, latency]) => (name && name.length <= LONGEST_OPERATION ? [{ name, latency }] : []))
    .slice(-MOST_OPERATIONS);
  const fleetPeak = Math.max(peak, peakIn(log, latency));
  const samples = Math.min(usual.samples, ENOUGH_SAMPLES);
  return withFall({ format: FORMAT, epoch, at, fleetPeak, fall, samples, peak, latency, variance, operations }, fall);
}

/**
 * Adds a process's `own` record to the `stored` one of the same epoch. It gives `stored` if there is nothing to add.
 * Only the processes that were still in their ramp report a fall, and the first report stands.
 */
export function pooled(stored: MemoryRecord, own: MemoryRecord): MemoryRecord {
  return withFall(stored.samples < ENOUGH_SAMPLES ? withSamples(stored, own) : stored, stored.fall ?? own.fall);
}

/** After a fall, the service is trusted with half of the calls that brought it down, whatever it once bore. */
function withFall(record: MemoryRecord, fall: Fall | undefined): MemoryRecord {
  if (!fall) return record;
  const fleetPeak = Math.min(record.fleetPeak, Math.floor(fall.level / 2));
  if (record.fall && fleetPeak === record.fleetPeak) return record;
  return { ...record, fall, fleetPeak, peak: Math.min(record.peak, fleetPeak) };
}

function withSamples(stored: MemoryRecord, own: MemoryRecord): MemoryRecord {
  const samples = stored.samples + own.samples;
  const mean = (of: (record: MemoryRecord) => number): number =>
    (of(stored) * stored.samples + of(own) * own.samples) / samples;
  const latency = mean((record) => record.latency);
  const variance =
    mean((record) => record.variance * record.latency ** 2 + (record.latency - latency) ** 2) / latency ** 2;
  const peak = Math.max(stored.peak, own.peak);
  const meanFleetPeak = Math.round(mean((record) => record.fleetPeak));
  const fleetPeak = Math.max(peak, meanFleetPeak);
  const { operations } = own.samples > stored.samples ? own : stored;
  return { ...stored, fleetPeak, samples: Math.min(samples, ENOUGH_SAMPLES), peak, latency, variance, operations };
}

export function toUsual({ samples, peak, latency, variance, operations }: MemoryRecord): Usual {
  const byName = new Map(operations.map(({ name, latency }) => [name, latency]));
  return { peak, latency, variance, operations: byName, samples };
}

/**
 * By Little's law, 200 successes a second of 500 ms each are 100 calls at once, and chance often adds 20 to those.
 * Adding up the processes' own peaks would give far too many, since those come at different times.
 */
function peakIn(log: readonly CallBucket[], latency: number): number {
  const mean = successRate(log, LOAD_SPAN, latency) * latency;
  return Math.round(mean + 2 * Math.sqrt(mean));
}

/**
 * The fleet's successes a millisecond, over the last `span` that had any. The buckets of different processes overlap,
 * so the time counts from the bucket before these, or from the start of their first call if that is later.
 */
export function successRate(log: readonly CallBucket[], span: number, latency: number): number {
  const served = log.filter(({ calls, failures }) => calls > failures);
  const end = served.at(-1)?.to ?? 0;
  const recent = served.filter(({ to }) => end - to < span);
  const successes = recent.reduce((sum, { calls, failures }) => sum + calls - failures, 0);
  const firstStart = Math.min(end, ...recent.map(({ from }) => from)) - latency;
  return successes / (end - Math.max(firstStart, served.at(-recent.length - 1)?.to ?? -Infinity));
}

const amount = number('an amount', (n) => n >= 0 && n < Infinity);
const positive = number('a positive amount', (n) => n > 0 && n < Infinity);

const readRecord: Reader<MemoryRecord> = object({
  format: number(String(FORMAT), (format) => format === FORMAT),
  epoch: amount,
  at: number('a time', () => true),
  fleetPeak: amount,
  fall: optional(object({ level: amount, ceiling: optional(object({ start: positive, doublingTime: positive })) })),
  samples: positive,
  peak: amount,
  latency: positive,
  variance: amount,
  operations: list(object({ name: text(LONGEST_OPERATION), latency: positive })),
});

/** Gives `undefined` for a damaged record. Losing one costs only a slower ramp, and the next outage replaces it. */
export function parseRecord(json: string): MemoryRecord | 'newer' | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return isObject(value) && Number(value.format) > FORMAT ? 'newer' : readRecord(value, 'memory');
  } catch {
    return undefined;
  }
}
