import { memberOf } from '../circuit/contract.js';
import type { CircuitGroup, StateName } from '../index.js';
import { needsLook } from './headline.js';

/** A review looks at no more circuits than this, however many are in trouble. */
const MOST_REVIEWED = 1_000;

/** The circuits of a group that need a look. Events keep it up to date, so nothing goes through the whole group. */
export class TroubledMembers {
  readonly #group: CircuitGroup;
  /** Each key's state when it was last checked. Those that have been in trouble longest come first. */
  readonly #states = new Map<string, StateName>();
  readonly #counts = { closed: 0, open: 0, 'half-open': 0 };
  #reviewing: Iterator<string, undefined> | undefined;

  constructor(group: CircuitGroup) {
    this.#group = group;
    for (const [key] of group.entries()) this.check(key);
  }

  get size(): number {
    return this.#states.size;
  }

  /** Of all the group's circuits. */
  get countByState(): Record<StateName, number> {
    const counts = this.#counts;
    return { ...counts, closed: this.#group.size - counts.open - counts['half-open'] };
  }

  has(key: string): boolean {
    return this.#states.has(key);
  }

  keys(): Iterable<string> {
    return this.#states.keys();
  }

  /** Adds, updates or removes `key`, going by how its circuit is now. */
  check(key: string): void {
    const circuit = memberOf(this.#group, key);
    // This comes first, since reading a state may cause an event, which checks the key too.
    const state = circuit && needsLook(circuit) ? circuit.state : undefined;
    const before = this.#states.get(key);
    if (before) this.#counts[before]--;
    if (state) this.#counts[state]++;
    if (state) this.#states.set(key, state);
    else this.#states.delete(key);
  }

  /** Checks the next few in turn. Time alone ends a cooldown, a hold or a ramp, and no event tells of that. */
  review(): void {
    this.#reviewing ??= this.#states.keys();
    for (let left = MOST_REVIEWED; left > 0 && this.#reviewing; left--) {
      const next = this.#reviewing.next();
      if (next.done) this.#reviewing = undefined;
      else this.check(next.value);
    }
  }
}
