// The admin API's JSON, shared by the process that serves it and by the page and the commands that read it.
// Durations are milliseconds, and times are milliseconds since 1970 on that process's clock.
// Names and ids are percent-encoded in the query, never in the path, since a circuit's default name is a URL.
import type { CircuitSnapshot, HostSnapshot, StateChange, StateName } from '../index.js';

/** `GET /api/overview`: the least that says how each circuit and group is doing. */
export interface Overview {
  readonly now: number;
  readonly headlines: readonly (Headline | GroupHeadline)[];
  /** In a gateway, how many requests each route with `verify` has refused since the start. */
  readonly refusedSignatures?: readonly { readonly route: string; readonly count: number }[] | undefined;
  /** What needs a look and belongs to no circuit or backlog: the routes that are refusing signatures. */
  readonly concernDetails?: readonly Concern[] | undefined;
}

/** One thing that needs a look. It quotes no entry's id, key, payload, answer or error message. */
export interface Concern {
  readonly kind: ConcernKind;
  /** It is `failing` if calls or entries are not getting through, and nobody has asked for that. */
  readonly severity: 'failing' | 'warning';
  /** The name of the circuit, group, backlog or route. */
  readonly subject: string;
  /** The host or partition within the subject, if it is about one. */
  readonly part?: string | undefined;
  /** A few words, which name neither the subject nor the part, such as "34% of calls fail". */
  readonly summary: string;
  /** Such as "HTTP 500". It is missing where the summary says all that is known. */
  readonly cause?: string | undefined;
}

export type ConcernKind =
  | ('outage' | 'held' | 'failures' | 'throttled' | 'refusals' | 'ramping' | 'paused' | 'operations' | 'disposed')
  | ('host-failing' | 'host-ejected' | 'host-not-ready' | 'store-lost' | 'members' | 'signatures')
  | ('pending' | 'accepts-nothing' | 'behind-dead' | 'dead' | 'undecryptable');

/** A circuit in a few lines. What it has nothing to say of is left out. */
export interface Headline {
  readonly name: string;
  readonly state: StateName;
  /** In a gateway, the service's first URL, without credentials. It need not be the host that a concern is about. */
  readonly url?: string | undefined;
  /** The reason of the hold, or else of the outage, or else of the state. */
  readonly why: string;
  /** How long `why` has applied, by the circuit's clock. */
  readonly lasted: number;
  /** When that began. It is missing if the circuit has a clock of its own. */
  readonly since?: number | undefined;
  /** In an outage, the last failure in words. */
  readonly cause?: string | undefined;
  /** Identifies the hold in force. An action that gives it as `seenHold` is refused if the hold has changed. */
  readonly holdTag?: string | undefined;
  /** Whether it is open or half-open beneath any hold. */
  readonly isInOutage?: true | undefined;
  /** Each of `concernDetails` in a few words. */
  readonly concerns?: readonly string[] | undefined;
  /** What needs a look, the worst first. An outage reads the same whether the state is open or half-open. */
  readonly concernDetails?: readonly Concern[] | undefined;
  /** Why calls are being held back right now, in sentences. */
  readonly heldBack?: readonly string[] | undefined;
}

export interface GroupHeadline {
  readonly name: string;
  /** How many of its circuits are in each state. */
  readonly states: Readonly<Record<StateName, number>>;
  /** How many of them need a look. */
  readonly troubled: number;
  readonly concerns?: readonly string[] | undefined;
  readonly concernDetails?: readonly Concern[] | undefined;
}

/** `GET /api/circuits?name=&find=&history=1&after=`. Each parameter may be left out. */
export interface CircuitsView {
  readonly now: number;
  readonly circuits: readonly CircuitView[];
  readonly groups: readonly GroupView[];
}

/** What this process has seen of a circuit or a group. */
export interface Past {
  /** The latest first. */
  readonly changes: readonly Change[];
  /** The changes of its hosts, its operations or a group's circuits. The latest first. */
  readonly partChanges: readonly Change[];
  /** One for each second of the last five minutes, oldest first. */
  readonly history?: readonly Sample[];
}

export interface CircuitView extends CircuitSnapshot, Headline, Past {
  /** The change that began the outage in progress. It is the snapshot's `outage`, with a time. */
  readonly opening?: Change | undefined;
  /** How many of all its hosts have each role. `hosts` has only some of a long list. */
  readonly hostCounts?: Readonly<Record<HostRole, number>> | undefined;
  readonly hosts: readonly HostView[] | undefined;
  /** Whether it has a health check, which must pass before a probe is let through. */
  readonly hasHealthCheck?: true | undefined;
}

export interface HostView extends HostSnapshot {
  /** What is wrong with it. A host may be failing, and not yet ejected. */
  readonly concern?: Concern | undefined;
}

export type HostRole = 'serving' | 'ejected' | 'standby';

export interface GroupView extends GroupHeadline, Past {
  /** The calls of all its circuits since the admin port began to watch. */
  readonly totals: CircuitSnapshot['totals'];
  /** The first of those that need a look, or of those whose key has the text `find`. */
  readonly members: readonly Headline[];
  /** Whether there are others. */
  readonly hasMore: boolean;
}

export interface Change extends StateChange {
  readonly at: number;
  /** Whether `to` is the state of a hold. A hold may change while the state does not. */
  readonly isHeld?: true | undefined;
  /** The host, operation or key that changed. */
  readonly part?: string | undefined;
  /** How many rounds of probes in a row have failed, if it stands for several. It is the latest of them. */
  readonly repeats?: number | undefined;
}

/** The answer to `POST /api/circuits/hold`, `/release` and `/reset`, each with `?name=`. */
export interface CircuitChange extends CircuitView {
  /** False if the circuit's store has not confirmed the change, which may then be in force in this process alone. */
  readonly flushed: boolean;
}

/** The calls of one second, in this process. */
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
  /** Without it the hold has no end. With `same`, it ends when the hold in force would, or never if that has no end. */
  readonly for?: number | 'same' | undefined;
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

/** `GET /api/access`. */
export interface AccessView {
  /** Whether the request came with the read token, which can neither change anything nor see entries. */
  readonly readOnly: boolean;
}
