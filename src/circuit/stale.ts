import { Chain, type Link } from './chain.js';
import { isStreamed, keepResponse } from './kept-response.js';

/** Answers kept by one circuit. Past it, the one that was refreshed longest ago goes. */
const MOST_ANSWERS = 10_000;

interface Kept extends Link<Kept> {
  readonly key: string;
  readonly give: () => unknown;
  readonly at: number;
  /** Past it, no call asked for the answer to be kept. */
  readonly until: number;
}

/** The last good answer for each key. */
export class StaleAnswers {
  readonly #answers = new Map<string, Kept>();
  /** The one that was refreshed longest ago first. A map's own order is slow to read after many deletions. */
  readonly #byAge = new Chain<Kept>();

  keep(key: string, value: unknown, maxAge: number, now: number): void {
    this.forget(key);
    const forgetIfLatest = (): void => {
      if (this.#answers.get(key)?.give === give) this.forget(key);
    };
    const give = isStreamed(value) ? keepResponse(value, forgetIfLatest) : giving(value);
    if (!give) return;
    const kept = { key, give, at: now, until: now + maxAge, previous: undefined, next: undefined };
    this.#answers.set(key, kept);
    const byAge = this.#byAge;
    byAge.push(kept);
    while (byAge.first && (byAge.first.until < now || byAge.size > MOST_ANSWERS)) this.forget(byAge.first.key);
  }

  forget(key: string): void {
    const kept = this.#answers.get(key);
    if (!kept) return;
    this.#byAge.remove(kept);
    this.#answers.delete(key);
  }

  recall(key: string, maxAge: number, now: number): { value: unknown; age: number } | undefined {
    const kept = this.#answers.get(key);
    if (!kept || now - kept.at > maxAge) return undefined;
    return { value: kept.give(), age: now - kept.at };
  }
}

/** A function of its own, so that what is kept closes over nothing but the value. */
function giving(value: unknown): () => unknown {
  return () => value;
}
