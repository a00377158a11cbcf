import { answerOf } from '../../http/answer.js';
import type { Outcome } from '../../http/outcome.js';
import { MOST_STALE_BYTES, staleEffect } from '../../http/stale-rule.js';
import { type Clock, isRequestBound } from '../../support/clock.js';
import { estimateSize } from '../../support/estimate-size.js';
import { type Link, LinkedList } from '../../support/linked-list.js';
import type { Result } from '../attempt/result.js';
import type { StaleKey, StaleOptions } from '../call-options.js';
import type { Core } from '../core.js';
import { canCopy, isStreamed, KeptResponse } from './kept-response.js';
import type { StaleEntry, StandIn } from './step.js';

/** Answers kept by one circuit. Past it, or past the limit in bytes, the one that was refreshed longest ago goes. */
const MOST_ANSWERS = 10_000;

/** About what an answer's own records take here, beside its key and its value. */
const RECORD_BYTES = 256;

/** A body that is still arriving after this many milliseconds may have stalled, so an older answer is preferred. */
const PROMPT_ARRIVAL = 1_000;

/** What is known of one key. It exists only while the key has an answer or a call under way. */
interface Slot {
  readonly scope: string;
  readonly key: StaleKey;
  /** It leads to the older answers. Only the oldest can be whole: the bodies of the others are still arriving. */
  newest: Kept | undefined;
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
  older: Kept | undefined;
  value: unknown;
  response: KeptResponse | undefined;
  bytes: number;
}

type Policy = Omit<StaleOptions<unknown>, 'key'>;

let lastOrder = 0;

/** Numbers attempts as they start. It runs over all keys, since callers with different keys may share an attempt. */
export function nextOrder(): number {
  return ++lastOrder;
}

/** The key of a coalesced call. `scope` keeps one function's calls apart from another's. */
export function scopedKey(scope: string, key: StaleKey): string {
  return `${scope} ${typeof key} ${key}`;
}

/** One call's entry in its circuit's stale answers. `scope` keeps one function's answers apart from another's. */
export function staleEntry(core: Core, scope: string, key: StaleKey, policy: Policy): StaleEntry {
  core.staleAnswers ??= new StaleAnswers(core.clock);
  return core.staleAnswers.enter(scope, key, policy);
}

class Entry implements StaleEntry {
  readonly #answers: StaleAnswers;
  readonly #slot: Slot;
  readonly #policy: Policy;
  /** The order of the call's last attempt. */
  #order = 0;

  constructor(answers: StaleAnswers, slot: Slot, policy: Policy) {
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

/** The last good answer for each key. */
export class StaleAnswers {
  /** By scope and then by key, since joining the two into one string would cost a third as much as a call. */
  readonly #slots = new Map<string, Map<StaleKey, Slot>>();
  /** The one that was refreshed longest ago first. A map's own order is slow to read after many deletions. */
  readonly #byAge = new LinkedList<Kept>();
  readonly #clock: Clock;
  #bytes = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Call it as a call starts, and `settle` the entry when the call has ended. */
  enter(scope: string, key: StaleKey, policy: Policy): Entry {
    const slot = this.#slots.get(scope)?.get(key) ?? this.#addSlot(scope, key);
    slot.running++;
    return new Entry(this, slot, policy);
  }

  leave(slot: Slot): void {
    slot.running--;
    this.#forgetIfEmpty(slot);
  }

  recall(scope: string, key: StaleKey, maxAge: number): { value: unknown; age: number } | undefined {
    const now = this.#clock.now();
    const answers = answersIn(this.#slots.get(scope)?.get(key));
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
    const newest = this.#slots.get(scope)?.get(key)?.newest;
    if (!newest?.response?.isArriving) return undefined;
    return { ended: newest.response.ended(), dueIn: newest.at + PROMPT_ARRIVAL - this.#clock.now() };
  }

  /** Takes the outcome of an attempt that counted as a success. */
  record(slot: Slot, order: number, outcome: Outcome, maxAge: number): void {
    const answer = answerOf(outcome);
    const effect = answer ? staleEffect(answer.status) : 'keep';
    if (effect === 'leave') return;
    if (effect === 'evict' || 'error' in outcome) {
      // The calls under way may have been answered before this one, so none of them may put an answer back.
      slot.outdatedUpTo = nextOrder();
      this.#dropFrom(slot.newest);
      return;
    }
    if (order <= slot.outdatedUpTo) return;
    slot.outdatedUpTo = order;
    const now = this.#clock.now();
    if (!answer?.isRedirected) slot.directUntil = now + maxAge;
    // A redirect where there was none before may have led to a login page.
    const isSuspect = answer?.isRedirected && now <= slot.directUntil;
    this.#keep(slot, isSuspect ? WITHHELD : outcome.value, maxAge, now);
  }

  #addSlot(scope: string, key: StaleKey): Slot {
    const slot = { scope, key, newest: undefined, running: 0, outdatedUpTo: 0, directUntil: -Infinity };
    this.#slots.set(scope, (this.#slots.get(scope) ?? new Map()).set(key, slot));
    return slot;
  }

  #keep(slot: Slot, value: unknown, maxAge: number, now: number): void {
    const kept: Kept = {
      slot,
      at: now,
      until: now + maxAge,
      older: undefined,
      value: undefined,
      response: undefined,
      bytes: 0,
      previous: undefined,
      next: undefined,
    };
    if (!isStreamed(value)) kept.value = value;
    else if (canCopy(value)) kept.response = this.#copy(value, kept);
    else kept.value = WITHHELD;

    if (!kept.response?.isArriving) this.#dropFrom(slot.newest);
    const valueBytes = kept.response?.headBytes ?? estimateSize(kept.value, this.#clock);
    const bytes = RECORD_BYTES + estimateSize(slot.key) + valueBytes;
    // Else it would push out every other answer, and then itself.
    if (bytes > MOST_STALE_BYTES) return;
    kept.older = slot.newest;
    slot.newest = kept;
    this.#byAge.push(kept);
    this.#grow(kept, bytes, now);
  }

  #copy(response: Response, kept: Kept): KeptResponse {
    const isKept = (): boolean => answersIn(kept.slot).includes(kept);
    return new KeptResponse(response, {
      grew: (bytes) => {
        if (isKept()) this.#grow(kept, bytes, kept.at);
      },
      ended: (ending) => {
        if (!isKept()) return;
        // A body that broke off leaves the answer before it in place.
        if (ending !== 'cut') this.#dropFrom(kept.older);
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

  /** Drops an answer, and those of its key that are older. */
  #dropFrom(newest: Kept | undefined): void {
    while (newest?.older) this.#drop(newest.older);
    if (newest) this.#drop(newest);
  }

  #drop(kept: Kept): void {
    let newer = kept.slot.newest as Kept;
    while (newer !== kept && newer.older !== kept) newer = newer.older as Kept;
    if (newer === kept) kept.slot.newest = kept.older;
    else newer.older = kept.older;
    kept.older = undefined;
    this.#byAge.remove(kept);
    this.#bytes -= kept.bytes;
    kept.response?.abandon();
    this.#forgetIfEmpty(kept.slot);
  }

  #forgetIfEmpty({ scope, key, running, newest }: Slot): void {
    if (running > 0 || newest) return;
    const slots = this.#slots.get(scope);
    if (slots?.delete(key) && slots.size === 0) this.#slots.delete(scope);
  }
}

/** The newest first. */
function answersIn(slot: Slot | undefined): Kept[] {
  const answers = [];
  for (let kept = slot?.newest; kept; kept = kept.older) answers.push(kept);
  return answers;
}
