// Works out what a fleet remembers of its healthy service. When the fleet opens, each process offers its own memory, and
// the offers are pooled in the document.
import type { Usual } from '../pacer/memory.js';
import { type CallBucket, type Fall, type FleetMemory, LONGEST_OPERATION } from './document.js';

/** This bounds the memory's size. An operation that is left out is compared with the mean of all. */
const MOST_OPERATIONS = 32;

/** The fleet's load is that of its last minute with successes. */
const LOAD_SPAN = 60_000;

/** Processes add their samples to a memory until it rests on this many. That bounds the writes of a large fleet. */
const ENOUGH_SAMPLES = 32;

/** The memory of a closed epoch whose calls are in `log`. A process that has timed no healthy call has none. */
export function toMemory(
  usual: Usual,
  log: readonly CallBucket[],
  fall: Fall | undefined,
  epoch: number,
  at: number,
): FleetMemory | undefined {
  const { peak, latency, variance } = usual;
  if (latency === undefined) return undefined;
  const operations = [...usual.operations]
    .flatMap(([name, latency]) => (name && name.length <= LONGEST_OPERATION ? [{ name, latency }] : []))
    .slice(-MOST_OPERATIONS);
  // By Little's law, 200 successes a second of 500 ms each are 100 calls at once, and chance often adds 20 to those.
  // Adding up the processes' own peaks would give far too many, since those come at different times.
  const load = successRate(log, LOAD_SPAN, latency) * latency;
  const fleetPeak = Math.max(peak, Math.round(load + 2 * Math.sqrt(load)));
  const samples = Math.min(usual.samples, ENOUGH_SAMPLES);
  return withFall({ epoch, at, fleetPeak, load, fall, samples, peak, latency, variance, operations }, fall);
}

/** Adds a process's `own` memory to the `stored` one. It gives `stored` itself if there is nothing to add. */
export function pooled(stored: FleetMemory | undefined, own: FleetMemory | undefined): FleetMemory | undefined {
  if (!stored || !own) return stored ?? own;
  if (stored.epoch !== own.epoch) return stored.epoch > own.epoch ? stored : own;
  // The first report of a fall stands.
  return withFall(stored.samples < ENOUGH_SAMPLES ? withSamples(stored, own) : stored, stored.fall ?? own.fall);
}

/** After a fall, the service is trusted with half of the calls that brought it down, whatever it once handled. */
function withFall(memory: FleetMemory, fall: Fall | undefined): FleetMemory {
  if (!fall) return memory;
  const fleetPeak = Math.min(memory.fleetPeak, Math.floor(fall.level / 2));
  if (memory.fall && fleetPeak === memory.fleetPeak) return memory;
  return { ...memory, fall, fleetPeak, peak: Math.min(memory.peak, fleetPeak) };
}

function withSamples(stored: FleetMemory, own: FleetMemory): FleetMemory {
  const samples = stored.samples + own.samples;
  const mean = (of: (memory: FleetMemory) => number): number =>
    (of(stored) * stored.samples + of(own) * own.samples) / samples;
  const latency = mean((memory) => memory.latency);
  const variance =
    mean((memory) => memory.variance * memory.latency ** 2 + (memory.latency - latency) ** 2) / latency ** 2;
  const peak = Math.max(stored.peak, own.peak);
  const meanFleetPeak = Math.round(mean((memory) => memory.fleetPeak));
  const fleetPeak = Math.max(peak, meanFleetPeak);
  const load = mean((memory) => memory.load ?? 0);
  const { operations } = own.samples > stored.samples ? own : stored;
  return {
    ...stored,
    fleetPeak,
    load,
    samples: Math.min(samples, ENOUGH_SAMPLES),
    peak,
    latency,
    variance,
    operations,
  };
}

export function toUsual({ samples, peak, latency, variance, operations }: FleetMemory): Usual {
  const byName = new Map(operations.map(({ name, latency }) => [name, latency]));
  return { peak, latency, variance, operations: byName, samples };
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
