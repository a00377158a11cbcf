import type { CallContext, Circuit } from 'recloser';
import type { Service } from './service.js';

/** A backlog without its disk: an event is first a live call, and if that fails, one more for a waiting consumer. */
export class Sender {
  /** Events that have not been delivered. */
  owed = 0;
  readonly #circuit: Circuit;
  readonly #service: Service;
  #stored = 0;
  #isReplaying = false;

  constructor(circuit: Circuit, service: Service) {
    this.#circuit = circuit;
    this.#service = service;
  }

  /** Any process of a fleet may send, but the sender's own replays. */
  send(from: Circuit): void {
    this.owed++;
    this.#follow(from.run((context) => this.#service.call(context)));
  }

  #follow(delivery: Promise<void>): void {
    delivery.then(
      () => this.owed--,
      () => {
        this.#stored++;
        void this.#replay();
      },
    );
  }

  async #replay(): Promise<void> {
    if (this.#isReplaying) return;
    this.#isReplaying = true;
    while (this.#stored > 0) {
      this.#stored--;
      await new Promise<void>((admitted) => {
        const deliver = (context: CallContext): Promise<void> => {
          admitted();
          return this.#service.call(context);
        };
        this.#follow(this.#circuit.run(deliver, { wait: true }));
      });
    }
    this.#isReplaying = false;
  }
}
