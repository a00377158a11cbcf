// The contract between a backlog and its store. A store keeps entries atomically and holds no policy: each limit,
// delay and decision comes with the request. Times cross as ages and delays, since only the store's clock is shared.

/** Where backlogs keep their entries: `sqliteStore(path)` or `postgresStore(pool)`. */
export interface BacklogStore {
  /** The storage of one backlog. It is created by the first write. */
  backlog(name: string): BacklogStorage;
  /** The backlogs that hold entries or have a pause, by name. */
  backlogs(): Promise<readonly StoredBacklog[]>;
  /** What an idle process needs to know of each backlog. It writes nothing, and reads no entry or partition. */
  poll(): Promise<readonly PolledBacklog[]>;
  /** Names backlogs that a transaction has enqueued to, until the returned function is called. It may miss some. */
  onEnqueue?(listener: (backlog: string) => void): () => void;
}

/** An idle process commits if its backlog has work, or a revision other than that of its last receipt. */
export interface PolledBacklog {
  readonly name: string;
  /** Whether a commit would find something to do. What is scheduled for later, or paused, is no work. */
  readonly hasWork: boolean;
  /** As in `Overview`. */
  readonly revision: number;
}

/** A backlog that a store holds, with its counts. */
export interface StoredBacklog {
  /** The name that `createBacklog` was given. */
  readonly name: string;
  /** The entries that are still to be delivered. */
  readonly pending: number;
  /** The entries that wait for a person to retry or drop them. */
  readonly dead: number;
  /** The entries whose delay has not ended. */
  readonly scheduled: number;
  /** Whether the whole backlog is paused. */
  readonly paused: boolean;
  /** How many of its partitions are paused. */
  readonly pausedPartitions: number;
}

export interface BacklogStorage {
  /**
   * Applies a batch in one transaction, in the order of its fields, and resolves once that is synced to disk.
   * Before `add`, it takes in what transactions have enqueued, and the scheduled entries that are due. Before `replay`,
   * it takes over the claims that have run out, expires entries, and removes those that have outlived `keepDead`.
   */
  commit(batch: Batch): Promise<Receipt>;
  /** Adds a message in the caller's transaction. A store that cannot join one has no such method. */
  enqueue?(enqueuing: Enqueuing): Promise<Enqueued>;
  /** Wakes the backlog's other processes before their next poll. A store that cannot has no such method. */
  announce?(): void;
  result(id: string): Promise<EntryResult | undefined>;
  /** Those of the ids for which `get` would find an entry. */
  storedAmong(ids: readonly string[]): Promise<readonly string[]>;
  summary(id: string): Promise<EntrySummary | undefined>;
  /** With `payloadBytes`, which is at least 1, a longer payload is cut to that length. */
  get(id: string, payloadBytes?: number): Promise<(EntrySummary & { readonly payload: Payload }) | undefined>;
  /**
   * Pending entries before dead ones, and the oldest first, unless the query has another `order`. A key's are in its order.
   * Scheduled entries are listed only if the query asks for that state, the soonest due first.
   */
  list(query: ListQuery): Promise<EntryPage>;
  /** The dead entries by their cause, the most common first. */
  causes(filter: EntryFilter): Promise<readonly DeadCause[]>;
  /** The partitions that hold entries or are paused, the one with the oldest pending entry first. */
  partitions(limit: number, only?: { readonly paused?: boolean | undefined }): Promise<readonly PartitionStats[]>;
  /**
   * The partitions that have held-up, dead or scheduled entries, or a pause. Those that are held up and not paused come
   * first, the one with the most pending entries ahead. `waiting` says when an entry is held up.
   */
  standings(query: StandingsQuery): Promise<readonly PartitionStanding[]>;
  /**
   * Counts the pending entries, apart from those in their first attempt. It gives 0 if none is held up. An entry is
   * held up once it has failed, or if it is unclaimed `grace` milliseconds after it was stored.
   */
  waiting(grace: number): Promise<number>;
  /**
   * Makes unclaimed entries pending and due, as if newly stored but in their old place in their key. Counts them.
   * A scheduled entry, which only its id selects, joins the end of its key.
   */
  retry(selection: Selection): Promise<number>;
  /** Removes unclaimed entries, and counts them. Here and in `retry`, a claim that has run out is no claim. */
  drop(selection: Selection): Promise<number>;
  /**
   * Stops all claims in a partition, or without one in the whole backlog, until `resume`. Claims that are held stay.
   * The pause of the backlog and those of its partitions are independent. Tells whether it changed anything.
   */
  pause(partition?: string): Promise<boolean>;
  /** Ends that pause, and the gaps of the partitions that it held. Tells whether there was such a pause. */
  resume(partition?: string): Promise<boolean>;
  /**
   * Takes one short step of removing the matching entries, in every state, and then their results. Call it again with
   * each step's `next`. A key loses its last entries first, so an erasure that stops early leaves no hole in a key.
   */
  erase(selector: EraseSelector, next?: number): Promise<EraseStep>;
}

/** At least one of the two is given, and neither is ''. With both, an entry must match both. */
export type EraseSelector = Pick<EntryFilter, 'key' | 'partition'>;

export interface EraseStep {
  /** How many this step removed. */
  readonly entries: number;
  readonly results: number;
  /**
   * In the last step of an erasure by partition, the entries that have no partition yet, and so may belong to this one.
   * Commits with `isPartitioned` hand them over to be assigned.
   */
  readonly unassigned: number;
  /** It is undefined once nothing that matches is left. */
  readonly next: number | undefined;
}

export interface Payload {
  /** How to turn the bytes back into what was sent. */
  readonly format: 'json' | 'bytes' | 'buffer';
  readonly bytes: Uint8Array;
}

/** What a program has to understand to deliver a payload: any value, or a gateway's request in its first format. */
export type PayloadKind = 'value' | 'request-1';

/** What one send asks to have delivered. Once it is stored, it is an entry. */
export interface Message {
  readonly id: string;
  readonly key: string | undefined;
  /** A key orders entries within their partition only. No partition and '' are the same. */
  readonly partition?: string | undefined;
  readonly payload: Payload;
}

/** Runs a statement in the caller's transaction. Its placeholders are `$1` and `$2`. */
export type Query = (sql: string, values: string[]) => PromiseLike<unknown>;

export interface Enqueuing extends Pick<Terms, 'maxEntries' | 'maxBytes'> {
  readonly message: Message;
  /** Only an id that the caller chose can be stored already. */
  readonly hasOwnId: boolean;
  /** As in `Addition`. It counts from the call, and not from the end of the transaction. */
  readonly delay?: number | undefined;
  readonly query: Query;
}

export type Enqueued = 'stored' | 'full' | 'conflict' | 'dead';

/** The first four are what an attempt meant. The others befell the entry in the store. */
export type FailureKind =
  'failed' | 'denied' | 'redirected' | 'rejected' | 'abandoned' | 'unreadable' | 'expired' | 'conflict';

/** What an attempt that did not deliver leaves on an entry. */
export interface FailedAttempt {
  /** `dead`, or how long until the entry is due again. */
  readonly next: number | 'dead';
  /**
   * Like ids and keys, its text has no NUL and no half of a surrogate pair. `EntrySummary` and `History` explain it.
   */
  readonly failure: {
    readonly error: string;
    readonly kind: FailureKind;
    readonly cause: string;
    readonly status?: number | undefined;
    readonly answer?: string | undefined;
    readonly streak: number;
    readonly ownFailures: number;
  };
}

/** What is kept of a delivered entry. `EntryResult` explains it, and `result` is its `value` as JSON. */
export interface KeptResult extends Pick<EntryResult, 'key' | 'attempts' | 'status' | 'queuedAt'> {
  readonly id: string;
  /** The entry that was delivered, if it was stored. The result is kept only if that entry has not been erased. */
  readonly seq?: number | undefined;
  /** The entry's key, where `key` must not show it. Only its digest is kept, by which `erase` finds the result. */
  readonly secretKey?: string | undefined;
  readonly partition: string;
  readonly result: string | undefined;
}

/** Moves an entry from the partition '' to its own. */
export interface Assignment {
  readonly seq: number;
  readonly partition: string;
}

export interface Addition extends Message {
  /** If above 0, the entry is scheduled, and joins its key this much later. Never with `claim` or `failedAttempt`. */
  readonly delay?: number | undefined;
  /** Claims the entry, if no other of its key is stored and it is not paused. */
  readonly claim?: boolean | undefined;
  /** Adds nothing if a result is kept for its id. */
  readonly once?: boolean | undefined;
  /** What came of an attempt made before it was stored. Never together with `claim`. */
  readonly failedAttempt?: FailedAttempt | undefined;
  /** Other forms of its id and its key, as under an older encryption key. One that is stored takes their place. */
  readonly aliases?: Readonly<Record<'ids' | 'keys', readonly string[]>> | undefined;
  /** By default, that of the batch's terms. */
  readonly payloadKind?: PayloadKind | undefined;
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
  /** If false, the commit takes over no claim, and its receipt has no `unassigned`, `partitions` or `pauses`. */
  readonly delivers?: boolean | undefined;
  /** Where this or one of the next two is undefined, the value that the backlog last ran with applies, or the default. */
  readonly maxEntries: number | undefined;
  readonly maxBytes: number | undefined;
  /** If false, an entry loses its key as it dies, so that the next of that key can go. */
  readonly deadHoldsKey: boolean | undefined;
  /** Unclaimed entries of the `payloadKind` that have been pending for this long die, with the last error `expired`. */
  readonly expireAfter: number | undefined;
  /** Entries of the `payloadKind` that have been dead for this long are removed. */
  readonly keepDead?: number | undefined;
  /** The kind of the entries that the owner adds. */
  readonly payloadKind: PayloadKind;
  /** Further kinds that the owner can read. Their entries expire and are removed as those of `payloadKind` are. */
  readonly otherKinds?: readonly PayloadKind[] | undefined;
  readonly keepResults: number;
  readonly maxResults: number;
  /** Whether the owner gives entries their partitions, and so wants to see those that have none. */
  readonly isPartitioned: boolean;
}

export interface Batch {
  readonly terms: Terms;
  /**
   * When the batch was made, by the owner's monotonic clock. A store compares it with its own clock to notice a jump.
   */
  readonly sentAt?: number | undefined;
  /** Something was delivered since the owner's last batch. Recorded only while entries are pending. */
  readonly delivered?: boolean | undefined;
  readonly settle?: readonly Settlement[] | undefined;
  readonly results?: readonly KeptResult[] | undefined;
  /** Claims to extend. */
  readonly renew?: readonly number[] | undefined;
  readonly assign?: readonly Assignment[] | undefined;
  readonly add?: readonly Addition[] | undefined;
  readonly replay?: readonly ReplayRequest[] | undefined;
  /** The `heard` of the owner's last receipt. */
  readonly since?: NewsPosition | undefined;
  /** The `overview.revision` of the owner's last receipt. */
  readonly pausesSince?: number | undefined;
  /** Leaves what transactions have enqueued to a later commit. Never together with `add`, which must not pass those. */
  readonly skipsInbox?: boolean | undefined;
  /** Whether the overview must count enqueued entries even when there are too many for this commit to take in. */
  readonly wantsCounts?: boolean | undefined;
}

/** What a commit does for one partition. Whatever that is, the receipt has a view of the partition. */
export interface ReplayRequest extends Partial<ClaimRequest> {
  readonly partition: string;
  /** Ends the backoff of up to `SWEEP_SIZE` entries, the soonest due first. The rest come due by themselves. */
  readonly wake?: boolean | undefined;
  /** `take` takes or renews the partition's lease, if nobody else has it, and claims under it. */
  readonly lease?: 'take' | 'free' | undefined;
  /**
   * Claims up to this many more of the oldest entries, within `PREFETCH_BYTES`, and marks those claims as prefetched.
   * If one runs out before it is renewed, its entry is released and not abandoned. The prefetch stops at the first entry
   * that has had an attempt, or was released in that way.
   */
  readonly prefetch?: number | undefined;
  /** The lease may be taken from this owner. */
  readonly takeFrom?: string | undefined;
  /** Replaces the partition's gap, or removes it. */
  readonly gap?: StoredGap | 'none' | undefined;
}

/** What the replay remembers of a destination that accepts nothing. A `retry` removes it. */
export interface StoredGap {
  /** JSON, which the store does not read. */
  readonly state: string;
  /** The time since the latest attempt. */
  readonly age: number;
}

export interface ClaimRequest {
  /** The most entries to claim. */
  readonly claim: number;
  readonly order: ClaimOrder;
  /** No further entry is claimed once the payloads come to this much. */
  readonly bytes: number;
}

/** A place in the sequence of changes to a backlog's partitions. */
export type NewsPosition = readonly [revision: number, partition: string];

/** The most entries that one batch expires, wakes or takes over. A batch that expires this many claims none. */
export const SWEEP_SIZE = 1_000;

/** A partition's prefetch ends with the entry that brings its payloads to this size. */
export const PREFETCH_BYTES = 2 ** 20;

/** `PartitionView.ready` counts no further than this, or than twice the batch's largest claim, so that claims can grow. */
export const READY_LOOKAHEAD = 256;

export interface Receipt {
  /** Of the claims to renew, those that the owner no longer has. */
  readonly lost: readonly number[];
  /** Of the settlements with a failed attempt, those that changed nothing, as when the entry has been erased. */
  readonly unsettled: readonly number[];
  /** One for each addition. */
  readonly added: readonly Added[];
  /** Entries whose claim had run out. They are now the owner's to settle. */
  readonly abandoned: readonly Claimed[];
  readonly expired: readonly EntrySummary[];
  /** Enqueued entries that are dead on arrival, since another transaction had used their id. */
  readonly conflicting: readonly EntrySummary[];
  /** The entries of one key are in their order. */
  readonly claimed: readonly (Claimed & Message)[];
  readonly prefetched: readonly (Claimed & Message)[];
  /** Entries that have no partition yet, in the order in which to assign them. */
  readonly unassigned: readonly (Pick<Claimed, 'seq' | 'payloadKind'> & { readonly payload: Payload })[];
  /** Those that the batch named, and up to `SWEEP_SIZE` that have changed since `since`. */
  readonly partitions: readonly PartitionView[];
  readonly heard: NewsPosition | undefined;
  /** How the partitions' pauses have changed since `pausesSince`. It may be undefined if they have not. */
  readonly pauses: PauseNews | undefined;
  /** It left work for the next commit, which should follow at once. */
  readonly hasMore: boolean;
  readonly overview: Overview;
}

export interface PauseNews {
  /** If true, `paused` has every paused partition, and replaces what the owner knew. */
  readonly isComplete: boolean;
  readonly paused: readonly string[];
  readonly resumed: readonly string[];
}

export type Added =
  | { readonly status: 'stored' | 'claimed'; readonly seq: number; readonly storedAt: number }
  /** It is stored, but has no `seq` yet: it is scheduled, or behind entries that are still to be taken in. */
  | { readonly status: 'deferred' }
  | {
      readonly status: 'exists';
      readonly entry: Message;
      readonly isDead: boolean;
      readonly isClaimed: boolean;
      /** The store knows a repeat only if it is added with `entry.payload` itself, since equal bytes encrypt differently. */
      readonly wantsStoredPayload?: boolean;
    }
  /** The store cannot take this one, though it has taken the rest of the batch. */
  | { readonly status: 'refused'; readonly error: Error }
  /** The addition has `once`, and its id has a result. */
  | { readonly status: 'delivered' }
  | { readonly status: 'full' };

/** What the backlog's policy remembers of an entry's attempts. */
export interface History {
  readonly attempts: number;
  /**
   * The failures in a row, by which the entry's backoff grows. A failure as a probe does not count. The count starts
   * afresh with the first failure after the circuit has closed again.
   */
  readonly streak: number;
  /**
   * The failures that came while others were delivered, and so count towards `deadAfter`. Stores call them `strikes`.
   */
  readonly ownFailures: number;
  /** The cause of its latest failure, such as `HTTP 404`, if that was a denial. */
  readonly deniedWith: string | undefined;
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
  readonly partition: string;
  /** When it was first stored, as a time of day. */
  readonly queuedAt: number;
  readonly payloadKind: PayloadKind;
  readonly history: History;
  /** Why its payload is still encrypted, if it is. */
  readonly whyUndecrypted?: string | undefined;
}

export interface Overview {
  readonly pending: number;
  readonly dead: number;
  readonly scheduled: number;
  /** The size of all payloads. */
  readonly bytes: number;
  /** The age of the oldest pending entry. */
  readonly oldestAge: number | undefined;
  /** Whether any entry could be claimed, now or after its backoff. One that is paused or scheduled could not. */
  readonly hasWaiting: boolean;
  readonly hasClaims: boolean;
  /** Whether the whole backlog is paused. */
  readonly isPaused: boolean;
  /** How long until a scheduled entry is due or a dead one outlives `keepDead`. The owner should commit then. */
  readonly nextCommitIn: number | undefined;
  /** It rises with every change to the backlog's entries, leases or pauses. */
  readonly revision: number;
}

export interface PartitionView {
  readonly partition: string;
  readonly pending: number;
  /** How many entries could be claimed now. While it is paused, by itself or with the backlog, none is ready or due. */
  readonly ready: number;
  /** How long until the first entry that is backing off is due. */
  readonly nextDueIn: number | undefined;
  /** The size of the payload that has been ready for longest. */
  readonly nextBytes: number | undefined;
  /** `hasNewEntry` says that an entry has been added since the latest attempt. */
  readonly gap: (StoredGap & { readonly hasNewEntry: boolean }) | undefined;
  readonly lease: 'ours' | 'theirs' | 'free';
  /** The lease's owner, and how long it lasts unless it is renewed. */
  readonly holder: string | undefined;
  readonly leaseLeft: number;
}

/** An entry without its payload. Durations are milliseconds. */
export interface EntrySummary {
  /** The id that `send` was given, or made up. */
  readonly id: string;
  /** Entries with one key arrive in order. */
  readonly key: string | undefined;
  /** Its partition, in a backlog that has them. */
  readonly partition?: string | undefined;
  /** A dead entry is not sent again until it is retried. */
  readonly state: 'pending' | 'dead' | 'scheduled';
  /** The time until a scheduled entry is due. */
  readonly dueIn?: number | undefined;
  /** The size of its payload. */
  readonly bytes: number;
  /** The time since it was stored, or last retried by a person. */
  readonly age: number;
  /** Attempts that did not deliver it, in that time. */
  readonly attempts: number;
  /** Why its latest attempt did not deliver it. */
  readonly lastError: string | undefined;
  /** If `lastError` is `expired`, the error that it had before. */
  readonly errorBeforeExpiry?: string | undefined;
  /** What that has in common with other failures, such as `HTTP 422` or `ECONNRESET`. */
  readonly cause?: string | undefined;
  /** The HTTP status of that attempt. */
  readonly status?: number | undefined;
  /** The first kilobyte of the answer that made it dead, as text. */
  readonly answer?: string | undefined;
  /** It rises when the entry dies or is retried. Pass it as `upTo`, to retry or drop the entry only as you saw it. */
  readonly revision: number;
}

/** What has become of an entry. Times are milliseconds since 1970. */
export interface EntryResult extends Pick<EntrySummary, 'key' | 'partition' | 'status' | 'answer'> {
  /** Only `delivered` is final, since a dead entry can be retried. */
  readonly state: 'scheduled' | 'pending' | 'delivered' | 'dead';
  /** How many attempts have ended since it was first stored, across retries, the one that delivered it included. */
  readonly attempts: number;
  /** Why its latest attempt did not deliver it. */
  readonly lastError?: string | undefined;
  /** What the option `result` picked. */
  readonly value?: unknown;
  /** When it was first stored. For a delayed entry that has come due, it is that time. */
  readonly queuedAt: number;
  /** When a person last retried it. It is known only while the entry is stored. */
  readonly retriedAt?: number | undefined;
  /** When it was delivered. */
  readonly deliveredAt?: number | undefined;
}

/** Narrows a listing, a retry or a drop. */
export interface EntryFilter {
  /** Only the entries with this key. */
  key?: string | undefined;
  /** Only the entries of this partition. */
  partition?: string | undefined;
  /** Only the entries whose latest failure has this `cause`. */
  cause?: string | undefined;
}

/** The dead entries that have one cause. */
export interface DeadCause {
  /** Such as `HTTP 422`, `ECONNRESET` or `expired`. */
  readonly cause: string;
  /** How many they are. */
  readonly count: number;
  /** The highest of their revisions. Pass it as `upTo`, to retry or drop only the entries that were counted. */
  readonly revision: number;
}

/** One partition at one moment. */
export interface PartitionStats {
  /** What the option `partition` gave. */
  readonly partition: string;
  /** The entries that are still to be delivered. */
  readonly pending: number;
  /** The entries that wait for a person to retry or drop them. */
  readonly dead: number;
  /** The entries whose delay has not ended. */
  readonly scheduled: number;
  /** Whether this partition is paused. A pause of the whole backlog does not show here. */
  readonly paused: boolean;
  /** The age of the oldest pending entry, in milliseconds. */
  readonly oldestAge: number | undefined;
}

export interface StandingsQuery {
  readonly limit: number;
  readonly grace: number;
  /** `stalled` leaves out those with no gap, dead entry or pause, and adds the partition '' if it has pending entries. */
  readonly only?: 'paused' | 'stalled' | undefined;
}

export interface PartitionStanding extends PartitionStats, Pick<PartitionView, 'gap'> {
  readonly isBacklogPaused: boolean;
  readonly isHeldUp: boolean;
  /** Whether its oldest pending entry waits behind a dead one. */
  readonly isBehindDead: boolean;
  /** The cause of the latest failure of its oldest pending entry, or of the first entry of that one's key. */
  readonly cause: string | undefined;
  /** How long until an entry's backoff ends. It is missing if no entry could be claimed. */
  readonly dueIn: number | undefined;
}

export interface ListQuery extends EntryFilter {
  readonly state: EntrySummary['state'] | undefined;
  /** `latest` lists only dead entries, the latest to die first. */
  readonly order?: 'oldest' | 'latest' | undefined;
  readonly limit: number;
  readonly after?: Position | undefined;
}

/** A place in a listing: 1 if dead, what the listing is sorted by, and the entry's `seq`. */
export type Position = readonly [dead: number, sortedBy: number, seq: number];

export interface ListedEntry extends EntrySummary, Pick<History, 'deniedWith'> {
  /** An earlier entry has the same key. */
  readonly isBlocked: boolean;
}

export interface EntryPage {
  readonly entries: readonly ListedEntry[];
  /** Where the next page starts, if there is one. */
  readonly next: Position | undefined;
}

/** One entry, or so many of the oldest dead ones. An entry whose revision is above `upTo` is left. */
export type Selection = ({ readonly id: string } | ({ readonly dead: number } & EntryFilter)) & {
  readonly upTo?: number | undefined;
};
