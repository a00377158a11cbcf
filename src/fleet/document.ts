import { type Hold, initialState, type Open, type State } from '../breaker/state.js';
import type { LastFailure } from '../breaker/verdict.js';
import { boolean, isObject, list, number, object, oneOf, optional, type Reader, text } from '../support/readers.js';
import { withNote, withoutNote } from './outage-note.js';

/**
 * Raise this with any change to the stored fields, their names included, and go on reading the older formats.
 * Processes of earlier releases then lose the store, so first see whether a separate record (`memory-record.ts`)
 * or a note (`outage-note.ts`) would do.
 */
const FORMAT = 1;

/** All that a fleet shares about one circuit. Times are fleet time: the store's clock plus `skew`. */
export interface Document {
  readonly format: number;
  /** When it was written. */
  readonly at: number;
  /** When the store's clock is set back, this grows by as much, so that fleet time never goes back. */
  readonly skew: number;
  /**
   * The shared state. Its epoch changes only on opening and closing. The epoch is at least the time of that change, so
   * the later of two states has the higher epoch even if the store was wiped between them.
   */
  readonly state: State;
  readonly failure: LastFailure | undefined;
  /** The latest hold, which may have ended (`hold-end.ts`). */
  readonly hold: Hold | undefined;
  /** When a hold was last set or released. */
  readonly holdAt: number;
  /** The trip that is waiting to open the fleet, if there is one. */
  readonly accusation: PendingTrip | undefined;
  /** Failures since any process's last success. */
  readonly streak: number;
  /** The calls since the circuit closed, oldest first. */
  readonly log: readonly CallBucket[];
  /** The processes that wrote most recently, the latest last. */
  readonly members: readonly Member[];
  /** An estimate of how many processes make calls. It is not updated during an outage, when they make none. */
  readonly size: number;
  /** The latency of the probes that last closed the circuit, for a call of the usual cost. Each ramp starts from it. */
  readonly probeLatency: number | undefined;
  /** The processes that want to probe. The first has the turn. */
  readonly queue: Queue;
}

/** A trip that does not open the fleet yet, because another process may still be able to reach the service. */
export interface PendingTrip {
  /** The id of the process that reported it. */
  readonly by: string;
  readonly state: Open;
  readonly failure: LastFailure | undefined;
}

/** The counts of the calls that ended between two times. */
export interface CallBucket {
  readonly from: number;
  readonly to: number;
  readonly calls: number;
  readonly failures: number;
  readonly slow: number;
}

/** What one process last said about itself. */
export interface Member {
  readonly id: string;
  /** The sequence number of its last tally, so that a tally which is sent twice counts once. */
  readonly tally: number;
  readonly at: number;
  /** When its last call succeeded. It is missing if three failures in a row have followed. */
  readonly vouchedAt: number | undefined;
  /** When it last had a success that was slow or followed a failure: a sign of a service that is partly failing. */
  readonly troubledAt: number | undefined;
}

export type Queue = readonly QueueEntry[];

/** One process in the probe queue. */
export interface QueueEntry {
  readonly id: string;
  /** When the entry expires, unless its process renews it. */
  readonly until: number;
  /** Its own calls or probes have failed in this outage. */
  readonly hasFailed: boolean;
  /** It has waiting work, such as a backlog. */
  readonly isWaiting: boolean;
}

export const EMPTY_DOCUMENT: Document = {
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

/** Format 1 has no field for `isWaiting`, so it is a mark after the id. Earlier releases keep the mark, and ignore it. */
const WAITING_MARK = '*';
const readStoredEntry = object({ id, until: time, hasFailed: boolean });
const readQueueEntry: Reader<QueueEntry> = (value, path) => {
  const entry = readStoredEntry(value, path);
  return { ...entry, id: entry.id.replace(WAITING_MARK, ''), isWaiting: entry.id.endsWith(WAITING_MARK) };
};

const readStored = object({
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
  queue: list(readQueueEntry),
});

export function stringifyDocument(document: Document): string {
  const queue = document.queue.map(({ isWaiting, ...entry }) =>
    isWaiting ? { ...entry, id: entry.id + WAITING_MARK } : entry,
  );
  const accusation = document.accusation && { ...document.accusation, ...withNote(document.accusation) };
  return JSON.stringify({ ...document, ...withNote(document), accusation, queue });
}

/** Throws a `NewerFormatError`, or another error if the document is damaged. */
export function parseDocument(json: string): Document {
  const value: unknown = JSON.parse(json);
  if (isObject(value) && typeof value.format === 'number' && value.format > FORMAT) {
    throw new NewerFormatError(`the shared state has format ${value.format}, from a newer Recloser; upgrade this one`);
  }
  const stored = readStored(value, 'document');
  const accusation = stored.accusation && { ...stored.accusation, ...withoutNote(stored.accusation) };
  return { ...stored, ...withoutNote(stored), accusation };
}
