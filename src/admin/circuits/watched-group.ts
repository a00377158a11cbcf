import { setImmediate as nextTurn } from 'node:timers/promises';
import { memberOf, onEviction } from '../../circuit/contract.js';
import type { Circuit, CircuitGroup, StateName } from '../../index.js';
import { concernFields, PARTS_NAMED } from '../concerns/concern.js';
import { groupConcerns } from '../concerns/of-group.js';
import { watchCalls } from '../concerns/recent-calls.js';
import type { CircuitView, GroupHeadline, GroupView } from '../views.js';
import { headlineOf, needsLook } from './headline.js';
import { noteBusy } from './held-back.js';
import type { ViewOptions } from './input.js';
import { onChange, Recorder } from './recorder.js';
import { viewOf } from './watched-circuit.js';

const MEMBERS_SHOWN = 20;
const KEYS_SEARCHED_IN_A_TURN = 5_000;
/** The page repeats its search each second. The keys that it found are good for so many milliseconds. */
const SEARCH_KEPT = 10_000;

/** A group, with its recent past. Looking at it makes no circuit, and saves none from eviction. */
export class WatchedGroup {
  readonly circuit: CircuitGroup;
  readonly #totals = { success: 0, failure: 0, throttled: 0, ignore: 0, refused: 0 };
  readonly #recorder = new Recorder(this.#totals);
  readonly #troubled: TroubledMembers;
  readonly #stops: (() => void)[];
  #search: { readonly text: string; readonly at: number; readonly keys: Promise<string[]> } | undefined;

  constructor(group: CircuitGroup) {
    const troubled = new TroubledMembers(group);
    this.circuit = group;
    this.#troubled = troubled;
    this.#stops = [
      watchCalls(group, (name) => this.member(name)),
      ...onChange(
        group,
        (name) => this.member(name),
        (circuit, change) => {
          const key = this.#keyOf(circuit.name);
          this.#recorder.changed(circuit, change, key);
          troubled.check(key);
        },
      ),
      group.on('host', (_, name) => troubled.check(this.#keyOf(name))),
      group.on('store', (_, name) => troubled.check(this.#keyOf(name))),
      group.on('operation', (_, name) => troubled.check(this.#keyOf(name))),
      group.on('call', ({ verdict, broken }, name) => {
        // As in a circuit's totals, the failure replaces the success. That may be from before the group was watched.
        if (broken && this.#totals.success > 0) this.#totals.success--;
        this.#totals[verdict]++;
        if (verdict === 'failure' || verdict === 'throttled') this.#suspect(name);
      }),
      group.on('refusal', ({ code }, name) => {
        this.#totals.refused++;
        const circuit = code === 'CIRCUIT_BUSY' && this.member(name);
        if (!circuit) return;
        noteBusy(circuit);
        this.#suspect(name);
      }),
      onEviction(group, (key) => troubled.check(key)),
    ];
  }

  /** The circuit that is called `group:key`, if there is one. */
  member(name: string): Circuit | undefined {
    return name.startsWith(`${this.circuit.name}:`) ? memberOf(this.circuit, this.#keyOf(name)) : undefined;
  }

  sample(pending: number | null): void {
    this.#troubled.review();
    this.#recorder.history.add(this.#totals, undefined, pending);
  }

  headline(): GroupHeadline {
    const { countByState: states, size: troubled } = this.#troubled;
    const { name } = this.circuit;
    const first = this.#members(this.#troubled.keys(), PARTS_NAMED);
    return { name, states, troubled, ...concernFields(groupConcerns({ name, states, troubled }, first)) };
  }

  async view(options: ViewOptions): Promise<GroupView> {
    const keys = options.find ? await this.#keysWith(options.find) : this.#troubled.keys();
    const circuits = this.#members(keys, MEMBERS_SHOWN + 1);
    const members = circuits.slice(0, MEMBERS_SHOWN).map((circuit) => headlineOf(circuit));
    const hasMore = circuits.length > members.length;
    return { ...this.headline(), ...this.#recorder.past(options), totals: { ...this.#totals }, members, hasMore };
  }

  /** A member has no history of its own. Its changes are those among the group's latest. */
  memberView(circuit: Circuit): CircuitView {
    return viewOf(circuit, {}, () => {
      const own = this.#recorder.past({}).partChanges.filter(({ part }) => part === this.#keyOf(circuit.name));
      return { changes: own.map(({ part, ...change }) => change), partChanges: [] };
    });
  }

  stop(): void {
    for (const stop of this.#stops) stop();
  }

  /** The circuits of the first keys that have one. */
  #members(keys: Iterable<string>, most: number): Circuit[] {
    const circuits: Circuit[] = [];
    for (const key of keys) {
      const circuit = memberOf(this.circuit, key);
      if (circuit && circuits.push(circuit) === most) break;
    }
    return circuits;
  }

  #keyOf(name: string): string {
    return name.slice(this.circuit.name.length + 1);
  }

  #suspect(name: string): void {
    const key = this.#keyOf(name);
    if (!this.#troubled.has(key)) this.#troubled.check(key);
  }

  /** The key that is `text` comes first. */
  async #keysWith(text: string): Promise<Set<string>> {
    const at = performance.now();
    if (this.#search?.text !== text || at - this.#search.at > SEARCH_KEPT) {
      this.#search = { text, at, keys: search(this.circuit, text.toLowerCase()) };
    }
    return new Set([text, ...(await this.#search.keys)]);
  }
}

/** It finds one key more than is shown, if there are so many. */
async function search(group: CircuitGroup, text: string): Promise<string[]> {
  const keys: string[] = [];
  let searched = 0;
  for (const [key] of group.entries()) {
    if (key.toLowerCase().includes(text) && keys.push(key) > MEMBERS_SHOWN) break;
    if (++searched % KEYS_SEARCHED_IN_A_TURN === 0) await nextTurn();
  }
  return keys;
}

/** A review looks at no more circuits than this, however many are in trouble. */
const MOST_REVIEWED = 1_000;

/** The circuits of a group that need a look. Events keep it up to date, so nothing goes through the whole group. */
class TroubledMembers {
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
