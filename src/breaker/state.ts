import { type Backoff, backoffDelay } from './backoff.js';

/** `closed` lets calls through, `open` refuses them, and `half-open` lets a few through as probes. */
export type StateName = 'closed' | 'open' | 'half-open';

/** Why something began, and when. */
export interface Cause {
  readonly reason: string;
  readonly since: number;
}

interface StateBase extends Cause {
  /** Rises with every change of state. A call that started in an earlier epoch cannot change the state. */
  readonly epoch: number;
  /** How often the circuit has opened since it was last healthy. The cooldown grows with it. */
  readonly openings: number;
}

export interface Closed extends StateBase {
  readonly kind: 'closed';
  readonly outage?: undefined;
}

interface NotClosed extends StateBase {
  /** Why and when the circuit left `closed`. It is missing if a fleet's document does not say. */
  readonly outage?: Cause | undefined;
}

export interface Open extends NotClosed {
  readonly kind: 'open';
  /** When the cooldown ends. */
  readonly probeAt: number;
}

export interface HalfOpen extends NotClosed {
  readonly kind: 'half-open';
  /** Whether the health check has passed, or a probe has in its place. */
  readonly checked: boolean;
  /** How many probes have passed, and how many have failed. */
  readonly passed: number;
  readonly failed: number;
}

export type State = Closed | Open | HalfOpen;

/**
 * An operator's override. It is kept beside the state and does not replace it, so the state can change during a hold.
 */
export interface Hold extends Cause {
  readonly state: 'open' | 'closed';
  readonly until: number | undefined;
}

export const RELEASED = 'the hold was released';
export const RAN_OUT = 'the hold ran out';

export function timeLeft({ until }: Hold, now: number): number | undefined {
  return until === undefined ? undefined : until - now;
}

/** What an opening depends on besides the state. */
export interface Opening {
  readonly now: number;
  readonly cooldown: Backoff;
  /** From 0 to 1, for the cooldown's jitter. */
  readonly random: number;
  /** The cooldown lasts at least this long. */
  readonly retryAfter: number;
}

/** A circuit that has been closed for this long, and has had a success, is healthy. Its cooldown starts afresh. */
const HEALTHY_AFTER = 30_000;

export function initialState(now: number): Closed {
  return { kind: 'closed', epoch: 0, since: now, reason: 'created', openings: 0 };
}

/** Whether the state comes from `reset()`, the only closing that sets `openings` to 0. No ramp follows a reset. */
export function isReset(state: State): boolean {
  return state.kind === 'closed' && state.openings === 0;
}

/** The state at `now`. No timer ends a cooldown: an open state becomes half-open when it is next read. */
export function stateAt(state: State, now: number): State {
  if (state.kind !== 'open' || now < state.probeAt) return state;
  return {
    kind: 'half-open',
    epoch: state.epoch + 1,
    since: state.probeAt,
    reason: 'the cooldown ended',
    openings: state.openings,
    outage: state.outage,
    checked: false,
    passed: 0,
    failed: 0,
  };
}

/** Opens a closed circuit. `hadSuccess` says whether any call has succeeded since it closed. */
export function tripped(state: Closed, reason: string, hadSuccess: boolean, opening: Opening): Open {
  const wasHealthy = hadSuccess && opening.now - state.since >= HEALTHY_AFTER;
  return opened(wasHealthy ? { ...state, openings: 0 } : state, reason, opening);
}

export function opened(state: State, reason: string, { now, cooldown, random, retryAfter }: Opening): Open {
  const probeAt = now + Math.max(backoffDelay(cooldown, state.openings, random), retryAfter);
  const outage = state.kind === 'closed' ? { reason, since: now } : state.outage;
  return { kind: 'open', epoch: state.epoch + 1, since: now, reason, openings: state.openings + 1, outage, probeAt };
}

export function closed(state: State, reason: string, now: number): Closed {
  return { kind: 'closed', epoch: state.epoch + 1, since: now, reason, openings: state.openings };
}
