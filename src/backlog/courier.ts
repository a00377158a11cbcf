import type { Judgement } from '../breaker/verdict.js';
import type { Attempt } from '../circuit/attempt/attempt.js';
import { isUnserved } from '../circuit/attempt/classify.js';
import { Context } from '../circuit/attempt/context.js';
import { type Outcome, outcomeOf } from '../circuit/outcome.js';
import type { Fate } from '../http/delivery.js';
import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import { type Link, LinkedList } from '../support/linked-list.js';
import { oneOf, optional } from '../support/readers.js';
import { Brakes } from './brakes.js';
import type { Claim } from './claims.js';
import { Denials } from './denials.js';
import type { Dialect } from './dialect.js';
import type { BacklogEvents } from './events.js';
import type { BacklogSettings, DeliveryContext } from './options.js';
import { decodePayload } from './payload.js';
import { type Report, reportOn, reportOnInterruption } from './report.js';
import { UNTRIED } from './setback.js';
import type { History, Letter } from './store.js';

const readFate = optional(oneOf<Fate>('delivered', 'retry', 'dead'));

interface Running extends Link<Running> {
  stop(why: string, isBlameless: boolean): void;
}

class Delivery extends Context implements DeliveryContext {
  readonly id: string;
  readonly key: string | undefined;
  readonly replay: boolean;
  readonly #sender: unknown;

  constructor(attempt: Attempt, { id, key }: Letter, replay: boolean, sender: unknown) {
    super(attempt);
    this.#sender = sender;
    this.id = id;
    this.key = key;
    this.replay = replay;
  }

  get sender(): unknown {
    return this.#sender;
  }
}

/** Calls the user's `deliver`, for `send` and for the replay alike, and says what came of it. */
export class Courier {
  readonly #settings: BacklogSettings;
  readonly #clock: Clock;
  readonly #events: Emitter<BacklogEvents>;
  readonly #running = new LinkedList<Running>();
  /** When this process last delivered anything of this backlog. */
  lastDeliveryAt = -Infinity;
  deliveries = 0;
  readonly brakes = new Brakes();
  readonly denials = new Denials();
  readonly #dialect: Dialect;

  constructor(settings: BacklogSettings, dialect: Dialect, clock: Clock, events: Emitter<BacklogEvents>) {
    this.#dialect = dialect;
    this.#settings = settings;
    this.#clock = clock;
    this.#events = events;
  }

  /** A live attempt has no `history`. Never rejects. */
  async deliver(
    attempt: Attempt,
    letter: Letter,
    claim: Claim | undefined,
    history: History | undefined,
    sender?: unknown,
  ): Promise<Report> {
    const replay = history !== undefined;
    let interruption: Report | undefined;
    const stop = (why: string, isBlameless: boolean): void => {
      if (attempt.judgement) return;
      const reason = new DOMException(`the delivery was stopped: ${why}`, 'AbortError');
      interruption = reportOnInterruption(reason, isBlameless, attempt.isSent);
      attempt.abort(reason);
    };
    const running = { stop, previous: undefined, next: undefined };
    this.#running.push(running);
    // The entry may be what froze the process, and with no other process to take it over, only this can tell.
    if (claim) claim.onLost = () => stop('its claim could not be renewed', false);

    const { deliver } = this.#settings;
    const action = (): unknown => deliver(decodePayload(letter.payload), new Delivery(attempt, letter, replay, sender));
    const outcome = await outcomeOf(attempt.run(action, undefined));
    this.#running.remove(running);
    if (interruption) return interruption;

    const judgement = attempt.judgement as Judgement;
    const ending = { outcome, judgement, isSent: attempt.isSent };
    const report = reportOn(ending, this.#settings.deliveredStatuses, this.#classify(outcome));
    const now = this.#clock.now();
    if (report.meaning === 'delivered') {
      this.lastDeliveryAt = now;
      this.deliveries++;
      this.brakes.delivered(now);
      this.denials.delivered(history ?? UNTRIED, letter.key, now);
    } else if (!replay && this.#dialect.relaysAnswers && report.status && !isUnserved(judgement)) {
      return { ...report, meaning: 'rejected', fate: 'dead' };
    }
    if (report.meaning === 'redirected') this.brakes.redirected(now);
    if (report.meaning === 'denied') this.brakes.denied(now);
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
