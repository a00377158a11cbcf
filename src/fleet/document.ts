// What a fleet stores about one circuit, as JSON: the fields, and their reader.
import { type Cause, type Hold, initialState, type Open, RAN_OUT, RELEASED, type State } from '../breaker/state.js';
import type { LastFailure } from '../breaker/verdict.js';
import type { Ceiling } from '../pacer/ceiling.js';
import type { Plan } from '../pacer/share.js';
import { boolean, isObject, list, number, object, oneOf, optional, type Reader, text } from '../support/readers.js';

/**
 * A process ignores the fields that it does not know, and leaves them out when it writes. So an optional field that may
 * be lost can be added within a format. Any other change needs a new format, and a conversion such as `format-1.ts`.
 * Processes of earlier releases then lose the store.
 */
export const FORMAT = 2;

/** The longest name of an operation in a fleet's memory. */
export const LONGEST_OPERATION = 128;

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
  /** The latest hold, or its release. It stays when it has ended, so that a later process knows how and when it did. */
  readonly hold: Hold | Release | undefined;
  /** When a hold was last set or released. */
  readonly holdAt: number;
  /** The trip that is waiting to open the fleet, if there is one. */
  readonly pendingTrip: PendingTrip | undefined;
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
  /** The latest leader of the ramp since the circuit closed. */
  readonly lead: Lead | undefined;
  /** It is missing until the first outage. */
  readonly memory: FleetMemory | undefined;
}

/** An operator has ended a hold. */
export interface Release {
  readonly state: 'released';
  readonly since: number;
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
  readonly succeededAt: number | undefined;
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

/** The lease of the process that leads the ramp, and its plan. */
export interface Lead extends Plan {
  readonly by: string;
  readonly until: number;
}

/** An outage that began in a fleet's ramp. */
export interface Fall {
  /** The calls that the whole fleet had in flight. */
  readonly level: number;
  /** It bounds them in the next ramp. */
  readonly ceiling: Omit<Ceiling, 'since'> | undefined;
}

/** What the fleet remembers of its healthy service, from before the latest outage. */
export interface FleetMemory {
  /** The closed epoch that it describes. */
  readonly epoch: number;
  /** When that epoch ended. */
  readonly at: number;
  /** The most calls that the service handled at once from the whole fleet. */
  readonly fleetPeak: number;
  /** The mean of its calls in flight. Release 0.2.0 did not store it. */
  readonly load: number | undefined;
  /** It is set if the epoch ended in the fleet's ramp. */
  readonly fall: Fall | undefined;
  /** The rest is a `Usual`, pooled from the first processes to write. */
  readonly samples: number;
  readonly peak: number;
  readonly latency: number;
  readonly variance: number;
  readonly operations: readonly { readonly name: string; readonly latency: number }[];
}

export const EMPTY_DOCUMENT: Document = {
  format: FORMAT,
  at: 0,
  skew: 0,
  state: initialState(0),
  failure: undefined,
  hold: undefined,
  holdAt: 0,
  pendingTrip: undefined,
  streak: 0,
  log: [],
  members: [],
  size: 0,
  probeLatency: undefined,
  queue: [],
  lead: undefined,
  memory: undefined,
};

/** The document's hold, unless it was released or has run out by `now`. */
export function holdInForce({ hold }: Document, now: number): Hold | undefined {
  return hold && hold.state !== 'released' && now < (hold.until ?? Infinity) ? hold : undefined;
}

/** How and when the document's hold ended, if it has by `now`. */
export function holdEnd({ hold }: Document, now: number): Cause | undefined {
  if (hold?.state === 'released') return { reason: RELEASED, since: hold.since };
  return hold?.until !== undefined && hold.until <= now ? { reason: RAN_OUT, since: hold.until } : undefined;
}

/** The document is from a later release, and must be left as it is. */
export class NewerFormatError extends Error {}

/** Throws a `NewerFormatError`, or another error if the document is damaged. */
export function parseDocument(json: string): Document {
  const value: unknown = JSON.parse(json);
  if (isObject(value) && typeof value.format === 'number' && value.format > FORMAT) {
    throw new NewerFormatError(`the shared state has format ${value.format}, from a newer Recloser; upgrade this one`);
  }
  return readDocument(value, 'document');
}

/** Reads these fields of an object, and ignores any others. */
function fields<T>(readers: { [Name in keyof T]: Reader<T[Name]> }): Reader<T> {
  const read = object(readers);
  const names = Object.keys(readers);
  return (value, path) => {
    if (!isObject(value)) return read(value, path);
    const known: Record<string, unknown> = {};
    for (const name of names) known[name] = value[name];
    return read(known, path);
  };
}

const time = number('a time', () => true);
const amount = number('an amount', (n) => n >= 0);
const positive = number('a positive amount', (n) => n > 0);
const id = text(64);

const cause = { reason: text(1_000), since: time };
const anyState = { ...cause, epoch: amount, openings: amount };
const notClosed = { ...anyState, outage: optional(fields(cause)) };
const readClosed = fields({ kind: oneOf('closed'), ...anyState });
const readOpen = fields({ kind: oneOf('open'), ...notClosed, probeAt: time });
const readHalfOpen = fields({
  kind: oneOf('half-open'),
  ...notClosed,
  checked: boolean,
  passed: amount,
  failed: amount,
});
const readState: Reader<State> = (value, path) => {
  const kind = isObject(value) && value.kind;
  return (kind === 'open' ? readOpen : kind === 'half-open' ? readHalfOpen : readClosed)(value, path);
};

const readSummary = fields({ name: optional(id), code: optional(id), status: optional(amount) });
const readFailure = optional(fields({ summary: readSummary, at: optional(time) }));

const readHold = fields({ state: oneOf('open', 'closed'), ...cause, until: optional(time) });
const readRelease = fields({ state: oneOf('released'), since: time });
const readHoldOrRelease: Reader<Hold | Release> = (value, path) =>
  (isObject(value) && value.state === 'released' ? readRelease : readHold)(value, path);

const readMemory: Reader<FleetMemory> = fields({
  epoch: amount,
  at: time,
  fleetPeak: amount,
  load: optional(amount),
  fall: optional(fields({ level: amount, ceiling: optional(fields({ start: positive, doublingTime: positive })) })),
  samples: positive,
  peak: amount,
  latency: positive,
  variance: amount,
  operations: list(fields({ name: text(LONGEST_OPERATION), latency: positive })),
});

/** A damaged memory must not take the state and the hold with it. Losing it costs only a slower ramp. */
const readMemoryIfWhole: Reader<FleetMemory | undefined> = (value, path) => {
  try {
    return optional(readMemory)(value, path);
  } catch {
    return undefined;
  }
};

const readDocument: Reader<Document> = fields({
  format: number(String(FORMAT), (format) => format === FORMAT),
  at: time,
  skew: time,
  state: readState,
  failure: readFailure,
  hold: optional(readHoldOrRelease),
  holdAt: time,
  pendingTrip: optional(fields({ by: id, state: readOpen, failure: readFailure })),
  streak: amount,
  log: list(fields({ from: time, to: time, calls: amount, failures: amount, slow: amount })),
  members: list(fields({ id, tally: amount, at: time, succeededAt: optional(time), troubledAt: optional(time) })),
  size: amount,
  probeLatency: optional(amount),
  queue: list(fields({ id, until: time, hasFailed: boolean, isWaiting: boolean })),
  lead: optional(
    fields({
      by: id,
      until: time,
      window: positive,
      part: amount,
      latency: positive,
      hasWork: boolean,
      measuredAt: time,
    }),
  ),
  memory: readMemoryIfWhole,
});
