// What an operator should know of an entry, beyond its own fields.
import { LONGEST_ANSWER } from '../../backlog/answer-text.js';
import type { BacklogStorage } from '../../backlog/store.js';
import type { EntrySummary } from '../../index.js';
import type { EntryNotes } from '../backlog-views.js';

/** A cut leaves out the character that it splits, of which up to so many bytes had come. */
const SPLIT_CHARACTER = 3;

/** The store keeps only the start of an answer, so one that fills that room is taken to be cut. */
export function isAnswerCut({ answer = '' }: EntrySummary): true | undefined {
  return Buffer.byteLength(answer) >= LONGEST_ANSWER - SPLIT_CHARACTER || undefined;
}

/** Finds what entries wait for. It asks the store about each key once, so make one for each request. */
export class KeyHeads {
  readonly #storage: BacklogStorage;
  readonly #heads = new Map<string, EntrySummary | undefined>();

  constructor(storage: BacklogStorage) {
    this.#storage = storage;
  }

  async waitedForBy({ id, key, partition = '', state }: EntrySummary): Promise<EntryNotes['waitsFor']> {
    if (key === undefined || state === 'scheduled') return undefined;
    const place = JSON.stringify([partition, key]);
    if (!this.#heads.has(place)) this.#heads.set(place, await this.#find(key, partition));
    const head = this.#heads.get(place);
    return head && head.id !== id ? { id: head.id, state: head.state } : undefined;
  }

  async #find(key: string, partition: string): Promise<EntrySummary | undefined> {
    for (const state of ['pending', 'dead'] as const) {
      // A store that lacks an encryption key refuses to list by key. The entry is still worth showing.
      const page = await this.#storage.list({ key, partition, state, limit: 1 }).catch(() => undefined);
      const head = page?.entries.find(({ isBlocked }) => !isBlocked);
      if (head) return head;
    }
    return undefined;
  }
}
