import { isResponse } from '../http/answer.js';
import { Chain, type Link } from './chain.js';

/** Answers kept by one circuit. Past it, the one that was refreshed longest ago goes. */
const MOST_ANSWERS = 10_000;

interface Kept extends Link<Kept> {
  readonly key: string;
  readonly value: unknown;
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
    if (isStreamed(value) && !canCopy(value)) return;
    const kept = { key, value: copy(value), at: now, until: now + maxAge, previous: undefined, next: undefined };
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
    return { value: copy(kept.value), age: now - kept.at };
  }
}

/** Some clients give an object shaped like a `Response`, but with its body already read into plain data. */
function isStreamed(value: unknown): value is Response {
  return isResponse(value) && typeof value.bodyUsed === 'boolean';
}

/** Only an untouched web stream will do: an unread copy of a Node stream, as node-fetch has, stalls the original. */
function canCopy({ body, bodyUsed }: Response): boolean {
  return !bodyUsed && (!body || body.locked === false);
}

/** A `Response` can be read only once, so each caller needs its own. */
function copy(value: unknown): unknown {
  return isStreamed(value) ? value.clone() : value;
}
