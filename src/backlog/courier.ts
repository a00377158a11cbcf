import type { Judgement } from '../breaker/verdict.js';
import type { Attempt } from '../circuit/attempt.js';
import { Chain, type Link } from '../circuit/chain.js';
import { Context } from '../circuit/context.js';
import type { Emitter } from '../circuit/emitter.js';
import { type Outcome, outcomeOf } from '../circuit/outcome.js';
import type { Fate } from '../http/replay.js';
import { oneOf, optional } from '../input/readers.js';
import type { Clock } from '../time/clock.js';
import type { Claim } from './claims.js';
import type { BacklogEvents } from './events.js';
import type { BacklogSettings, DeliveryContext } from './options.js';
import { decodePayload } from './payload.js';
import { type Report, reportOn, reportOnInterruption } from './report.js';
import type { Letter } from './store.js';

const readFate = optional(oneOf<Fate>('delivered', 'retry', 'dead'));

interface Running extends Link<Running> {
  stop(why: string, isBlameless: boolean): void;
}

class Delivery extends Context implements DeliveryContext {
  readonly id: string;
  readonly key: string | undefined;
  readonly replay: boolean;

  constructor(attempt: Attempt, { id, key }: Letter, replay: boolean) {
    super(attempt);
    this.id = id;
    this.key = key;
    this.replay = replay;
  }
}

/** Calls the user's `deliver`, for `send` and for the replay alike, and says what came of it. */
export class Courier {
  readonly #settings: BacklogSettings;
  readonly #clock: Clock;
  readonly #events: Emitter<BacklogEvents>;
  readonly #running = new Chain<Running>();
  /** When this process last delivered anything of this backlog. */
  lastDeliveryAt = -Infinity;
  deliveries = 0;

  constructor(settings: BacklogSettings, clock: Clock, events: Emitter<BacklogEvents>) {
    this.#settings = settings;
    this.#clock = clock;
    this.#events = events;
  }

  /** Never rejects. */
  async deliver(attempt: Attempt, letter: Letter, claim: Claim | undefined, replay: boolean): Promise<Report> {
    let interruption: Report | undefined;
    const stop = (why: string, isBlameless: boolean): void => {
      if (attempt.judgement) return;
      const reason = new DOMException(`the delivery was stopped: ${why}`, 'AbortError');
      interruption = reportOnInterruption(reason, isBlameless);
      attempt.abort(reason);
    };
    const running = { stop, previous: undefined, next: undefined };
    this.#running.push(running);
    // The entry may be what froze the process, and with no other process to take it over, only this can tell.
    if (claim) claim.onLost = () => stop('its claim could not be renewed', false);

    const { deliver } = this.#settings;
    const action = (): unknown => deliver(decodePayload(letter.payload), new Delivery(attempt, letter, replay));
    const outcome = await outcomeOf(attempt.run(action, undefined));
    this.#running.remove(running);
    if (interruption) return interruption;

    const report = reportOn(outcome, attempt.judgement as Judgement, this.#classify(outcome));
    if (report.fate === 'delivered') {
      this.lastDeliveryAt = this.#clock.now();
      this.deliveries++;
    }
    return report;
  }

  stopAll(why: string): void {
    for (let running = this.#running.first; running; running = running.next) running.stop(why, true);
  }

  #classify(outcome: Outcome): Fate | undefined {
    try {
      return readFate(this.#settings.classify?.(outcome), 'classify()');
    } catch (error) {
      this.#events.emit('error', error);
      return undefined;
    }
  }
}
