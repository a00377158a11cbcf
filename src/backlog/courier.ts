import { isUnserved } from '../breaker/verdict.js';
import type { AttemptPermit, AttemptResult, CallContext } from '../circuit/contract.js';
import type { Fate } from '../http/delivery.js';
import type { Outcome } from '../http/outcome.js';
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

function deliveryContext(context: CallContext, { id, key }: Letter, replay: boolean, sender: unknown): DeliveryContext {
  return Object.defineProperty(Object.assign(context, { id, key, replay }), 'sender', {
    value: sender,
  }) as DeliveryContext;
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
    attempt: AttemptPermit,
    letter: Letter,
    claim: Claim | undefined,
    history: History | undefined,
    sender?: unknown,
  ): Promise<{ report: Report; result: AttemptResult }> {
    const replay = history !== undefined;
    let isBlamelessStop: boolean | undefined;
    const stop = (why: string, isBlameless: boolean): void => {
      if (attempt.isOver) return;
      isBlamelessStop = isBlameless;
      attempt.abort(new DOMException(`the delivery was stopped: ${why}`, 'AbortError'));
    };
    const running = { stop, previous: undefined, next: undefined };
    this.#running.push(running);
    // The entry may be what froze the process, and with no other process to take it over, only this can tell.
    if (claim) claim.onLost = () => stop('its claim could not be renewed', false);

    const { deliver } = this.#settings;
    const action = (context: CallContext): unknown =>
      deliver(decodePayload(letter.payload), deliveryContext(context, letter, replay, sender));
    // An entry's first failures tell of the service. Its further ones may tell only of the entry.
    const isSuspect = history !== undefined && (attempt.isProbe ? history.attempts >= 2 : history.streak > 0);
    const result = await attempt.run(action, { number: (history?.attempts ?? 0) + 1, isSuspect });
    const { outcome, judgement } = result;
    this.#running.remove(running);
    if (isBlamelessStop !== undefined)
      return { result, report: reportOnInterruption(outcome.error, isBlamelessStop, result.isSent) };

    const report = reportOn(result, this.#settings.deliveredStatuses, this.#classify(outcome));
    const now = this.#clock.now();
    if (report.meaning === 'delivered') {
      this.lastDeliveryAt = now;
      this.deliveries++;
      this.brakes.delivered(now);
      this.denials.delivered(history ?? UNTRIED, letter.key, now);
    } else if (!replay && this.#dialect.relaysAnswers && report.status && !isUnserved(judgement)) {
      return { result, report: { ...report, meaning: 'rejected', fate: 'dead' } };
    }
    if (report.meaning === 'redirected') this.brakes.redirected(now);
    if (report.meaning === 'denied') this.brakes.denied(now);
    return { result, report };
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
