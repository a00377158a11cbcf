// Detects stalls of this process: a blocked event loop, a long garbage collection, a suspended container. A stall shows
// as a late heartbeat timer. A call that timed out during a stall says nothing about the service.
import { Alarm } from './alarm.js';
import { type Clock, monotonicClock, timeline } from './clock.js';
import { isRequestBound } from './presence.js';

const HEARTBEAT_EVERY = 25;

/** A shorter gap between two beats is ordinary scheduling. */
const SHORTEST_STALL = 50;

const MOST_REMEMBERED = 64;

/**
 * Recent stalls, oldest first. A new stall removes the earlier ones that are no longer than it. So the first that ended
 * after a given time is also the longest since that time.
 */
const stalls: { readonly endedAt: number; readonly length: number }[] = [];

let watchers = 0;
let lastBeat = { at: 0, generation: 0 };
let heartbeat: Alarm | undefined;

/** Detects stalls until the returned function is called. It needs the default clock, and a timer that outlasts requests. */
export function watchForStalls(clock: Clock): () => void {
  if (clock !== monotonicClock || isRequestBound(clock)) return () => {};
  const now = clock.now();
  if (watchers++ === 0) lastBeat = { at: now, generation: timeline.generation };
  beat(now);
  return () => {
    beat(clock.now());
    if (--watchers === 0) heartbeat?.clear();
  };
}

/** The longest time for which the process has stood still since `since`, or 0. */
export function longestStall(clock: Clock, since: number): number {
  if (clock !== monotonicClock) return 0;
  // Just after a stall, the caller may run before the late heartbeat that would record it.
  if (watchers > 0) beat(clock.now());
  const stall = stalls.find(({ endedAt }) => endedAt > since);
  return stall ? Math.min(stall.length, stall.endedAt - since) : 0;
}

function beat(now: number): void {
  const length = now - lastBeat.at;
  // Fake timers make the time jump, and such a jump is not a stall.
  const isRealTime = !timeline.isFake && lastBeat.generation === timeline.generation;
  lastBeat = { at: now, generation: timeline.generation };
  if (isRealTime && length >= SHORTEST_STALL) {
    while ((stalls.at(-1)?.length ?? Infinity) <= length) stalls.pop();
    if (stalls.push({ endedAt: now, length }) > MOST_REMEMBERED) stalls.shift();
  }
  if (timeline.isFake) return;
  heartbeat ??= new Alarm(monotonicClock, beat);
  heartbeat.keepAlive(false);
  heartbeat.set(now + HEARTBEAT_EVERY, now);
}
