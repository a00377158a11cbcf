import type { Message } from './store.js';

/** Which entry an event is about. */
export interface EntryLabels {
  /** The id that `send` or `enqueue` was given, or made up. */
  readonly id: string;
  /** Its key, if it has one. */
  readonly key: string | undefined;
  /** Its partition, in a backlog that has them. */
  readonly partition?: string;
}

/** One call of `deliver`, and what came of it. Durations are milliseconds. */
export interface DeliveryAttempt extends EntryLabels {
  /** 1 for the entry's first attempt, and for its first after a `retry`. */
  readonly attempt: number;
  /** False if `send` was waiting for it. */
  readonly replay: boolean;
  /** What becomes of the entry. `rejected` means that the waiting `send` throws, and the entry is not kept. */
  readonly fate: 'delivered' | 'retry' | 'dead' | 'rejected';
  /** The HTTP status of the answer, if there was one. */
  readonly status: number | undefined;
  /** Why it did not deliver the entry, in one line. It is the entry's `lastError`. */
  readonly error: string | undefined;
  /** How long it took. */
  readonly duration: number;
  /**
   * How long the attempts of its partition, or of a backlog without partitions, have all failed. It counts across
   * processes and restarts, and is 0 after a delivery.
   */
  readonly failingFor: number;
}

/** What each of a backlog's events carries. */
export interface BacklogEvents {
  /** An entry was stored for later, other than in a transaction. */
  queued: EntryLabels;
  /** This process made an attempt, live or as a replay. */
  attempt: DeliveryAttempt;
  /** A stored entry was delivered by this process. */
  replayed: EntryLabels;
  /** An entry became dead, and waits for a person. */
  dead: EntryLabels & { readonly error: string };
  /** The store failed, or a listener or classifier threw. */
  error: unknown;
}

export const BACKLOG_EVENTS: readonly (keyof BacklogEvents)[] = ['queued', 'attempt', 'replayed', 'dead', 'error'];

export function labelsOf({ id, key, partition }: Omit<Message, 'payload'>): EntryLabels {
  return partition ? { id, key, partition } : { id, key };
}
