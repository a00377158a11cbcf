// Notices when this process stands still: a blocked event loop, a long garbage collection, a suspended container.
// A call whose time ran out during a stall says nothing about the service.
import { Alarm } from './alarm.js';
import { type Clock, monotonicClock, timeline } from './clock.js';

const BEAT_EVERY = 25;

/** A shorter gap between two beats is ordinary scheduling. */
const SHORTEST_STALL = 50;

const MOST_REMEMBERED = 64;

/** Each is shorter and later than the one before it, so the first that ended after a time is the longest since then. */
const stalls: { readonly endedAt: number; readonly length: number }[] = [];

let watchers = 0;
let lastBeat = { at: 0, era: 0 };
let heartbeat: Alarm | undefined;

/** Looks out for stalls until the returned function is called. Any other clock than the real one has none. */
export function watchForStalls(clock: Clock): () => void {
  if (clock !== monotonicClock) return () => {};
  const now = clock.now();
  if (watchers++ === 0) lastBeat = { at: now, era: timeline.era };
  beat(now);
  return () => {
    beat(clock.now());
    if (--watchers === 0) heartbeat?.clear();
  };
}

/** The longest time for which the process has stood still since `since`, or 0. */
export function longestStall(clock: Clock, since: number): number {
  if (clock !== monotonicClock) return 0;
  // The caller may run ahead of the overdue beat.
  if (watchers > 0) beat(clock.now());
  const stall = stalls.find(({ endedAt }) => endedAt > since);
  return stall ? Math.min(stall.length, stall.endedAt - since) : 0;
}

function beat(now: number): void {
  const length = now - lastBeat.at;
  // Under a test's fake timers, time moves in leaps.
  const isRealTime = !timeline.isFake && lastBeat.era === timeline.era;
  lastBeat = { at: now, era: timeline.era };
  if (isRealTime && length >= SHORTEST_STALL) {
    while ((stalls.at(-1)?.length ?? Infinity) <= length) stalls.pop();
    if (stalls.push({ endedAt: now, length }) > MOST_REMEMBERED) stalls.shift();
  }
  if (timeline.isFake) return;
  heartbeat ??= new Alarm(monotonicClock, beat);
  heartbeat.keepAlive(false);
  heartbeat.set(now + BEAT_EVERY, now);
}
