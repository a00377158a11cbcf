// The library's way to key the stale cache: a slot for each `key` of each function.
import { answerOf } from '../../http/answer.js';
import type { Outcome } from '../../http/outcome.js';
import { nextOrder, type Slot, StaleCache } from '../../http/stale-cache.js';
import { MOST_STALE_BYTES, staleEffect } from '../../http/stale-rule.js';
import type { Clock } from '../../support/clock.js';
import { SizeEstimator } from '../../support/estimate-size.js';
import { isRequestBound } from '../../support/presence.js';
import type { StaleKey, StaleOptions } from '../call-options.js';
import { type Core, perCircuit } from '../core.js';
import type { Result } from '../result.js';
import { canCopy, isStreamed, KeptResponse } from './kept-response.js';
import type { StaleEntry, StandIn } from './step.js';

/** Answers kept by one circuit. Past it, or past the limit in bytes, the one that was refreshed longest ago goes. */
const MOST_ANSWERS = 10_000;

/** A body that is still arriving after this many milliseconds may have stalled, so an older answer is preferred. */
const PROMPT_ARRIVAL = 1_000;

interface LastAnswer {
  readonly at: number;
  /** Past it, no call asked for the answer to be kept. */
  readonly until: number;
  readonly value: unknown;
  /** A `Response` is kept as this copy, in place of `value`. */
  readonly response: KeptResponse | undefined;
}

/** Until this time, an answer that came through a redirect is not kept, since the key was answered directly before. */
type DirectUntil = number;

type KeySlot = Slot<LastAnswer, DirectUntil>;

type Policy = Omit<StaleOptions<unknown>, 'key'>;

const answersOf = /* @__PURE__ */ perCircuit(({ clock }) => new StaleAnswers(clock));

/** The key of a coalesced call. `scope` keeps one function's calls apart from another's. */
export function scopedKey(scope: string, key: StaleKey): string {
  return `${scope} ${typeof key} ${key}`;
}

/** One call's entry in its circuit's stale answers. `scope` keeps one function's answers apart from another's. */
export function staleEntry(core: Core, scope: string, key: StaleKey, policy: Policy): StaleEntry {
  return answersOf(core).enter(scope, key, policy);
}

class Entry implements StaleEntry {
  readonly #answers: StaleAnswers;
  readonly #slot: KeySlot;
  readonly #policy: Policy;
  /** The order of the call's last attempt. */
  #order = 0;

  constructor(answers: StaleAnswers, slot: KeySlot, policy: Policy) {
    this.#answers = answers;
    this.#slot = slot;
    this.#policy = policy;
  }

  attemptStarts(order = nextOrder()): void {
    this.#order = order;
  }

  settle({ outcome, judgement }: Result): void {
    try {
      if (judgement?.verdict === 'success') this.#answers.record(this.#slot, this.#order, outcome, this.#policy.maxAge);
    } finally {
      this.#answers.leave(this.#slot);
    }
  }

  recall(): StandIn | undefined {
    const { maxAge, mark } = this.#policy;
    const old = this.#answers.recall(this.#slot.scope, this.#slot.key, maxAge);
    return old && ((error) => (mark ? mark(old.value, { age: old.age, error }) : old.value));
  }
}

/** Kept in place of an answer that may not be given. It outdates the older ones, and its slot lives on. */
const WITHHELD = Symbol();

/** The last good answer for each key. Of a key's answers, only the oldest can be whole: the others are still arriving. */
export class StaleAnswers {
  readonly #cache = new StaleCache<LastAnswer, DirectUntil>(
    { bytes: MOST_STALE_BYTES, count: MOST_ANSWERS },
    ({ value }) => value.response?.abandon(),
  );
  readonly #clock: Clock;
  readonly #sizes: SizeEstimator;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#sizes = new SizeEstimator(clock);
  }

  /** Call it as a call starts, and `settle` the entry when the call has ended. */
  enter(scope: string, key: StaleKey, policy: Policy): Entry {
    return new Entry(this, this.#cache.hold(scope, key), policy);
  }

  leave(slot: KeySlot): void {
    this.#cache.release(slot);
  }

  recall(scope: string, key: StaleKey, maxAge: number): { value: unknown; age: number } | undefined {
    const now = this.#clock.now();
    const answers = this.#newestFirst(scope, key);
    // The rest of a body never comes if the request that fetched it has ended.
    const mustBeWhole = isRequestBound(this.#clock);
    const usable = answers.filter(
      ({ at, value, response }) => now - at <= maxAge && value !== WITHHELD && !(mustBeWhole && response?.isArriving),
    );
    const [newest] = usable;
    const kept = newest && now - newest.at < PROMPT_ARRIVAL ? newest : usable.at(-1);
    return kept && { value: kept.response ? kept.response.give() : kept.value, age: now - kept.at };
  }

  /** The key's newest answer, if its body is still arriving, with the milliseconds until that may have stalled. */
  arrival(scope: string, key: StaleKey): { ended: Promise<unknown>; dueIn: number } | undefined {
    const [newest] = this.#newestFirst(scope, key);
    if (!newest?.response?.isArriving) return undefined;
    return { ended: newest.response.ended(), dueIn: newest.at + PROMPT_ARRIVAL - this.#clock.now() };
  }

  /** Takes the outcome of an attempt that counted as a success. */
  record(slot: KeySlot, order: number, outcome: Outcome, maxAge: number): void {
    const answer = answerOf(outcome);
    const effect = answer ? staleEffect(answer.status) : 'keep';
    if (effect === 'leave') return;
    if (effect === 'evict' || 'error' in outcome) {
      // The key has a new slot if this one was dropped for room.
      this.#cache.evict(this.#cache.find(slot.scope, slot.key));
      return;
    }
    if (!this.#cache.accepts(slot, order)) return;
    const now = this.#clock.now();
    if (!answer?.isRedirected) slot.note = now + maxAge;
    // A redirect where there was none before may have led to a login page.
    const isNewRedirect = answer?.isRedirected && now <= (slot.note ?? -Infinity);
    const isWithheld = isNewRedirect || (isStreamed(outcome.value) && !canCopy(outcome.value));
    this.#dropExpired(now);
    this.#keep(slot, order, isWithheld ? WITHHELD : outcome.value, now, now + maxAge);
    this.#cache.overtake(slot, order);
  }

  #keep(slot: KeySlot, order: number, value: unknown, at: number, until: number): void {
    const response = isStreamed(value) ? this.#copy(value, slot, order) : undefined;
    if (!response?.isArriving) this.#cache.dropBefore(slot, order);
    const answer = { at, until, value: response ? undefined : value, response };
    // The order serves as the variant, so that a body that is still arriving does not replace the last whole one.
    if (!this.#cache.keep(slot, order, order, answer, response?.headBytes ?? this.#sizes.sizeOf(value)))
      response?.abandon();
  }

  #copy(response: Response, slot: KeySlot, order: number): KeptResponse {
    return new KeptResponse(response, {
      grew: (bytes) => {
        const kept = slot.answers.get(order);
        if (kept) this.#cache.grow(kept, bytes);
      },
      ended: (ending) => {
        const kept = slot.answers.get(order);
        if (!kept) return;
        // A body that broke off leaves the answer before it in place.
        if (ending !== 'cut') this.#cache.dropBefore(slot, order);
        if (ending !== 'whole') this.#cache.drop(kept);
      },
    });
  }

  #dropExpired(now: number): void {
    const cache = this.#cache;
    while (cache.leastRecent && cache.leastRecent.value.until < now) cache.drop(cache.leastRecent);
  }

  #newestFirst(scope: string, key: StaleKey): LastAnswer[] {
    return Array.from(this.#cache.find(scope, key)?.answers.values() ?? [], ({ value }) => value).reverse();
  }
}
