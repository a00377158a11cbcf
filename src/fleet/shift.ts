// Carries times between a process's own clock and fleet time, in whole milliseconds.
import type { Hold, State } from '../breaker/state.js';

export function shift(time: number, by: number): number {
  return Math.round(time + by);
}

export function shiftOptional(time: number | undefined, by: number): number | undefined {
  return time === undefined ? undefined : shift(time, by);
}

export function shiftState(state: State, by: number): State {
  const since = shift(state.since, by);
  return state.kind === 'open' ? { ...state, since, probeAt: shift(state.probeAt, by) } : { ...state, since };
}

export function shiftHold(hold: Hold | undefined, by: number): Hold | undefined {
  return hold && { ...hold, since: shift(hold.since, by), until: shiftOptional(hold.until, by) };
}
