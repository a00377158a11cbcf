import { CircuitGroup } from '../circuit/adapters/group.js';
import { Circuit } from '../circuit/circuit.js';
import { type CallContext, settingsOf } from '../circuit/contract.js';
import type { Fate } from '../http/delivery.js';
import { discardResponse } from '../http/discard.js';
import type { Outcome } from '../http/outcome.js';
import { type Clock, monotonicClock } from '../support/clock.js';
import {
  boolean,
  callback,
  defaulted,
  delay,
  duration,
  integer,
  isObject,
  list,
  number,
  OptionError,
  object,
  optional,
  type Reader,
  reader,
  refuse,
} from '../support/readers.js';
import { readAnswer } from './answer-text.js';
import { afterMicrotasks } from './event-loop.js';
import { decodePayload, encodePayload } from './payload.js';
import { ReplayRoom } from './replay/room.js';
import type { BacklogStore, Message, Payload, PayloadKind, Query } from './store.js';

/** What `deliver` is given beside the payload. */
export interface DeliveryContext extends CallContext {
  /** The same on every attempt. Hand it to the service, so that it can tell duplicates. */
  readonly id: string;
  /** The key that `send` was given, if any. */
  readonly key: string | undefined;
  /** What the option `partition` gave, if the backlog has it. */
  readonly partition: string | undefined;
  /** False while `send` is waiting for the result. */
  readonly replay: boolean;
  /** On a replay, when the entry was first stored, in milliseconds since 1970. */
  readonly queuedAt: number | undefined;
}

export type Deliver = (payload: unknown, context: DeliveryContext) => unknown;

/** What comes of a `deliver` that returns an `R`: the value of a promise, or the last value of an Observable. */
export type Delivered<R> =
  Awaited<R> extends { subscribe: unknown; forEach(next: (value: infer Last) => void): unknown } ? Last : Awaited<R>;

/** An entry that keeps failing while others are delivered dies after so many failures, over at least so long. */
export interface DeadAfter {
  /** How many failures it takes. */
  readonly failures: number;
  /** The least time, in milliseconds, that they must span. */
  readonly over: number;
}

/** The options of `createBacklog` for a process that stores entries, and leaves their delivery to a worker. */
export interface StoreOnlyOptions<T> extends Pick<BacklogOptions<T, unknown>, 'name' | 'store' | 'partition'> {
  /** Only the worker has a circuit. */
  circuit?: undefined;
  /** Only the worker delivers. */
  deliver?: undefined;
  /** The most entries kept. By default the limit that the worker last ran with. */
  maxEntries?: number | undefined;
  /** The most bytes of payload kept. By default the limit that the worker last ran with. */
  maxBytes?: number | undefined;
}

/** The options of `createBacklog`, for payloads of type `T` whose delivery gives an `R`. Durations are milliseconds. */
export interface BacklogOptions<T, R> {
  /** Identifies the backlog in its store. Backlogs with one name share their entries. */
  name: string;
  /** Guards the deliveries, and sets the pace of the replay. With `partition`, it is a group. */
  circuit: Circuit | CircuitGroup;
  /** Names a payload's partition, such as its customer. Each has its own circuit from the group, pace and order. */
  partition?: ((payload: T) => string) | undefined;
  /** Where the entries are kept: a `sqliteStore` or a `postgresStore`. */
  store: BacklogStore;
  /** Hands one payload to the service. */
  deliver: (payload: T, context: DeliveryContext) => R;
  /** Says what becomes of an entry after an attempt. `undefined` takes the default. */
  classify?: ((outcome: Outcome<Delivered<R>>) => Fate | undefined) | undefined;
  /** Picks what `result(id)` keeps of a delivery: a JSON value of up to 4 KiB, or a promise of one. */
  result?: ((value: Delivered<R>) => unknown) | undefined;
  /** How long the result of a delivered entry is kept. Default a day; 0 keeps none. */
  keepResults?: number | undefined;
  /** HTTP statuses that count as delivered besides 2xx, such as the 303 of a service that redirects to its result. */
  deliveredStatuses?: readonly number[] | undefined;
  /** The most entries kept, the dead included. Default 10,000,000. */
  maxEntries?: number | undefined;
  /** The most bytes of payload kept. Default 10 GiB. */
  maxBytes?: number | undefined;
  /** Default: ten failures, over ten minutes. */
  deadAfter?: Partial<DeadAfter> | undefined;
  /** An entry that has been pending for this long becomes dead. By default none does. */
  expireAfter?: number | undefined;
  /** How long a dead entry is kept. By default for ever. */
  keepDead?: number | undefined;
  /** `true` keeps the process running until `dispose`, as a worker needs. By default a backlog lets it exit. */
  keepAlive?: boolean | undefined;
  /** The longest wait between attempts while nothing is delivered. Default 30 s, or with `partition` an hour. */
  maxGap?: number | undefined;
  /** `false` for a service that cannot tell duplicates: an attempt that may have arrived makes its entry dead. */
  resend?: boolean | undefined;
  /** `false` lets later entries of a key go past a dead one. */
  deadHoldsKey?: boolean | undefined;
}

/** The options of `send`. */
export interface SendOptions {
  /** Identifies the entry. By default a new UUID. */
  id?: string | undefined;
  /** Entries with one key arrive in order, one at a time. */
  key?: string | undefined;
}

/** The options of `enqueue`. */
export interface EnqueueOptions extends SendOptions {
  /** The entry is not delivered for this many milliseconds, up to ten years. Until then it holds up no other. */
  delay?: number | undefined;
  /** On PostgreSQL: a `pg` client with an open transaction, or a function that runs a statement in one. */
  transaction?: { query(sql: string, values: string[]): PromiseLike<unknown> } | Query | undefined;
}

/** The options of `dispose`. */
export interface DisposeOptions {
  /** How many milliseconds the deliveries in flight get to finish, before they are aborted. Default 5 s. */
  grace?: number | undefined;
}

/** A partition is often a customer's endpoint, which may be gone for good. */
const MAX_GAP = { ofBacklog: 30_000, ofPartition: 3_600_000 };

/** Ten years. A time of day that is given as a delay by mistake is longer, and so is refused. */
export const LONGEST_DELAY = 3_653 * 86_400_000;
export const LONGEST_LABEL = 512;
export const DEFAULT_LIMITS = { maxEntries: 10_000_000, maxBytes: 10 * 2 ** 30 };

const LABEL = new RegExp(`^[^\\0\\p{Surrogate}]{1,${LONGEST_LABEL}}$`, 'u');
const isLabel = (value: unknown): value is string => typeof value === 'string' && LABEL.test(value);

/** Reads a name, an id or a key. Not every store can keep a NUL, or half of a surrogate pair. */
export const readLabel = reader<string>(`well-formed text of 1 to ${LONGEST_LABEL} characters, with no NUL`, isLabel);

/** A partition is limited in bytes, since one row of an index has to hold it together with a key. */
export const readPartition = reader<string>(
  `well-formed text of 1 to ${LONGEST_LABEL} bytes, with no NUL`,
  (value) =>
    isLabel(value) && (3 * value.length <= LONGEST_LABEL || new TextEncoder().encode(value).length <= LONGEST_LABEL),
);

/** A query builder that is never executed gives no promise. Without this check, its entry would be lost in silence. */
function mustRun(query: Query, path: string): Query {
  return (sql, values) => {
    const running = query(sql, values);
    if (typeof running?.then === 'function') return running;
    throw new OptionError(
      path,
      'gave no promise, so its statement may not have run; execute it, and return the promise',
    );
  };
}

const readTransaction: Reader<Query> = (value, path) => {
  // Knex's transaction is a function too, but one that builds a query.
  if (typeof value === 'function' && !('raw' in value)) return mustRun(value as Query, path);
  const wanted =
    'the pg client that has the transaction, a function (sql, values) => Promise, or what fromDrizzle, fromKnex, fromKysely or fromPrisma of recloser/postgres gives';
  if (!isObject(value) || typeof value.query !== 'function') refuse(value, path, wanted);
  if ('totalCount' in value) throw new OptionError(path, `is a pool, which has no transaction; give ${wanted}`);
  return (sql, values) => (value.query as Query)(sql, values);
};

const sendFields = { id: optional(readLabel), key: optional(readLabel) };
export const readSendOptions: Reader<SendOptions> = object(sendFields);
const readDelay = number('milliseconds from now, from 0 up to ten years', (ms) => ms >= 0 && ms <= LONGEST_DELAY);
export const readEnqueueOptions = object({
  ...sendFields,
  delay: optional(readDelay),
  transaction: optional(readTransaction),
});
export const readDisposeOptions = object({ grace: defaulted(delay, 5_000) });

const readSize = integer(1, Number.MAX_SAFE_INTEGER);
const limitFields = {
  deliveredStatuses: defaulted(list(integer(200, 599), 'a list of HTTP statuses, such as [303]'), []),
  maxEntries: defaulted(readSize, DEFAULT_LIMITS.maxEntries),
  maxBytes: defaulted(readSize, DEFAULT_LIMITS.maxBytes),
  deadAfter: defaulted(object({ failures: defaulted(integer(1, 1_000_000), 10), over: defaulted(delay, 600_000) }), {}),
  expireAfter: optional(duration),
  keepDead: optional(duration),
  maxGap: optional(duration),
  keepResults: defaulted(delay, 86_400_000),
};

/** The options that can be checked before there is a circuit or a store. */
export const readBacklogLimits = object({ name: readLabel, ...limitFields });

const storingFields = {
  name: readLabel,
  partition: optional(callback<(payload: unknown) => unknown>()),
  store: reader<BacklogStore>(
    'a store that syncs to disk, such as sqliteStore(path)',
    (value) => typeof (value as BacklogStore | undefined)?.backlog === 'function',
  ),
  maxEntries: optional(readSize),
  maxBytes: optional(readSize),
};
const readStoringFields = object(storingFields);

const OR_NEITHER = 'or leave out both circuit and deliver, for a backlog that only stores';

const fields = {
  ...storingFields,
  circuit: reader<Circuit | CircuitGroup>(
    `a circuit from createCircuit or a group from createCircuitGroup, ${OR_NEITHER}`,
    (value) => value instanceof Circuit || value instanceof CircuitGroup,
  ),
  deliver: reader<Deliver>(`a function, ${OR_NEITHER}`, (value) => typeof value === 'function'),
  classify: optional(callback<(outcome: Outcome) => unknown>()),
  result: optional(callback<(value: unknown) => unknown>()),
  ...limitFields,
  resend: defaulted(boolean, true),
  deadHoldsKey: defaulted(boolean, true),
  keepAlive: defaulted(boolean, false),
};
const readFields = object(fields);

/** The checked options of storing, and what follows from them. A backlog that only stores has no others. */
export interface StoringSettings extends ReturnType<typeof readStoringFields> {
  /** The clock of the circuit or the group, if there is one. */
  readonly clock: Clock;
  /** The option `partition`, with its answer checked. */
  readonly partitionOf: ((payload: unknown) => string) | undefined;
  /**
   * The kind of payload that this program stores. A gateway and a program may come to share a backlog's name by mistake,
   * and each then neither delivers nor expires the other's entries.
   */
  readonly payloadKind: PayloadKind;
  /** Turns what was sent into what is stored, and back for `deliver`. Each gives a copy, which its taker may change. */
  readonly encode: (value: unknown) => Payload;
  readonly decode: (payload: Payload) => unknown;
  /** A commit or a look-up waits for this before it starts, so that more work can share it. */
  readonly gather: () => Promise<unknown> | undefined;
}

/** Those of a backlog that delivers. The gateway replaces the ones that concern payloads and answers with its own. */
export interface BacklogSettings extends ReturnType<typeof readFields>, Omit<StoringSettings, keyof typeof fields> {
  readonly maxGap: number;
  /** The memory for the payloads that are being replayed. */
  readonly room: ReplayRoom;
  /** Whether a payload of this program's kind is whole, and in a format that it knows. */
  readonly canRead: (payload: Payload) => boolean;
  /** The kind of call that delivers an entry. By default all of a backlog's deliveries are of one kind. */
  readonly operationOf: (payload: Payload) => string;
  /** Replaces the circuit's timeout for each delivery. */
  readonly timeout?: number | false | undefined;
  /** Reads the start of the body of an outcome that has a status, until `signal` aborts. `discard` follows it. */
  readonly readAnswer: (outcome: Outcome, signal: AbortSignal) => Promise<Uint8Array | string | undefined>;
  /** What a delivered entry's result keeps besides its status and times. `picked` is the JSON from the option `result`. */
  readonly keptOf: (message: Message, picked: string | undefined) => Record<'key' | 'result', string | undefined>;
  /** Frees the connection behind an outcome that no caller will read, such as that of a replay. */
  readonly discard: (outcome: Outcome) => void;
}

export function isStoreOnly(options: unknown): options is Record<string, unknown> {
  return isObject(options) && options.circuit === undefined && options.deliver === undefined;
}

export function readStoringSettings(options: Record<string, unknown>): StoringSettings {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  for (const [name] of given) {
    if (name in fields && !(name in storingFields)) {
      throw new OptionError(name, 'has no effect without circuit and deliver; give it to the backlog that delivers');
    }
  }
  const settings = readStoringFields(Object.fromEntries(given), '');
  return { ...settings, ...forStoring(settings), clock: monotonicClock };
}

function forStoring({ name, partition }: ReturnType<typeof readStoringFields>) {
  return {
    partitionOf: partition && ((payload) => readPartition(partition(payload), 'partition()')),
    payloadKind: 'value',
    encode: (value) => encodePayload(name, value),
    decode: decodePayload,
    gather: afterMicrotasks,
  } satisfies Partial<StoringSettings>;
}

export function readBacklogSettings(options: unknown): BacklogSettings {
  const settings = readFields(options, '');
  const { circuit, partition } = settings;
  const { clock, healthCheck } = settingsOf(circuit);
  if (partition && circuit instanceof Circuit) {
    throw new OptionError(
      'circuit',
      'is one circuit, and each partition needs its own; give a group from createCircuitGroup',
    );
  }
  if (!partition && circuit instanceof CircuitGroup) {
    throw new OptionError('partition', "is missing; with a group, give a function that names a payload's circuit");
  }
  if (/GeneratorFunction]$/.test(Object.prototype.toString.call(settings.deliver))) {
    throw new OptionError('deliver', 'is a generator function, whose body would never run; give an async function');
  }
  if (!settings.resend && !healthCheck) {
    throw new OptionError(
      'resend',
      'is false, so each failed probe would cost an entry; give the circuit a healthCheck',
    );
  }
  return {
    ...settings,
    ...forStoring(settings),
    clock,
    maxGap: settings.maxGap ?? (partition ? MAX_GAP.ofPartition : MAX_GAP.ofBacklog),
    room: new ReplayRoom(256 * 2 ** 20),
    canRead: () => true,
    readAnswer,
    keptOf: ({ key }, result) => ({ key, result }),
    operationOf: () => settings.name,
    discard: ({ error, value }) => discardResponse(error ?? value),
  };
}
