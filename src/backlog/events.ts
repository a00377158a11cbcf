/** Which entry an event is about. */
export interface EntryLabels {
  /** The id that `send` or `enqueue` was given, or made up. */
  readonly id: string;
  /** Its key, if it has one. */
  readonly key: string | undefined;
  /** Its partition, in a backlog that has them. */
  readonly partition?: string;
}

/** What each of a backlog's events carries. */
export interface BacklogEvents {
  /** An entry was stored for later, other than in a transaction. */
  queued: EntryLabels;
  /** A stored entry was delivered by this process. */
  replayed: EntryLabels;
  /** An entry became dead, and waits for a person. */
  dead: EntryLabels & { readonly error: string };
  /** The store failed, or a listener or classifier threw. */
  error: unknown;
}

export const BACKLOG_EVENTS: readonly (keyof BacklogEvents)[] = ['queued', 'replayed', 'dead', 'error'];
