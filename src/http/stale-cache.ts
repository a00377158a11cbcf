// The cache of last good answers. It puts answers in order, evicts them, and counts their memory.
// Its two users differ in how they make a key:
//
//            scope                       key                  the answers in one slot
//   library  a function and its `this`   the caller's `key`   the last whole one, and newer ones that are still arriving
//   gateway  a host and a resource       the URL              one for each user, and each variant that `Vary` selects
//
// A call holds its key's slot while it runs. So the slot can remember an eviction until the calls that began before it
// have ended, and refuse their answers.
import { type Link, LinkedList } from '../support/linked-list.js';

export type Key = string | number | bigint;

/** About what the cache's own records take, beside their keys and values. */
const SLOT_BYTES = 384;
const ANSWER_BYTES = 128;

let lastOrder = 0;

/** Numbers attempts as they start. It runs over all keys, since callers with different keys may share an attempt. */
export function nextOrder(): number {
  return ++lastOrder;
}

interface Counted {
  bytes: number;
  /** The order at its last use. */
  usedAt: number;
}

/** What is known of one key. It exists only while it has an answer, or a call holds it. */
export interface Slot<Value, Note> extends Counted, Link<Slot<Value, Note>> {
  readonly scope: string;
  readonly key: Key;
  /** By variant, in the order in which they were kept. */
  readonly answers: Map<Key, Kept<Value, Note>>;
  holders: number;
  /** The answer to an attempt with an order up to this one is out of date. */
  outdatedUpTo: number;
  /** What the cache's user remembers of the key. */
  note: Note | undefined;
}

export interface Kept<Value, Note> extends Counted, Link<Kept<Value, Note>> {
  readonly slot: Slot<Value, Note>;
  readonly variant: Key;
  /** The order of the attempt that it answered. */
  readonly order: number;
  readonly value: Value;
}

export interface CacheLimits {
  /** For all answers and slots together. */
  readonly bytes: number;
  /** For the answers, and again for the empty slots, so that the calls that pile up in an outage displace no answer. */
  readonly count: number;
}

export class StaleCache<Value, Note> {
  /** By scope and then by key, since joining the two into one string would cost a third as much as a call. */
  readonly #slots = new Map<string, Map<Key, Slot<Value, Note>>>();
  /** The least recently used first. A map's own order is slow to read after many deletions. */
  readonly #answers = new LinkedList<Kept<Value, Note>>();
  /** These need a limit too, since a call never releases its slot if workerd ends its request. */
  readonly #emptySlots = new LinkedList<Slot<Value, Note>>();
  readonly #limits: CacheLimits;
  readonly #onDrop: (kept: Kept<Value, Note>) => void;
  #bytes = 0;

  constructor(limits: CacheLimits, onDrop: (kept: Kept<Value, Note>) => void) {
    this.#limits = limits;
    this.#onDrop = onDrop;
  }

  get leastRecent(): Kept<Value, Note> | undefined {
    return this.#answers.first;
  }

  find(scope: string, key: Key): Slot<Value, Note> | undefined {
    return this.#slots.get(scope)?.get(key);
  }

  slotsIn(scope: string): Iterable<Slot<Value, Note>> {
    return this.#slots.get(scope)?.values() ?? [];
  }

  /** Call it as a call starts, and `release` the slot once when the call has ended. */
  hold(scope: string, key: Key): Slot<Value, Note> {
    const slot = this.find(scope, key) ?? this.#addSlot(scope, key);
    slot.holders++;
    if (slot.answers.size === 0) {
      moveToEnd(this.#emptySlots, slot);
      this.#trim();
    }
    return slot;
  }

  release(slot: Slot<Value, Note>): void {
    if (--slot.holders === 0 && slot.answers.size === 0) this.#removeSlot(slot);
  }

  /** Whether the answer to the attempt with this order is still of use: no eviction or later answer has outdated it. */
  accepts(slot: Slot<Value, Note>, order: number): boolean {
    return order > slot.outdatedUpTo;
  }

  /** From now on, the slot accepts no answer to an attempt up to this one. */
  overtake(slot: Slot<Value, Note>, order: number): void {
    slot.outdatedUpTo = Math.max(slot.outdatedUpTo, order);
  }

  /** Drops the slot's answers. The calls under way may have been answered already, so none may put an answer back. */
  evict(slot: Slot<Value, Note> | undefined): void {
    if (!slot) return;
    this.overtake(slot, nextOrder());
    this.dropBefore(slot, Infinity);
  }

  /** Puts an answer in a slot that is held, in place of its variant's earlier one. Returns nothing if it is refused. */
  keep(
    slot: Slot<Value, Note>,
    variant: Key,
    order: number,
    value: Value,
    size: number,
  ): Kept<Value, Note> | undefined {
    const rival = slot.answers.get(variant);
    if (!this.accepts(slot, order) || (rival && rival.order > order)) return undefined;
    if (rival) this.drop(rival);
    const bytes = ANSWER_BYTES + size;
    // Else it would push out every other answer, and then itself.
    if (slot.bytes + bytes > this.#limits.bytes) return undefined;
    const kept = { slot, variant, order, value, bytes: 0, usedAt: 0, previous: undefined, next: undefined };
    slot.answers.set(variant, kept);
    this.#emptySlots.remove(slot);
    this.touch(kept);
    this.grow(kept, bytes);
    return kept;
  }

  /** Makes a kept answer the last to be dropped for room. */
  touch(kept: Kept<Value, Note>): void {
    moveToEnd(this.#answers, kept);
  }

  /** Counts more bytes for a kept answer. */
  grow(kept: Kept<Value, Note>, bytes: number): void {
    kept.bytes += bytes;
    this.#bytes += bytes;
    this.#trim();
  }

  /** Drops the slot's answers to the attempts before this one. */
  dropBefore(slot: Slot<Value, Note>, order: number): void {
    for (const kept of slot.answers.values()) if (kept.order < order) this.drop(kept);
  }

  drop(kept: Kept<Value, Note>): void {
    if (!this.#answers.remove(kept)) return;
    const { slot } = kept;
    slot.answers.delete(kept.variant);
    this.#bytes -= kept.bytes;
    this.#onDrop(kept);
    if (slot.answers.size > 0) return;
    if (slot.holders > 0) moveToEnd(this.#emptySlots, slot);
    else this.#removeSlot(slot);
  }

  #trim(): void {
    const { bytes, count } = this.#limits;
    for (;;) {
      const answer = this.#answers.first;
      const slot = this.#emptySlots.first;
      if (answer && this.#answers.size > count) this.drop(answer);
      else if (slot && this.#emptySlots.size > count) this.#removeSlot(slot);
      else if (this.#bytes <= bytes) return;
      else if (answer && (!slot || answer.usedAt < slot.usedAt)) this.drop(answer);
      else if (slot) this.#removeSlot(slot);
      else return;
    }
  }

  #addSlot(scope: string, key: Key): Slot<Value, Note> {
    const slot: Slot<Value, Note> = {
      scope,
      key,
      answers: new Map(),
      holders: 0,
      outdatedUpTo: 0,
      note: undefined,
      bytes: SLOT_BYTES + 2 * (scope.length + String(key).length),
      usedAt: 0,
      previous: undefined,
      next: undefined,
    };
    this.#slots.set(scope, (this.#slots.get(scope) ?? new Map()).set(key, slot));
    this.#bytes += slot.bytes;
    return slot;
  }

  #removeSlot(slot: Slot<Value, Note>): void {
    const slots = this.#slots.get(slot.scope);
    if (slots?.get(slot.key) !== slot) return;
    slots.delete(slot.key);
    if (slots.size === 0) this.#slots.delete(slot.scope);
    this.#emptySlots.remove(slot);
    this.#bytes -= slot.bytes;
    // No eviction can reach the calls that still hold it, so their answers must not be kept.
    slot.outdatedUpTo = Number.MAX_SAFE_INTEGER;
  }
}

function moveToEnd<T extends Counted & Link<T>>(list: LinkedList<T>, item: T): void {
  list.remove(item);
  list.push(item);
  item.usedAt = nextOrder();
}
