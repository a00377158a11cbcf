import { isUnserved } from '../breaker/verdict.js';
import type { AttemptPermit, AttemptResult } from '../circuit/contract.js';
import type { Fate } from '../http/delivery.js';
import type { Outcome } from '../http/outcome.js';
import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import { type Link, LinkedList } from '../support/linked-list.js';
import { oneOf, optional } from '../support/readers.js';
import type { Claim } from './claims.js';
import type { BacklogEvents } from './events.js';
import type { BacklogSettings, Deliver } from './options.js';
import { decodePayload } from './payload.js';
import { Denials } from './policy/denials.js';
import { isSuspect, UNTRIED } from './policy/failed-attempt.js';
import { FULL_PACE, type Pace, paceAfter } from './policy/pace.js';
import { type Report, reportOn, reportOnInterruption } from './policy/report.js';
import type { History, Message } from './store.js';

const readFate = optional(oneOf<Fate>('delivered', 'retry', 'dead'));

/** One attempt to deliver a message. */
export interface Delivery {
  readonly message: Message;
  /** A send without a key is tried before it is stored, and so has no claim. */
  readonly claim: Claim | undefined;
  /** Only a replay has a history. Without one, the attempt is live: a caller is waiting for it. */
  readonly history?: History;
  /** It replaces `deliver` in the live attempt of `Backlog.relay`. */
  readonly relay?: Deliver | undefined;
}

/** How a delivery ended, for the circuit (`result`) and for the entry (`report`). */
export interface DeliveryEnd {
  readonly result: AttemptResult;
  readonly report: Report;
  /** Whether the outcome goes back to the waiting caller. If not, its answer has been discarded. */
  readonly isForCaller: boolean;
}

interface Running extends Link<Running> {
  stop(why: string, isBlameless: boolean): void;
}

/** Calls `deliver`, for `send` and for the replay alike, and remembers how the service has been answering. */
export class Deliverer {
  pace: Pace = FULL_PACE;
  readonly denials = new Denials();
  /** How many messages this process has delivered. */
  deliveries = 0;
  readonly #settings: BacklogSettings;
  readonly #clock: Clock;
  readonly #events: Emitter<BacklogEvents>;
  /** A `Set` would do, but one that changes with every send keeps the garbage collector busy. */
  readonly #running = new LinkedList<Running>();

  constructor(settings: BacklogSettings, clock: Clock, events: Emitter<BacklogEvents>) {
    this.#settings = settings;
    this.#clock = clock;
    this.#events = events;
  }

  /** Makes one attempt with `permit`. It never rejects. */
  async deliver(permit: AttemptPermit, delivery: Delivery): Promise<DeliveryEnd> {
    const { message, claim, history = UNTRIED, relay } = delivery;
    let stopped: { readonly isBlameless: boolean } | undefined;
    const stop = (why: string, isBlameless: boolean): void => {
      if (permit.isOver) return;
      stopped = { isBlameless };
      permit.abort(new DOMException(`the delivery was stopped: ${why}`, 'AbortError'));
    };
    const running = { stop, previous: undefined, next: undefined };
    this.#running.push(running);
    // A claim is lost when its process freezes, and the entry may be the cause. So this stop can count against the
    // entry: if no other process takes the claim over, nothing else would ever notice such an entry.
    if (claim) claim.onLost = () => stop('its claim could not be renewed', false);

    const { id, key, payload } = message;
    const { deliveredStatuses, discard, operationOf } = this.#settings;
    const deliver = relay ?? this.#settings.deliver;
    const replay = delivery.history !== undefined;
    const paceAtStart = this.pace;
    const result = await permit.run(
      (context) => deliver(decodePayload(payload), Object.assign(context, { id, key, replay })),
      { number: history.attempts + 1, isSuspect: isSuspect(history, permit.isProbe), operation: operationOf(payload) },
    );
    this.#running.remove(running);
    const report = stopped
      ? reportOnInterruption(result.outcome.error, stopped.isBlameless, result.isSent)
      : reportOn(result, deliveredStatuses, Date.now(), this.#classify(result.outcome));

    // A relayed 404 or redirect is the caller's own business, and says nothing of how stored entries would fare.
    const isRelayed = relay !== undefined && report.status !== undefined && !isUnserved(result.judgement);
    if (!isRelayed || report.fate === 'delivered') this.#remember(report, delivery, paceAtStart);
    const isForCaller = isRelayed || (!replay && report.fate !== 'retry');
    if (!isForCaller) discard(result.outcome);
    return { result, report, isForCaller };
  }

  /** Aborts the running deliveries. That is not held against their entries. */
  stopAll(why: string): void {
    for (let running = this.#running.first; running; running = running.next) running.stop(why, true);
  }

  #remember({ meaning, status }: Report, delivery: Delivery, paceAtStart: Pace): void {
    const { history = UNTRIED } = delivery;
    const { key } = delivery.message;
    const now = this.#clock.now();
    this.pace = paceAfter(this.pace, paceAtStart, meaning, now);
    // The key is passed only for a replay. A live write did not wait behind a dead entry of its key, so its denial is new.
    if (meaning === 'denied') this.denials.denied(status as number, history, delivery.history && key);
    if (meaning !== 'delivered') return;
    this.deliveries++;
    this.denials.delivered(history, key, now);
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
