// The backlogs' part of the admin API's JSON. The head of views.ts holds for it too.
import type { BacklogStats, DeadCause, EntryResult, EntrySummary, PartitionStats } from '../index.js';
import type { Concern } from './views.js';

/** `GET /api/backlogs`. */
export interface BacklogsView {
  readonly backlogs: readonly BacklogView[];
  /** Only a gateway's entries can be found by the `Location` of a 202. */
  readonly isGateway: boolean;
}

export interface BacklogView {
  readonly name: string;
  /** Missing if it `onlyStores`, or if no route uses it any more. Such a gateway neither replays nor retries its entries. */
  readonly circuit?: string;
  /** It is a program's backlog without `deliver`, whose entries other processes deliver. */
  readonly onlyStores?: true;
  readonly isPartitioned: boolean;
  /** Missing if the store cannot be read; `problem` then says why. */
  readonly stats?: BacklogFigures | undefined;
  readonly problem?: string | undefined;
  /** What deserves a look, each in a few words such as "150 dead". Empty if all is well. */
  readonly concerns: readonly string[];
  /** The same in full, the worst first. */
  readonly concernDetails?: readonly Concern[] | undefined;
}

export interface BacklogFigures extends Omit<BacklogStats, 'bytes'> {
  /** Only a backlog in use knows it. */
  readonly bytes?: number;
  /**
   * The figure to show a person. `pending` also counts a write that is stored only for the length of its first attempt,
   * so in healthy traffic it flickers. This is 0 unless some entry is held up.
   */
  readonly waiting: number;
  /** How many partitions have a pause of their own. */
  readonly pausedPartitions: number;
  /** In a backlog without partitions that accepts nothing, the time until its next try. */
  readonly nextTryIn?: number | undefined;
}

/** `GET /api/backlogs/entries?name=&state=&order=&limit=&after=`, with any of the filters `key`, `partition` and `cause`. */
export interface EntriesView {
  readonly entries: readonly EntryRowView[];
  readonly next: string | undefined;
}

/** A gateway gives the `key` as a fingerprint, since it may be a secret. */
export interface EntryRowView extends EntrySummary, EntryNotes {
  /** One line that says what it is: a request's method and path, or the start of what `showPayload` gave. */
  readonly preview?: string | undefined;
}

export interface EntryNotes {
  /** The first entry of its key, if that is another. It is not sent before that one is delivered or dropped. */
  readonly waitsFor?: Pick<EntrySummary, 'id' | 'state'> | undefined;
  /** Whether `answer` is only the start of what the service said. */
  readonly isAnswerCut?: true | undefined;
}

/** `GET /api/backlogs/entry?name=&id=`. */
export interface EntryView extends EntrySummary, EntryNotes {
  /** What a program's `showPayload` gave. Bytes are given as a short text, such as "<300 bytes: 00 01 02 …>". */
  readonly shown?: unknown;
  /** A gateway's stored request. Credentials are redacted. */
  readonly request?: {
    readonly method: string;
    readonly path: string;
    readonly headers: readonly (readonly [name: string, value: string])[];
    readonly bodyBytes: number;
  };
  /** Why it has neither, as a sentence. */
  readonly notShown?: string;
}

/** `GET /api/backlogs/find?id=`, in every backlog unless there is a `name`. The id may be a 202's `Location`. */
export interface FoundView {
  readonly id: string;
  readonly found: readonly FoundEntry[];
  /** What the operator should know, in sentences: why nothing was found, or which backlogs could not be searched. */
  readonly note?: string | undefined;
}

export type FoundEntry = StoredEntry | DeliveredEntry;

export interface StoredEntry extends EntryRowView, Pick<EntryResult, 'queuedAt' | 'retriedAt'> {
  readonly backlog: string;
  /** False if no route uses its backlog, so that it is not replayed and cannot be retried. */
  readonly isUsed: boolean;
}

export interface DeliveredEntry
  extends Pick<EntryResult, 'partition' | 'attempts' | 'status' | 'queuedAt' | 'deliveredAt'> {
  readonly backlog: string;
  readonly id: string;
  readonly state: 'delivered';
}

/** `GET /api/backlogs/causes?name=`, with the same filters. `count` and `revision` cover all the dead entries that match. */
export interface CausesView extends Omit<DeadCause, 'cause'> {
  /** The 100 most common. */
  readonly causes: readonly DeadCause[];
}

/** `GET /api/backlogs/partitions?name=&limit=&paused=`. The worst comes first. */
export interface PartitionsView {
  readonly partitions: readonly PartitionRow[];
}

export interface PartitionRow extends PartitionStats {
  /** As in `BacklogFigures`: `pending`, or 0 if no entry is held up. */
  readonly waiting?: number | undefined;
  /** Why its entries are not moving, if they are not. */
  readonly stalled?: 'paused' | 'accepts-nothing' | 'behind-dead' | undefined;
  /** The cause of its latest failure, such as `HTTP 503`, if it is held up. The read token does not see it. */
  readonly cause?: string | undefined;
  /** The time until its destination is tried again. It is missing during an attempt, and if none is planned. */
  readonly nextTryIn?: number | undefined;
}

/** `GET /api/backlogs/keys`. It counts the whole store. Only a gateway has keys. */
export interface KeysView {
  /** Those of `backlogStore.keys` in their order, and then any others that the store needs. */
  readonly keys: readonly KeyView[];
  readonly unencrypted: Pick<KeyView, 'entries' | 'results'>;
}

export interface KeyView {
  /** Eight characters that are derived from the key, and do not reveal it. */
  readonly id: string;
  /** The first key `encrypts`. A later one is `needed` or `unused`. One that the list lacks is `missing`. */
  readonly state: 'encrypts' | 'needed' | 'unused' | 'missing';
  /** What it has encrypted, of all that is stored. */
  readonly entries: number;
  readonly results: number;
}

/**
 * The answer to `POST /api/backlogs/retry` and `/drop`. Each takes `?name=`, and either `&id=` or `&state=dead` with
 * any filters. With `&upTo=`, a revision, it leaves the entries that have changed since.
 */
export interface ChangeCount {
  readonly count: number;
}

/** The answer to a retry by id. With `waitsFor`, the entry is pending but has not been sent. */
export interface Retried extends ChangeCount, Pick<EntryNotes, 'waitsFor'> {}

/** The answer to `POST /api/backlogs/erase?name=`, with `&partition=`, `&key=` or both. */
export interface Erasure extends ChangeCount {
  /** Entries that were left because they have no partition yet, which only a process with the option `partition` can give. */
  readonly unassigned?: number;
}

/** The answer to `POST /api/backlogs/pause` and `/resume`. Each takes `?name=`, and `&partition=` unless it is for the whole. */
export interface PauseChange {
  /** False if it was so already. */
  readonly changed: boolean;
}
