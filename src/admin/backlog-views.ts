import type { BacklogStats, EntryList, EntrySummary } from '../index.js';

/** `GET /api/backlogs`. */
export interface BacklogsView {
  readonly backlogs: readonly BacklogView[];
}

export interface BacklogView {
  readonly name: string;
  /** Missing if no route uses it any more. Its entries are then kept, and can be read and dropped, but not replayed. */
  readonly circuit?: string;
  /** Missing if the store cannot be read; `problem` then says why. */
  readonly stats?: BacklogFigures;
  readonly problem?: string;
}

/** Only a backlog in use knows its `bytes`. */
export type BacklogFigures = Omit<BacklogStats, 'bytes'> & { readonly bytes?: number };

/** `GET /api/backlogs/entries?name=&state=&limit=&after=`. A `key` is given as a fingerprint, since it may be a secret. */
export type EntriesView = EntryList;

/** `GET /api/backlogs/entry?name=&id=`. */
export interface EntryView extends EntrySummary {
  /** What a program's `showPayload` gave. */
  readonly shown?: unknown;
  /** Missing if it is in a format that this gateway cannot read. Credentials are redacted. */
  readonly request?: {
    readonly method: string;
    readonly path: string;
    readonly headers: readonly (readonly [name: string, value: string])[];
    readonly bodyBytes: number;
  };
}

/** The answer to `POST /api/backlogs/retry` and `/drop`, each with `?name=` and either `&id=` or `&state=dead`. */
export interface ChangeCount {
  readonly count: number;
}
