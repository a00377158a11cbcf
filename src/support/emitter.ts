import { callback, refuse } from './readers.js';

/** Receives an event, and the name of the circuit or backlog that it comes from. */
export type Listener<Event> = (event: Event, source: string) => unknown;

type Listeners<Events> = { [Name in keyof Events]?: readonly Listener<Events[Name]>[] | undefined };

/** Events typed by name. Whatever a listener throws or rejects with becomes an `'error'` event. */
export class Emitter<Events extends { error: unknown }> {
  readonly #source: string;
  readonly #names: readonly (keyof Events)[];
  /** The parent's listeners receive this emitter's events too. A group is the parent of its circuits. */
  readonly #parent: Emitter<Events> | undefined;
  #listeners: Listeners<Events> | undefined;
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
    // Wrapped, so that one function can be added twice and each removed by itself.
    const entry: Listener<Events[Name]> = (event, source) => listener(event, source);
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
    if (this.#queue) {
      this.#queue.push(() => this.#deliver(name, event, this));
      return;
    }
    this.#queue = [];
    this.#deliver(name, event, this);
    this.#drain(this.#queue);
  }

  /** Delivers the events that `emitAll` emits before any that their listeners cause. */
  together(emitAll: () => void): void {
    const isOutermost = !this.#queue;
    this.#queue ??= [];
    emitAll();
    if (isOutermost) this.#drain(this.#queue);
  }

  #drain(queue: (() => void)[]): void {
    for (const deliver of queue) deliver();
    this.#queue = undefined;
  }

  #deliver<Name extends keyof Events>(name: Name, event: Events[Name], origin: Emitter<Events>): void {
    const report = (error: unknown): void => {
      if (name !== 'error') origin.emit('error', error);
    };
    for (const listener of this.#listeners?.[name] ?? []) {
      try {
        (listener(event, origin.#source) as Promise<unknown> | undefined)?.then?.(undefined, report);
      } catch (error) {
        report(error);
      }
    }
    if (this.#parent) this.#parent.#deliver(name, event, origin);
  }
}
