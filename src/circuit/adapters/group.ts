import { Emitter, type Listener } from '../../support/emitter.js';
import { type Link, LinkedList } from '../../support/linked-list.js';
import { defaulted, integer, OptionError, object, text } from '../../support/readers.js';
import { Circuit } from '../circuit.js';
import { CORE, type Core } from '../core.js';
import { CircuitBusyError, CircuitDisposedError } from '../errors.js';
import { CIRCUIT_EVENTS, type CircuitEvents } from '../events.js';
import type { CircuitOptions } from '../options.js';
import { type Settings, settingsFields } from '../settings.js';

/** The options of `createCircuitGroup`: those of its circuits, and how many there may be. */
export interface CircuitGroupOptions extends Omit<CircuitOptions, 'store' | 'hosts'> {
  /** The most circuits kept. Default 10,000. */
  max?: number | undefined;
}

interface Member extends Link<Member> {
  readonly key: string;
  readonly circuit: Circuit;
}

/** How many idle circuits are looked at for a closed one, so that a group full of outages stays quick. */
const EVICTION_SAMPLE = 1_000;

const readGroupOptions = object({ ...settingsFields, max: defaulted(integer(1, 10_000_000), 10_000) });
const readKey = text(2_048);

/** A circuit for each key, such as a host or a tenant, in this process only. */
export class CircuitGroup {
  /** Each circuit is named `name:key`. */
  readonly name: string;
  readonly #settings: Settings;
  readonly #max: number;
  readonly #events: Emitter<CircuitEvents>;
  readonly #members = new Map<string, Member>();
  /** The least recently used first. */
  readonly #byUse = new LinkedList<Member>();
  /** @internal The observers and the settings that each new circuit starts with, and what contract.ts needs to watch them. */
  readonly [CORE]: Pick<Core, 'observers' | 'settings'> & {
    readonly members: ReadonlyMap<string, Member>;
    readonly onEviction: Set<(key: string) => void>;
  };
  #isDisposed = false;

  /** @internal */
  constructor(settings: Settings, max: number) {
    this.name = settings.name;
    this.#settings = settings;
    this[CORE] = { observers: undefined, settings, members: this.#members, onEviction: new Set() };
    this.#max = max;
    this.#events = new Emitter(settings.name, CIRCUIT_EVENTS);
  }

  /** How many circuits it has. */
  get size(): number {
    return this.#members.size;
  }

  /** The circuit for `key`. Ask again for each call, since an idle one may be evicted. */
  get(key: string): Circuit {
    const member = this.#members.get(key) ?? this.#add(readKey(key, 'key'));
    this.#touch(member);
    return member.circuit;
  }

  /** Each key with its circuit. */
  *entries(): IterableIterator<[key: string, circuit: Circuit]> {
    for (const { key, circuit } of this.#members.values()) yield [key, circuit];
  }

  /** Listens to an event of all its circuits. The listener's second argument is the circuit's name. */
  on<Name extends keyof CircuitEvents>(event: Name, listener: Listener<CircuitEvents[Name]>): () => void {
    return this.#events.on(event, listener);
  }

  /** Disposes of all its circuits. */
  async dispose(): Promise<void> {
    this.#isDisposed = true;
    await Promise.all([...this.#members.values()].map(({ circuit }) => circuit.dispose()));
  }

  /** As `dispose`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  #add(key: string): Member {
    if (this.#isDisposed) throw new CircuitDisposedError(this.name);
    if (this.#members.size >= this.#max) this.#evict();
    const circuit = new Circuit(`${this.name}:${key}`, this.#settings, this.#events);
    circuit[CORE].observers = this[CORE].observers;
    const member = { key, circuit, previous: undefined, next: undefined };
    this.#members.set(key, member);
    return member;
  }

  #touch(member: Member): void {
    if (this.#byUse.last === member) return;
    this.#byUse.remove(member);
    this.#byUse.push(member);
  }

  #evict(): void {
    const victim = this.#findVictim();
    if (!victim) throw new CircuitBusyError(this.name, `all ${this.#max} circuits of the group are in use; raise max`);
    this.#byUse.remove(victim);
    this.#members.delete(victim.key);
    for (const listener of this[CORE].onEviction) listener(victim.key);
  }

  /** Forgetting a closed circuit costs only its counts. One with calls under way, a hold or a backlog is never forgotten. */
  #findVictim(): Member | undefined {
    const now = this.#settings.clock.now();
    let oldestIdle: Member | undefined;
    let idle = 0;
    for (let left = this.#byUse.size; left > 0 && idle < EVICTION_SAMPLE; left--) {
      const member = this.#byUse.first as Member;
      // Moved back, so that the next search does not pass over the same ones.
      this.#touch(member);
      const { gates, isWorkWaiting } = member.circuit[CORE];
      const { breaker, limit } = gates;
      const isHeld = breaker.hold && (breaker.hold.until ?? Infinity) > now;
      if (isHeld || limit.inFlight(now) > 0 || isWorkWaiting) continue;
      if (breaker.state.kind === 'closed') return member;
      oldestIdle ??= member;
      idle++;
    }
    return oldestIdle;
  }
}

/** Creates a bounded set of circuits with the same options, one for each key. */
export function createCircuitGroup(options: CircuitGroupOptions): CircuitGroup {
  const { max, ...settings } = readGroupOptions(options, '');
  if (settings.store)
    throw new OptionError('store', "cannot be given to a group, whose circuits are this process's own");
  if (settings.hosts) throw new OptionError('hosts', 'cannot be given to a group; give them to one circuit');
  return new CircuitGroup(settings, max);
}
