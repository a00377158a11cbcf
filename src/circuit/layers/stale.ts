import { answerOf } from '../../http/answer.js';
import type { Outcome } from '../../http/outcome.js';
import { MOST_STALE_BYTES, staleEffect } from '../../http/stale-rule.js';
import type { Clock } from '../../support/clock.js';
import { estimateSize } from '../../support/estimate-size.js';
import { type Link, LinkedList } from '../../support/linked-list.js';
import type { Result } from '../attempt/result.js';
import type { StaleKey, StaleOptions } from '../call-options.js';
import type { Core } from '../core.js';
import { canCopy, isStreamed, KeptResponse } from './kept-response.js';
import type { StaleEntry, StandIn } from './step.js';

/** Answers kept by one circuit. Past it, or past the limit in bytes, the one that was refreshed longest ago goes. */
const MOST_ANSWERS = 10_000;

/** A body that is still arriving after this many milliseconds may have stalled, so an older answer is preferred. */
const PROMPT_ARRIVAL = 1_000;

/** What is known of one key. It exists only while the key has an answer or a call under way. */
interface Slot {
  readonly key: string;
  /** Oldest first: at most one whole answer, and then newer ones whose bodies are still arriving. */
  readonly answers: Kept[];
  /** How many attempts have started. Each takes the next number as its `order`. */
  started: number;
  running: number;
  /** The answer to an attempt with an order up to this one is out of date. */
  outdatedUpTo: number;
  /** Until then, an answer that came through a redirect is not kept, since the key was answered directly before. */
  directUntil: number;
}

interface Kept extends Link<Kept> {
  readonly slot: Slot;
  readonly at: number;
  /** Past it, no call asked for the answer to be kept. */
  readonly until: number;
  value: unknown;
  response: KeptResponse | undefined;
  bytes: number;
}

/** A call's place in the order of those with its key. */
interface Claim {
  readonly slot: Slot;
  order: number;
}

type Policy = Omit<StaleOptions<unknown>, 'key'>;

/** `scope` keeps one function's answers apart from another's. */
export function scopedKey(scope: string, key: StaleKey): string {
  return `${scope} ${typeof key} ${key}`;
}

/** One call's entry in its circuit's stale answers. */
export function staleEntry(core: Core, scope: string, key: StaleKey, policy: Policy): StaleEntry {
  core.staleAnswers ??= new StaleAnswers(core.clock);
  return new Entry(core.staleAnswers, scopedKey(scope, key), policy);
}

class Entry implements StaleEntry {
  readonly #answers: StaleAnswers;
  readonly #claim: Claim;
  readonly #policy: Policy;

  constructor(answers: StaleAnswers, key: string, policy: Policy) {
    this.#answers = answers;
    this.#claim = answers.claim(key);
    this.#policy = policy;
  }

  attemptStarts(): void {
    this.#claim.order = ++this.#claim.slot.started;
  }

  settle({ outcome, judgement }: Result): void {
    this.#answers.settle(this.#claim, judgement?.verdict === 'success' ? outcome : undefined, this.#policy.maxAge);
  }

  recall(): StandIn | undefined {
    const { maxAge, mark } = this.#policy;
    const old = this.#answers.recall(this.#claim.slot.key, maxAge);
    return old && ((error) => (mark ? mark(old.value, { age: old.age, error }) : old.value));
  }
}

/** Kept in place of an answer that may not be given. It outdates the older ones, and its slot lives on. */
const WITHHELD = Symbol();

/** The last good answer for each key. */
export class StaleAnswers {
  readonly #slots = new Map<string, Slot>();
  /** The one that was refreshed longest ago first. A map's own order is slow to read after many deletions. */
  readonly #byAge = new LinkedList<Kept>();
  readonly #clock: Clock;
  #bytes = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Call it as a call starts, and `settle` the claim when the call has ended. */
  claim(key: string): Claim {
    let slot = this.#slots.get(key);
    if (!slot) {
      slot = { key, answers: [], started: 0, running: 0, outdatedUpTo: 0, directUntil: -Infinity };
      this.#slots.set(key, slot);
    }
    slot.running++;
    return { slot, order: 0 };
  }

  /** `success` is the call's outcome, if it counted as one. */
  settle(claim: Claim, success: Outcome | undefined, maxAge: number): void {
    try {
      if (success) this.#record(claim, success, maxAge, this.#clock.now());
    } finally {
      claim.slot.running--;
      this.#forgetIfEmpty(claim.slot);
    }
  }

  recall(key: string, maxAge: number): { value: unknown; age: number } | undefined {
    const now = this.#clock.now();
    const answers = this.#slots.get(key)?.answers.filter(({ at, value }) => now - at <= maxAge && value !== WITHHELD);
    const newest = answers?.at(-1);
    const kept = newest && now - newest.at < PROMPT_ARRIVAL ? newest : answers?.[0];
    return kept && { value: kept.response ? kept.response.give() : kept.value, age: now - kept.at };
  }

  /** The key's newest answer, if its body is still arriving, with the milliseconds until that may have stalled. */
  arrival(key: string): { ended: Promise<unknown>; dueIn: number } | undefined {
    const newest = this.#slots.get(key)?.answers.at(-1);
    if (!newest?.response?.isArriving) return undefined;
    return { ended: newest.response.ended(), dueIn: newest.at + PROMPT_ARRIVAL - this.#clock.now() };
  }

  #record({ slot, order }: Claim, outcome: Outcome, maxAge: number, now: number): void {
    const answer = answerOf(outcome);
    const effect = answer ? staleEffect(answer.status) : 'keep';
    if (effect === 'leave') return;
    if (effect === 'evict' || 'error' in outcome) {
      // The calls under way may have been answered before this one, so none of them may put an answer back.
      slot.outdatedUpTo = slot.started;
      this.#dropOlder(slot);
      return;
    }
    if (order <= slot.outdatedUpTo) return;
    slot.outdatedUpTo = order;
    if (!answer?.isRedirected) slot.directUntil = now + maxAge;
    // A redirect where there was none before may have led to a login page.
    const isSuspect = answer?.isRedirected && now <= slot.directUntil;
    this.#keep(slot, isSuspect ? WITHHELD : outcome.value, maxAge, now);
  }

  #keep(slot: Slot, value: unknown, maxAge: number, now: number): void {
    const kept: Kept = {
      slot,
      at: now,
      until: now + maxAge,
      value: undefined,
      response: undefined,
      bytes: 0,
      previous: undefined,
      next: undefined,
    };
    if (!isStreamed(value)) kept.value = value;
    else if (canCopy(value)) kept.response = this.#copy(value, kept);
    else kept.value = WITHHELD;

    if (!kept.response?.isArriving) this.#dropOlder(slot);
    const bytes = estimateSize(slot.key) + (kept.response?.headBytes ?? estimateSize(kept.value, this.#clock));
    // Else it would push out every other answer, and then itself.
    if (bytes > MOST_STALE_BYTES) return;
    slot.answers.push(kept);
    this.#byAge.push(kept);
    this.#grow(kept, bytes, now);
  }

  #copy(response: Response, kept: Kept): KeptResponse {
    const isKept = (): boolean => kept.slot.answers.includes(kept);
    return new KeptResponse(response, {
      grew: (bytes) => {
        if (isKept()) this.#grow(kept, bytes, kept.at);
      },
      ended: (ending) => {
        if (!isKept()) return;
        // A body that broke off leaves the answer before it in place.
        if (ending !== 'cut') this.#dropOlder(kept.slot, kept);
        if (ending !== 'whole') this.#drop(kept);
      },
    });
  }

  /** Counts more bytes for an answer, and drops the answers that have expired or no longer fit. */
  #grow(kept: Kept, bytes: number, now: number): void {
    kept.bytes += bytes;
    this.#bytes += bytes;
    const byAge = this.#byAge;
    while (byAge.first && (byAge.first.until < now || byAge.size > MOST_ANSWERS || this.#bytes > MOST_STALE_BYTES)) {
      this.#drop(byAge.first);
    }
  }

  /** Drops the slot's answers that are older than `than`, or all of them. */
  #dropOlder({ answers }: Slot, than?: Kept): void {
    while (answers[0] && answers[0] !== than) this.#drop(answers[0]);
  }

  #drop(kept: Kept): void {
    const { answers } = kept.slot;
    answers.splice(answers.indexOf(kept), 1);
    this.#byAge.remove(kept);
    this.#bytes -= kept.bytes;
    kept.response?.abandon();
    this.#forgetIfEmpty(kept.slot);
  }

  #forgetIfEmpty(slot: Slot): void {
    if (slot.running === 0 && slot.answers.length === 0) this.#slots.delete(slot.key);
  }
}
