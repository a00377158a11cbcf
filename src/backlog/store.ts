// The contract between a backlog and its store. A store keeps entries atomically and holds no policy: each limit,
// delay and decision comes with the request. Times cross as ages and delays, since only the store's clock is shared.

/** Where backlogs keep their entries: `sqliteStore(path)` or `postgresStore(pool)`. */
export interface BacklogStore {
  /** The storage of one backlog. It is created by the first write. */
  backlog(name: string): BacklogStorage;
  /** The backlogs that hold entries, by name. */
  backlogs(): Promise<readonly StoredBacklog[]>;
}

/** A backlog that a store holds, with its counts. */
export interface StoredBacklog {
  /** The name that `createBacklog` was given. */
  readonly name: string;
  /** The entries that are still to be delivered. */
  readonly pending: number;
  /** The entries that wait for a person to retry or drop them. */
  readonly dead: number;
}

export interface BacklogStorage {
  /**
   * Applies a batch in one transaction, in the order of its fields, and resolves once that is synced to disk.
   * Just before `replay`, it takes over the claims that have run out, and then expires entries.
   */
  commit(batch: Batch): Promise<Receipt>;
  get(id: string): Promise<(EntrySummary & { readonly payload: Payload }) | undefined>;
  /** Pending entries before dead ones, and the oldest first. */
  list(query: ListQuery): Promise<EntryPage>;
  /** Makes unclaimed entries pending and due, as if newly stored but in their old place in their key. Counts them. */
  retry(selection: Selection): Promise<number>;
  /** Removes unclaimed entries, and counts them. Here and in `retry`, a claim that has run out is no claim. */
  drop(selection: Selection): Promise<number>;
}

export interface Payload {
  /** How to turn the bytes back into what was sent. */
  readonly format: 'json' | 'bytes' | 'buffer';
  readonly bytes: Uint8Array;
}

/** What one send asks to have delivered. Once it is stored, it is an entry. */
export interface Message {
  readonly id: string;
  readonly key: string | undefined;
  readonly payload: Payload;
}

/** What an attempt that did not deliver leaves on an entry. */
export interface FailedAttempt {
  /** `dead`, or how long until the entry is due again. */
  readonly next: number | 'dead';
  /** Like ids and keys, `error` has no NUL and no half of a surrogate pair. */
  readonly failure: { readonly error: string; readonly streak: number; readonly ownFailures: number };
}

export interface Addition extends Message {
  /** Claims the entry, if no other of its key is stored. */
  readonly claim?: boolean | undefined;
  /** What came of an attempt made before it was stored. Never together with `claim`. */
  readonly failedAttempt?: FailedAttempt | undefined;
}

/** Ends a claim. It does nothing unless the batch's owner still holds it, and so is safe to repeat. */
export interface Settlement {
  readonly seq: number;
  /** `release` is for a claim that was not used: the entry keeps its history and its place in the queue. */
  readonly result: 'remove' | 'release' | FailedAttempt;
  /**
   * Applies `result` only if the same message was added again during the claim, since that sender was told `queued`.
   * Otherwise the entry is removed.
   */
  readonly onlyIfRepeated?: boolean | undefined;
}

/**
 * Which unclaimed entries to take, of those with nothing ahead in their key.
 * `oldest`: those due, the longest due first. `newest`: the untried, latest first, and then as `oldest`.
 * `least-tried`: by attempts and then by age, due or not.
 */
export type ClaimOrder = 'oldest' | 'newest' | 'least-tried';

export interface Terms {
  /** Who is writing: one backlog object in one process. */
  readonly owner: string;
  /** How long the claims and the lease that this batch takes or renews will last. */
  readonly claimFor: number;
  readonly maxEntries: number;
  readonly maxBytes: number;
  /** If false, an entry loses its key as it dies, so that the next of that key can go. */
  readonly deadHoldsKey: boolean;
  /** Unclaimed entries that have been pending for this long die, with the last error `expired`. */
  readonly expireAfter: number | undefined;
}

export interface Batch {
  readonly terms: Terms;
  /** When the batch was made, by the owner's monotonic clock. A store compares it with its own clock to notice a jump. */
  readonly sentAt?: number | undefined;
  /** Something was delivered since the owner's last batch. Recorded only while entries are pending. */
  readonly delivered?: boolean | undefined;
  readonly settle?: readonly Settlement[] | undefined;
  /** Claims to extend. */
  readonly renew?: readonly number[] | undefined;
  readonly add?: readonly Addition[] | undefined;
  /** Ends the backoff of up to `SWEEP_SIZE` entries, the soonest due first. The rest come due by themselves. */
  readonly wake?: boolean | undefined;
  /** Takes or keeps the replay lease, if nobody else has it, and claims under it. Without it, the lease is freed. */
  readonly replay?: ClaimRequest | undefined;
}

export interface ClaimRequest {
  /** The most entries to claim. */
  readonly claim: number;
  /** No further entry is claimed once their payloads come to this much. */
  readonly bytes: number;
  readonly order: ClaimOrder;
}

/** The most entries that one batch expires, wakes or takes over. A batch that expires this many claims none. */
export const SWEEP_SIZE = 1_000;

/** `Overview.ready` counts no further than this. */
export const READY_LOOKAHEAD = 256;

export interface Receipt {
  /** Of the claims to renew, those that the owner no longer has. */
  readonly lost: readonly number[];
  /** One for each addition. */
  readonly added: readonly Added[];
  /** Entries whose claim had run out. They are now the owner's to settle. */
  readonly abandoned: readonly Claimed[];
  readonly expired: readonly EntrySummary[];
  readonly claimed: readonly (Claimed & Message)[];
  readonly overview: Overview;
}

export type Added =
  | { readonly status: 'stored' | 'claimed'; readonly seq: number }
  | { readonly status: 'exists'; readonly entry: Message; readonly isDead: boolean }
  | { readonly status: 'full' };

/** What the backlog's policy remembers of an entry's attempts. */
export interface History {
  readonly attempts: number;
  /**
   * The failures in a row, by which the entry's backoff grows. A failure as a probe does not count. The count starts
   * afresh with the first failure after the circuit has closed again.
   */
  readonly streak: number;
  /** The failures that came while others were delivered, and so count towards `deadAfter`. Stores call them `strikes`. */
  readonly ownFailures: number;
  /** The status of its latest attempt, if that was a denial such as a 404. */
  readonly deniedWith: number | undefined;
  /** Whether its process stopped during its latest attempt. */
  readonly wasAbandoned: boolean;
  readonly lastError: string | undefined;
  readonly sinceFailure: number | undefined;
  readonly sinceFirstOwnFailure: number | undefined;
  /** Whether any process delivered anything after its last failure. */
  readonly isOvertaken: boolean;
}

export interface Claimed {
  /** Rises in the order of storing, and is never used twice. */
  readonly seq: number;
  readonly id: string;
  readonly key: string | undefined;
  readonly history: History;
}

export interface Overview {
  readonly pending: number;
  readonly dead: number;
  /** The size of all payloads. */
  readonly bytes: number;
  /** The age of the oldest pending entry. */
  readonly oldestAge: number | undefined;
  /** How many entries could be claimed now. */
  readonly ready: number;
  /** How long until the first entry that is backing off is due. */
  readonly nextDueIn: number | undefined;
  readonly hasClaims: boolean;
  readonly lease: 'ours' | 'theirs' | 'free';
}

/** An entry without its payload. Durations are milliseconds. */
export interface EntrySummary {
  /** The id that `send` was given, or made up. */
  readonly id: string;
  /** Entries with one key arrive in order. */
  readonly key: string | undefined;
  /** A dead entry is not sent again until it is retried. */
  readonly state: 'pending' | 'dead';
  /** The size of its payload. */
  readonly bytes: number;
  /** The time since it was stored, or last retried by a person. */
  readonly age: number;
  /** Attempts that did not deliver it, in that time. */
  readonly attempts: number;
  /** Why its latest attempt did not deliver it. */
  readonly lastError: string | undefined;
}

export interface ListQuery {
  readonly state: 'pending' | 'dead' | undefined;
  readonly limit: number;
  readonly after: Position | undefined;
}

/** A place in a listing: 1 if dead, when the entry was queued, and its `seq`. */
export type Position = readonly [dead: number, queuedAt: number, seq: number];

export interface ListedEntry extends EntrySummary, Pick<History, 'deniedWith'> {
  /** An earlier entry has the same key. */
  readonly isBlocked: boolean;
}

export interface EntryPage {
  readonly entries: readonly ListedEntry[];
  /** Where the next page starts, if there is one. */
  readonly next: Position | undefined;
}

/** One entry, or so many of the oldest dead ones. */
export type Selection = { readonly id: string } | { readonly dead: number };
