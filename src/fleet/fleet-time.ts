// Converts times between a process's own clock and fleet time, in whole milliseconds. Fleet time is the store's clock,
// corrected so that it never goes back. Pass the cache's `offset` to convert to fleet time, and `-offset` to convert
// back.
import type { Hold, State } from '../breaker/state.js';

export function convertTime(time: number, offset: number): number {
  return Math.round(time + offset);
}

export function convertOptional(time: number | undefined, offset: number): number | undefined {
  return time === undefined ? undefined : convertTime(time, offset);
}

export function convertState(state: State, offset: number): State {
  const since = convertTime(state.since, offset);
  return state.kind === 'open' ? { ...state, since, probeAt: convertTime(state.probeAt, offset) } : { ...state, since };
}

export function convertHold(hold: Hold | undefined, offset: number): Hold | undefined {
  return hold && { ...hold, since: convertTime(hold.since, offset), until: convertOptional(hold.until, offset) };
}
