import { Circuit } from '../circuit/circuit.js';
import { type CallContext, CircuitContract } from '../circuit/contract.js';
import type { Fate } from '../http/delivery.js';
import { discardResponse } from '../http/discard.js';
import type { Outcome } from '../http/outcome.js';
import {
  boolean,
  callback,
  defaulted,
  delay,
  duration,
  integer,
  list,
  OptionError,
  object,
  optional,
  type Reader,
  reader,
} from '../support/readers.js';
import { isGatewayRequest } from './payload.js';
import type { BacklogStore, Payload } from './store.js';

/** What `deliver` is given beside the payload. */
export interface DeliveryContext extends CallContext {
  /** The same on every attempt. Hand it to the service, so that it can tell duplicates. */
  readonly id: string;
  /** The key that `send` was given, if any. */
  readonly key: string | undefined;
  /** False while `send` is waiting for the result. */
  readonly replay: boolean;
}

export type Deliver = (payload: unknown, context: DeliveryContext) => unknown;

/** An entry that keeps failing while others are delivered dies after so many failures, over at least so long. */
export interface DeadAfter {
  /** How many failures it takes. */
  readonly failures: number;
  /** The least time, in milliseconds, that they must span. */
  readonly over: number;
}

/** The options of `createBacklog`, for payloads of type `T` whose delivery gives an `R`. Durations are milliseconds. */
export interface BacklogOptions<T, R> {
  /** Identifies the backlog in its store. Backlogs with one name share their entries. */
  name: string;
  /** Guards the deliveries, and sets the pace of the replay. */
  circuit: Circuit;
  /** Where the entries are kept: a `sqliteStore` or a `postgresStore`. */
  store: BacklogStore;
  /** Hands one payload to the service. */
  deliver: (payload: T, context: DeliveryContext) => R;
  /** Says what becomes of an entry after an attempt. `undefined` takes the default. */
  classify?: ((outcome: Outcome<Awaited<R>>) => Fate | undefined) | undefined;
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

/** Reads a name, an id or a key. Not every store can keep a NUL, or half of a surrogate pair. */
export const readLabel = reader<string>(
  'well-formed text of 1 to 512 characters, with no NUL',
  (value) => typeof value === 'string' && /^[^\0\p{Surrogate}]{1,512}$/u.test(value),
);

export const readSendOptions: Reader<SendOptions> = object({ id: optional(readLabel), key: optional(readLabel) });

const limitFields = {
  deliveredStatuses: defaulted(list(integer(200, 599), 'a list of HTTP statuses, such as [303]'), []),
  maxEntries: defaulted(integer(1, Number.MAX_SAFE_INTEGER), 10_000_000),
  maxBytes: defaulted(integer(1, Number.MAX_SAFE_INTEGER), 10 * 2 ** 30),
  deadAfter: defaulted(object({ failures: defaulted(integer(1, 1_000_000), 10), over: defaulted(delay, 600_000) }), {}),
  expireAfter: optional(duration),
};

/** The options that can be checked before there is a circuit or a store. */
export const readBacklogLimits = object({ name: readLabel, ...limitFields });

const readFields = object({
  name: readLabel,
  circuit: reader<Circuit>('a circuit from createCircuit', (value) => value instanceof Circuit),
  store: reader<BacklogStore>(
    'a store that syncs to disk, such as sqliteStore(path)',
    (value) => typeof (value as BacklogStore | undefined)?.backlog === 'function',
  ),
  deliver: callback<Deliver>(),
  classify: optional(callback<(outcome: Outcome) => unknown>()),
  ...limitFields,
  resend: defaulted(boolean, true),
  deadHoldsKey: defaulted(boolean, true),
});

/** The checked options, and three functions that are no options, but which the gateway replaces with its own. */
export interface BacklogSettings extends ReturnType<typeof readFields> {
  /**
   * Whether an entry is one for this backlog's `deliver`. A gateway and a program may come to share a backlog's name by
   * mistake, and each must then leave the other's entries alone.
   */
  readonly canRead: (payload: Payload) => boolean;
  /** The kind of call that delivers an entry. By default all of a backlog's deliveries are of one kind. */
  readonly operationOf: (payload: Payload) => string;
  /** Frees the connection behind an outcome that no caller will read, such as that of a replay. */
  readonly discard: (outcome: Outcome) => void;
}

export function readBacklogSettings(options: unknown): BacklogSettings {
  const settings = readFields(options, '');
  if (!settings.resend && !new CircuitContract(settings.circuit).hasHealthCheck) {
    throw new OptionError(
      'resend',
      'is false, so each failed probe would cost an entry; give the circuit a healthCheck',
    );
  }
  return {
    ...settings,
    canRead: (payload) => !isGatewayRequest(payload),
    operationOf: () => settings.name,
    discard: ({ error, value }) => discardResponse(error ?? value),
  };
}
