/** What each of a backlog's events carries. */
export interface BacklogEvents {
  /** `send` stored an entry for later. */
  queued: { readonly id: string; readonly key: string | undefined };
  /** A stored entry was delivered by this process. */
  replayed: { readonly id: string; readonly key: string | undefined };
  /** An entry became dead, and waits for a person. */
  dead: { readonly id: string; readonly key: string | undefined; readonly error: string };
  /** The store failed, or a listener or classifier threw. */
  error: unknown;
}

export const BACKLOG_EVENTS: readonly (keyof BacklogEvents)[] = ['queued', 'replayed', 'dead', 'error'];
