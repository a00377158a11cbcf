// The admin API's JSON, shared by the gateway that serves it and by the page and the commands that read it.
// Durations are milliseconds, and times are milliseconds since 1970 on the gateway's clock.
// Names and ids are percent-encoded in the query, never in the path, since a circuit's default name is a URL.
import type { CircuitSnapshot, StateChange } from '../index.js';

/** `GET /api/circuits`; with `?history=1` each circuit has its `history` too. */
export interface CircuitsView {
  readonly now: number;
  readonly circuits: readonly CircuitView[];
}

export interface CircuitView extends CircuitSnapshot {
  /** In a gateway, the service's first URL, without credentials. `hosts` has the others. */
  readonly url?: string | undefined;
  /** The latest first. */
  readonly changes: readonly Change[];
  /**
   * The change that began the outage in progress, if this gateway saw it. Each probe gives the state a new `age` and
   * `reason`, which hide how long the outage has lasted, and its cause.
   */
  readonly opening?: Change | undefined;
  /** One for each second of the last five minutes, oldest first. */
  readonly history?: readonly Sample[];
}

export interface Change extends StateChange {
  readonly at: number;
}

/** The answer to `POST /api/circuits/hold`, `/release` and `/reset`, each with `?name=`. */
export interface CircuitChange extends CircuitView {
  /** False if the fleet's store has not confirmed the change, which may then be in force in this gateway alone. */
  readonly flushed: boolean;
}

/** The calls of one second, in this gateway. */
export interface Sample {
  readonly at: number;
  readonly successes: number;
  /** Throttled calls are included. */
  readonly failures: number;
  readonly refusals: number;
  /** The pacer's limit, while it is at work. */
  readonly limit: number | null;
  /** Entries waiting for this circuit's service, if it has a backlog. */
  readonly pending: number | null;
}

/** The body of `POST /api/circuits/hold`. */
export interface HoldRequest {
  readonly state: 'open' | 'closed';
  readonly for?: number | undefined;
  readonly reason?: string | undefined;
}

/** The body of every answer that is not 2xx. A missing or wrong `Authorization: Bearer` token gets 401. */
export interface Problem {
  readonly title: string;
  readonly status: number;
  readonly detail: string;
  readonly code: string;
}

/** What came of a reload that was applied. */
export interface Reload {
  readonly services: number;
  readonly routes: number;
  /** The config's keys that have changed, and keep their old values until the gateway starts again. */
  readonly needsRestart: readonly string[];
  /** The backlogs that hold entries, and that no route uses now. */
  readonly unusedBacklogs: readonly string[];
}
