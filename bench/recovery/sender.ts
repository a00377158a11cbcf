import type { Caller } from './fleet-processes.js';
import type { Operation, Service } from './service.js';

/** A backlog without its disk: an event is first a live call, and if that fails, one more for a waiting consumer. */
export class Sender {
  /** Events that have not been delivered. That includes those that wait for a place as live calls. */
  owed = 0;
  readonly #service: Service;
  /** The operation of each stored event, oldest first from `#next` on. An event keeps its cost when it is replayed. */
  readonly #stored: Operation[] = [];
  #next = 0;
  #replayer: Caller | undefined;
  #isReplaying = false;

  constructor(service: Service) {
    this.#service = service;
  }

  /** Any process of a fleet may send, but only this one replays. */
  replayFrom(circuit: Caller): void {
    this.#replayer = circuit;
    void this.#replay();
  }

  /** Returns the live call. With no process to make one, the event is only stored. */
  send(from: Caller | undefined): Promise<void> | undefined {
    this.owed++;
    const operation = this.#service.drawOperation();
    if (!from) return void this.#stored.push(operation);
    const call = from.run((context) => this.#service.call(context, operation), operation.options);
    this.#follow(call, operation);
    return call;
  }

  #follow(delivery: Promise<void>, operation: Operation): void {
    delivery.then(
      () => this.owed--,
      () => {
        this.#stored.push(operation);
        void this.#replay();
      },
    );
  }

  async #replay(): Promise<void> {
    const circuit = this.#replayer;
    if (this.#isReplaying || !circuit) return;
    this.#isReplaying = true;
    while (this.#next < this.#stored.length) {
      const operation = this.#stored[this.#next++] as Operation;
      await new Promise<void>((admitted, refused) => {
        const options = { ...operation.options, wait: true };
        const delivery = circuit.run((context) => {
          admitted();
          return this.#service.call(context, operation);
        }, options);
        this.#follow(delivery, operation);
        // A lone waiting call is never refused. If it were, this ends the run with that error, instead of stalling it.
        delivery.catch(refused);
      });
    }
    this.#isReplaying = false;
  }
}
