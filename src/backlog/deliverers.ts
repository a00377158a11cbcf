import { Circuit } from '../circuit/circuit.js';
import { CircuitBusyError } from '../circuit/errors.js';
import type { Emitter } from '../support/emitter.js';
import { Deliverer, Deliveries } from './deliverer.js';
import type { BacklogEvents } from './events.js';
import type { BacklogSettings } from './options.js';

const REPORT_FULL_EVERY = 60_000;

/** Finds the deliverer of a partition. There is one for each circuit, and it lasts as long as its group keeps that. */
export class Deliverers {
  readonly deliveries = new Deliveries();
  readonly #settings: BacklogSettings;
  readonly #events: Emitter<BacklogEvents>;
  readonly #byCircuit = new WeakMap<Circuit, Deliverer>();
  #reportedFullAt = -Infinity;

  constructor(settings: BacklogSettings, events: Emitter<BacklogEvents>) {
    this.#settings = settings;
    this.#events = events;
  }

  /** There is none while the group is full or disposed. The partition's entries then wait in the store. */
  of(partition: string): Deliverer | undefined {
    const circuit = this.#circuitOf(partition);
    if (!circuit) return undefined;
    let deliverer = this.#byCircuit.get(circuit);
    if (!deliverer) {
      deliverer = new Deliverer(circuit, this.#settings, this.#events, this.deliveries);
      this.#byCircuit.set(circuit, deliverer);
    }
    return deliverer;
  }

  #circuitOf(partition: string): Circuit | undefined {
    const { circuit, clock } = this.#settings;
    if (circuit instanceof Circuit) return circuit;
    try {
      return circuit.get(partition);
    } catch (error) {
      const now = clock.now();
      if (error instanceof CircuitBusyError && now - this.#reportedFullAt >= REPORT_FULL_EVERY) {
        this.#reportedFullAt = now;
        this.#events.emit('error', error);
      }
      return undefined;
    }
  }
}
