import { isResponse } from '../http/answer.js';

/** Answers kept by one circuit. Past it, the one that was refreshed longest ago goes. */
const MOST_ANSWERS = 10_000;

interface Kept {
  readonly value: unknown;
  readonly at: number;
  /** Past it, no call asked for the answer to be kept. */
  readonly until: number;
}

/** The last good answer for each key. */
export class StaleAnswers {
  /** In the order of their last refresh. */
  readonly #answers = new Map<string, Kept>();

  keep(key: string, value: unknown, maxAge: number, now: number): void {
    this.#answers.delete(key);
    if (isResponse(value) && value.bodyUsed) return;
    this.#answers.set(key, { value: copy(value), at: now, until: now + maxAge });

    for (const [oldest, { until }] of this.#answers) {
      if (until >= now && this.#answers.size <= MOST_ANSWERS) break;
      this.#answers.delete(oldest);
    }
  }

  forget(key: string): void {
    this.#answers.delete(key);
  }

  recall(key: string, maxAge: number, now: number): { value: unknown; age: number } | undefined {
    const kept = this.#answers.get(key);
    if (!kept || now - kept.at > maxAge) return undefined;
    return { value: copy(kept.value), age: now - kept.at };
  }
}

/** A `Response` can be read only once, so each caller needs its own. */
function copy(value: unknown): unknown {
  return isResponse(value) ? value.clone() : value;
}
