import { callback, refuse } from './readers.js';

/** Receives an event, and the name of the circuit or backlog that it comes from. */
export type Listener<Event> = (event: Event, source: string) => unknown;

/** Each listener has an entry of its own, so that one function can be added twice and each removed by itself. */
type Listeners<Events> = { [Name in keyof Events]?: readonly { listener: Listener<Events[Name]> }[] | undefined };

/** Events typed by name. Whatever a listener throws or rejects with becomes an `'error'` event. */
export class Emitter<Events extends { error: unknown }> {
  readonly #source: string;
  readonly #names: readonly (keyof Events)[];
  /** The parent's listeners receive this emitter's events too. A group is the parent of its circuits. */
  readonly #parent: Emitter<Events> | undefined;
  #listeners: Listeners<Events> | undefined;
  #isDelivering = false;
  /** Events that a listener emits wait here, so that all listeners receive all events in the same order. */
  #queue: (() => void)[] | undefined;

  constructor(source: string, names: readonly (keyof Events)[], parent?: Emitter<Events>) {
    this.#source = source;
    this.#names = names;
    this.#parent = parent;
  }

  on<Name extends keyof Events>(name: Name, listener: Listener<Events[Name]>): () => void {
    if (!this.#names.includes(name)) refuse(name, 'event', `one of ${this.#names.join(', ')}`);
    callback()(listener, 'listener');
    const entry = { listener };
    this.#listeners ??= {};
    const listeners = this.#listeners;
    listeners[name] = [...(listeners[name] ?? []), entry];
    return () => {
      const rest = listeners[name]?.filter((other) => other !== entry);
      listeners[name] = rest?.length ? rest : undefined;
    };
  }

  /** Whether the event has a listener. A hot path can then skip building an event that has none. */
  isHeard(name: keyof Events): boolean {
    return this.#listeners?.[name] !== undefined || this.#parent?.isHeard(name) === true;
  }

  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void {
    if (!this.isHeard(name)) return;
    if (this.#isDelivering) {
      this.#queue ??= [];
      this.#queue.push(this.#deliver.bind(this, name, event, this));
      return;
    }
    this.#isDelivering = true;
    this.#deliver(name, event, this);
    this.#drain();
  }

  /** Delivers the events that `emitAll` emits before any that their listeners cause. */
  together(emitAll: () => void): void {
    const isOutermost = !this.#isDelivering;
    this.#isDelivering = true;
    emitAll();
    if (isOutermost) this.#drain();
  }

  #drain(): void {
    if (this.#queue) for (const deliver of this.#queue) deliver();
    this.#queue = undefined;
    this.#isDelivering = false;
  }

  #deliver<Name extends keyof Events>(name: Name, event: Events[Name], origin: Emitter<Events>): void {
    for (const { listener } of this.#listeners?.[name] ?? []) {
      try {
        const result = listener(event, origin.#source) as Promise<unknown> | undefined;
        result?.then?.(undefined, origin.#report.bind(origin, name));
      } catch (error) {
        origin.#report(name, error);
      }
    }
    if (this.#parent) this.#parent.#deliver(name, event, origin);
  }

  #report(name: keyof Events, error: unknown): void {
    if (name !== 'error') this.emit('error', error);
  }
}
