import type { BacklogCore } from '../core.js';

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
