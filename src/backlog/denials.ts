// A denial, such as a 404 or a 401, has one of three causes, and only the last is the entry's own:
//
// 1. The service is not there, and something in front of it answers. Then other writes are denied too.
// 2. The entry needs an older one that has yet to arrive, as an edit needs its create.
// 3. The entry is wrong, or its token has expired.
//
// So a denied entry is tried again, and is given up on only when the first two have been ruled out.
import type { History, ListedEntry } from './store.js';

/** For so long an entry is tried again while other writes are accepted. With its last backoff, that is under 30 s. */
const PATIENCE = 20_000;

/** An accepted write is evidence for this long. */
const EVIDENCE_LASTS = 30_000;

/** So many writes denied since the last accepted one mean that writes are no longer being accepted. */
const RUN = 3;

/** An entry's first strike comes with its second denial, which is at most this long after its first. */
const FIRST_BACKOFF = 1_000;

/** The most keys whose last death is remembered. Past it, an entry waits out its own patience. */
const MOST_KEYS = 10_000;

/** What this process has seen of a backlog's other writes, against which a denial is weighed. */
export class Denials {
  /** When a write was last accepted that had never been denied. */
  #acceptedAt = -Infinity;
  /** How many writes have been denied for the first time since then. */
  #newlyDenied = 0;
  /** For each status, when an entry that it had denied was last delivered after all. */
  readonly #overturnedAt = new Map<number, number>();
  /** For a key whose entry has just been given up on, the status that it was denied with. */
  readonly #lastOfKey = new Map<string, number>();

  delivered({ deniedWith }: History, key: string | undefined, now: number): void {
    if (deniedWith === undefined) {
      this.#acceptedAt = now;
      this.#newlyDenied = 0;
    } else {
      this.#overturnedAt.set(deniedWith, now);
    }
    if (key !== undefined) this.#lastOfKey.delete(key);
  }

  /** Counts a denial, and says whether it is the entry's own, provided that no older entry could change the answer. */
  denied(status: number, history: History, key: string | undefined, now: number): boolean {
    // Writes that waited behind an expired token mostly have that token too, and must not each hold the key as long.
    const isLikeTheLast = key !== undefined && this.#lastOfKey.get(key) === status;
    if (history.deniedWith === undefined && !isLikeTheLast) this.#newlyDenied++;

    const { sinceFailure = 0, sinceFirstStrike = 0 } = history;
    const sinceAccepted = now - this.#acceptedAt;
    const areOthersAccepted =
      sinceAccepted < EVIDENCE_LASTS && (this.#newlyDenied < RUN || sinceAccepted < sinceFailure);
    // In a rolling deploy some instances deny what others accept, and each entry only needs another try.
    const isFinal = now - (this.#overturnedAt.get(status) ?? -Infinity) >= PATIENCE;
    const hasWaited =
      history.deniedWith !== undefined &&
      sinceFirstStrike >= PATIENCE &&
      sinceAccepted < sinceFirstStrike + FIRST_BACKOFF;
    return areOthersAccepted && isFinal && (hasWaited || isLikeTheLast);
  }

  gaveUp(status: number, key: string | undefined): void {
    if (key === undefined) return;
    if (this.#lastOfKey.size >= MOST_KEYS) this.#lastOfKey.clear();
    this.#lastOfKey.set(key, status);
  }
}

/**
 * Of the oldest pending entries, the ids of those that no older entry could help: all that lie before the first entry
 * that is untried, or is failing for another reason than a denial. An entry that waits behind another of its key is
 * passed over, since that other one decides.
 */
export function beyondHelp(oldestFirst: readonly ListedEntry[]): Set<string> {
  const firstHope = oldestFirst.findIndex(({ isBlocked, deniedWith }) => !isBlocked && deniedWith === undefined);
  return new Set(oldestFirst.slice(0, firstHope < 0 ? undefined : firstHope).map(({ id }) => id));
}
