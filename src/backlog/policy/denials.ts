// A denial, such as a 404 or a 401, has one of three causes, and only the last is the entry's own:
//
// 1. The service is not there, and something in front of it answers. Then other writes are denied too.
// 2. The entry needs an older one that has yet to arrive, as an edit needs its create.
// 3. The entry is wrong, or its token has expired.
//
// So a denied entry is tried again, and is given up on only when the first two have been ruled out.
import type { History, ListedEntry } from '../store.js';

/**
 * A denied entry is tried for this long while other writes are accepted. With its last backoff, it is dead within 30 s.
 */
const TRY_FOR = 20_000;

/** An accepted write is evidence for this long. */
const EVIDENCE_LASTS = 30_000;

/** So many writes denied since the last accepted one mean that writes are no longer being accepted. */
const RUN = 3;

/**
 * An entry's second denial is the first that can count as its own failure. It comes at most this long after the first.
 */
const FIRST_BACKOFF = 1_000;

/** The most keys whose last death is remembered. An entry whose key is forgotten is tried for the full time. */
const MOST_KEYS = 10_000;

/** What this process has seen of a backlog's other writes. It is updated in place, and `isFinal` only reads it. */
export class Denials {
  /** When a write was last accepted that had never been denied. */
  #acceptedAt = -Infinity;
  /** How many writes have been denied for the first time since then. */
  #newlyDenied = 0;
  /** For each cause, such as `HTTP 404`, when an entry that it had denied was last delivered after all. */
  readonly #deliveredAfterAllAt = new Map<string, number>();
  /** For a key whose entry has just been given up on, the cause that it was denied with. */
  readonly #lastOfKey = new Map<string, string>();

  delivered({ deniedWith }: History, key: string | undefined, now: number): void {
    if (deniedWith === undefined) {
      this.#acceptedAt = now;
      this.#newlyDenied = 0;
    } else {
      this.#deliveredAfterAllAt.set(deniedWith, now);
    }
    if (key !== undefined) this.#lastOfKey.delete(key);
  }

  denied(cause: string, { deniedWith }: History, key: string | undefined): void {
    if (deniedWith === undefined && !this.#isLikeTheLast(cause, key)) this.#newlyDenied++;
  }

  /** Whether to give up on an entry that was just denied, provided that no older entry could change the answer. */
  isFinal(cause: string, history: History, key: string | undefined, now: number): boolean {
    const { sinceFailure = 0, sinceFirstOwnFailure = 0 } = history;
    const sinceAccepted = now - this.#acceptedAt;
    const areOthersAccepted =
      sinceAccepted < EVIDENCE_LASTS && (this.#newlyDenied < RUN || sinceAccepted < sinceFailure);
    // In a rolling deploy some instances deny what others accept, and each entry only needs another try.
    const isConsistent = now - (this.#deliveredAfterAllAt.get(cause) ?? -Infinity) >= TRY_FOR;
    // The accepted write must have come after the entry's first denial, or the service may have gone away since.
    const hasWaited =
      history.deniedWith !== undefined &&
      sinceFirstOwnFailure >= TRY_FOR &&
      sinceAccepted < sinceFirstOwnFailure + FIRST_BACKOFF;
    return areOthersAccepted && isConsistent && (hasWaited || this.#isLikeTheLast(cause, key));
  }

  gaveUp(cause: string, key: string | undefined): void {
    if (key === undefined) return;
    if (this.#lastOfKey.size >= MOST_KEYS) this.#lastOfKey.clear();
    this.#lastOfKey.set(key, cause);
  }

  /**
   * Whether the key's previous entry died of the same cause. Writes that waited behind one with an expired token
   * mostly have that token too. They are given up on at once, or each would hold up the key for another 20 s.
   */
  #isLikeTheLast(cause: string, key: string | undefined): boolean {
    return key !== undefined && this.#lastOfKey.get(key) === cause;
  }
}

/**
 * Of the oldest pending entries, the ids of those that no older entry could help: all that lie before the first entry
 * that is untried, or is failing for another reason than a denial. An entry that waits behind another of its key is
 * passed over, since that other one decides.
 */
export function beyondHelp(oldestFirst: readonly ListedEntry[]): Set<string> {
  const firstHelper = oldestFirst.findIndex(({ isBlocked, deniedWith }) => !isBlocked && deniedWith === undefined);
  return new Set(oldestFirst.slice(0, firstHelper < 0 ? undefined : firstHelper).map(({ id }) => id));
}
