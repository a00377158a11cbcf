// The ids of sends: making one, and asking whether one that a caller chose is stored.
import type { BacklogCore } from '../core.js';

/** The start of the ids of one millisecond. Writing a time in hexadecimal takes longer than all the rest of an id. */
let latest = { time: Number.NaN, prefix: '' };

/** A version 7 UUID. Ids that rise with time keep the writes to the store's index in one place, however large it is. */
export function newId(): string {
  const time = Date.now();
  if (time !== latest.time) {
    const digits = time.toString(16).padStart(12, '0');
    latest = { time, prefix: `${digits.slice(0, 8)}-${digits.slice(8)}-7` };
  }
  return latest.prefix + crypto.randomUUID().slice(15);
}

/** One question stays short, so that commits get their turn. */
const MOST_IDS = 1_000;

interface Question {
  readonly ids: string[];
  readonly stored: Promise<ReadonlySet<string>>;
}

/** Tells whether ids are stored. Hardly any is, so the sends of one moment ask the store in one question. */
export class StoredIds {
  readonly #core: BacklogCore;
  /** The question that has not gone to the store yet. A later send cannot join one that has, whose answer may be stale. */
  #next: Question | undefined;

  constructor(core: BacklogCore) {
    this.#core = core;
  }

  async has(id: string): Promise<boolean> {
    if (this.#next === undefined || this.#next.ids.length >= MOST_IDS) {
      const ids: string[] = [];
      this.#next = { ids, stored: this.#askSoon(ids) };
    }
    this.#next.ids.push(id);
    return (await this.#next.stored).has(id);
  }

  async #askSoon(ids: readonly string[]): Promise<ReadonlySet<string>> {
    await this.#core.settings.gather();
    if (this.#next?.ids === ids) this.#next = undefined;
    return new Set(await this.#core.storage.storedAmong(ids));
  }
}
