import { type Backoff, backoffDelay } from './backoff.js';

/** `closed` lets calls through, `open` refuses them, and `half-open` lets a few through as probes. */
export type StateName = 'closed' | 'open' | 'half-open';

interface Common {
  /** Changes with every state change. A result from another epoch moves nothing. */
  readonly epoch: number;
  readonly since: number;
  readonly reason: string;
  /** How often the circuit has opened without a healthy stretch between. The cooldown grows with it. */
  readonly openings: number;
}

export interface Closed extends Common {
  readonly kind: 'closed';
}

export interface Open extends Common {
  readonly kind: 'open';
  readonly probeAt: number;
}

export interface HalfOpen extends Common {
  readonly kind: 'half-open';
  /** Whether the health check has passed. */
  readonly checked: boolean;
  readonly passed: number;
  readonly failed: number;
}

export type State = Closed | Open | HalfOpen;

/** An operator's override. It is kept beside the state, which moves on beneath it. */
export interface Hold {
  readonly state: 'open' | 'closed';
  readonly reason: string;
  readonly since: number;
  readonly until: number | undefined;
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

/** Closed for this long, with calls succeeding, a circuit forgets how far its cooldown had grown. */
const HEALTHY_STRETCH = 30_000;

export function initialState(now: number): Closed {
  return { kind: 'closed', epoch: 0, since: now, reason: 'created', openings: 0 };
}

/** Only `reset` closes a circuit and forgets its openings at once. It is no recovery, so no ramp follows. */
export function isReset(state: State): boolean {
  return state.kind === 'closed' && state.openings === 0;
}

/** No timer ends a cooldown; the next reader does. */
export function stateAt(state: State, now: number): State {
  if (state.kind !== 'open' || now < state.probeAt) return state;
  return {
    kind: 'half-open',
    epoch: state.epoch + 1,
    since: state.probeAt,
    reason: 'the cooldown ended',
    openings: state.openings,
    checked: false,
    passed: 0,
    failed: 0,
  };
}

export function tripped(state: Closed, reason: string, hadSuccess: boolean, opening: Opening): Open {
  const wasHealthy = hadSuccess && opening.now - state.since >= HEALTHY_STRETCH;
  return opened(wasHealthy ? { ...state, openings: 0 } : state, reason, opening);
}

export function opened(state: State, reason: string, { now, cooldown, random, retryAfter }: Opening): Open {
  const probeAt = now + Math.max(backoffDelay(cooldown, state.openings, random), retryAfter);
  return { kind: 'open', epoch: state.epoch + 1, since: now, reason, openings: state.openings + 1, probeAt };
}

export function closed(state: State, reason: string, now: number): Closed {
  return { kind: 'closed', epoch: state.epoch + 1, since: now, reason, openings: state.openings };
}
