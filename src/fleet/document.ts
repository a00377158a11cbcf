import { type Hold, initialState, type Open, type State } from '../breaker/state.js';
import type { FailureSummary } from '../breaker/verdict.js';
import { boolean, isObject, list, number, object, oneOf, optional, type Reader, text } from '../support/readers.js';

/** Raise it with any change to `Document`, and go on reading the older ones. */
export const FORMAT = 1;

/** All that a fleet shares about one circuit. Times are fleet time: the store's clock plus `skew`. */
export interface Document {
  readonly format: number;
  /** When it was written. */
  readonly at: number;
  /** Grows when the store's clock is set back, so that fleet time never is. */
  readonly skew: number;
  /** Its epoch changes only on opening and closing, and rises with time, so the later of two states can be told. */
  readonly state: State;
  readonly failure: FailureSummary | undefined;
  readonly hold: Hold | undefined;
  /** When a hold was last set or released. */
  readonly holdAt: number;
  readonly accusation: Accusation | undefined;
  /** Failures since any process's last success. */
  readonly streak: number;
  /** The calls since the circuit closed, oldest first. */
  readonly log: readonly Stretch[];
  /** The processes that wrote most recently, the latest last. */
  readonly members: readonly Member[];
  /** A running estimate of how many processes make calls, which stands still through an outage. */
  readonly size: number;
  /** How long the probes took that last closed the circuit. */
  readonly probeLatency: number | undefined;
  /** Who may probe: the first has the turn. */
  readonly queue: readonly Place[];
}

/** An opening that waits to see whether another process can still reach the service. */
export interface Accusation {
  readonly by: string;
  readonly state: Open;
  readonly failure: FailureSummary | undefined;
}

/** The calls that ended within some time. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
  readonly calls: number;
  readonly failures: number;
  readonly slow: number;
}

export interface Member {
  readonly id: string;
  /** The number of its last tally, so that one which is sent twice counts once. */
  readonly tally: number;
  readonly at: number;
  /** Its last success, unless it has been failing since. */
  readonly vouchedAt: number | undefined;
  /** When it last saw the service fail or drag, although it could reach it. */
  readonly troubledAt: number | undefined;
}

export interface Place {
  readonly id: string;
  readonly until: number;
  /** Its own calls or probes have failed in this outage. */
  readonly hasFailed: boolean;
}

export const BLANK: Document = {
  format: FORMAT,
  at: 0,
  skew: 0,
  state: initialState(0),
  failure: undefined,
  hold: undefined,
  holdAt: 0,
  accusation: undefined,
  streak: 0,
  log: [],
  members: [],
  size: 0,
  probeLatency: undefined,
  queue: [],
};

/** The document is from a later release, and must be left as it is. */
export class NewerFormatError extends Error {}

const time = number('a time', () => true);
const count = number('a count', (n) => n >= 0);
const id = text(64);

const common = { epoch: count, since: time, reason: text(1_000), openings: count };
const readClosed = object({ kind: oneOf('closed'), ...common });
const readOpen = object({ kind: oneOf('open'), ...common, probeAt: time });
const readHalfOpen = object({ kind: oneOf('half-open'), ...common, checked: boolean, passed: count, failed: count });
const readState: Reader<State> = (value, path) => {
  const kind = isObject(value) && value.kind;
  return (kind === 'open' ? readOpen : kind === 'half-open' ? readHalfOpen : readClosed)(value, path);
};
const readFailure = optional(object({ name: optional(id), code: optional(id), status: optional(count) }));

const readDocument: Reader<Document> = object({
  format: number(String(FORMAT), (format) => format === FORMAT),
  at: time,
  skew: time,
  state: readState,
  failure: readFailure,
  hold: optional(object({ state: oneOf('open', 'closed'), reason: text(1_000), since: time, until: optional(time) })),
  holdAt: time,
  accusation: optional(object({ by: id, state: readOpen, failure: readFailure })),
  streak: count,
  log: list(object({ from: time, to: time, calls: count, failures: count, slow: count })),
  members: list(object({ id, tally: count, at: time, vouchedAt: optional(time), troubledAt: optional(time) })),
  size: count,
  probeLatency: optional(count),
  queue: list(object({ id, until: time, hasFailed: boolean })),
});

/** Throws a `NewerFormatError`, or another error if the document is damaged. */
export function parseDocument(json: string): Document {
  const value: unknown = JSON.parse(json);
  if (isObject(value) && typeof value.format === 'number' && value.format > FORMAT) {
    throw new NewerFormatError(`the shared state has format ${value.format}, from a newer Recloser; upgrade this one`);
  }
  return readDocument(value, 'document');
}
