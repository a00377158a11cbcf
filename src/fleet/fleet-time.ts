// Converts times between a process's own clock and fleet time, in whole milliseconds. Fleet time is the store's clock,
// corrected so that it never goes back. Pass the cache's `offset` to convert to fleet time, and `-offset` to convert
// back.
import type { Cause, Hold, State } from '../breaker/state.js';
import type { LastFailure } from '../breaker/verdict.js';

export function convertTime(time: number, offset: number): number {
  return Math.round(time + offset);
}

export function convertOptional(time: number | undefined, offset: number): number | undefined {
  return time === undefined ? undefined : convertTime(time, offset);
}

export function convertCause({ reason, since }: Cause, offset: number): Cause {
  return { reason, since: convertTime(since, offset) };
}

export function convertFailure(failure: LastFailure | undefined, offset: number): LastFailure | undefined {
  return failure && { ...failure, at: convertOptional(failure.at, offset) };
}

export function convertState(state: State, offset: number): State {
  const since = convertTime(state.since, offset);
  if (state.kind === 'closed') return { ...state, since };
  const converted = { ...state, since, outage: state.outage && convertCause(state.outage, offset) };
  return converted.kind === 'open' ? { ...converted, probeAt: convertTime(converted.probeAt, offset) } : converted;
}

export function convertHold(hold: Hold | undefined, offset: number): Hold | undefined {
  return hold && { ...hold, since: convertTime(hold.since, offset), until: convertOptional(hold.until, offset) };
}
