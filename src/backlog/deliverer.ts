import { isUnserved } from '../breaker/verdict.js';
import type { Circuit } from '../circuit/circuit.js';
import {
  type AttemptPermit,
  type AttemptResult,
  type CallContext,
  CircuitContract,
  type PresumedBlame,
  type Work,
} from '../circuit/contract.js';
import { isResponse } from '../http/answer.js';
import { cloneResponse } from '../http/clone.js';
import type { Fate } from '../http/delivery.js';
import type { Outcome } from '../http/outcome.js';
import { Alarm } from '../support/alarm.js';
import type { Emitter } from '../support/emitter.js';
import { type Link, LinkedList } from '../support/linked-list.js';
import { oneOf, optional } from '../support/readers.js';
import { within } from '../support/within.js';
import { toAnswerText } from './answer-text.js';
import type { Claim } from './claims.js';
import { type BacklogEvents, type DeliveryAttempt, labelsOf } from './events.js';
import { GapKeeper } from './gap-keeper.js';
import type { BacklogSettings, Deliver, DeliveryContext } from './options.js';
import { encodeResult } from './payload.js';
import { Denials } from './policy/denials.js';
import { presumedBlameOf, UNTRIED } from './policy/failed-attempt.js';
import { failingFor } from './policy/gap.js';
import {
  causeOfFailure,
  describeFailure,
  type Report,
  reportOn,
  reportOnInterruption,
  wasPostponed,
} from './policy/report.js';
import type { FailedAttempt, History, Message, Payload } from './store.js';

const readFate = optional(oneOf<Fate>('delivered', 'retry', 'dead'));

/**
 * How long an entry stays claimed while the body of its answer is read, for a dead entry and for the option `result`.
 */
const READ_WITHIN = { answer: 1_000, result: 5_000 };

/** One attempt to deliver a message. */
export interface Delivery {
  readonly message: Message;
  /** A send without a key is tried before it is stored, and so has no claim. */
  readonly claim: Claim | undefined;
  /** Only a replay has a history. Without one, the attempt is live: a caller is waiting for it. */
  readonly history?: History;
  readonly queuedAt?: number;
  /** The gap's `rounds` when the entry was claimed. Entries that one commit claimed count as having started together. */
  readonly round?: number;
  /** It replaces `deliver` in the live attempt of `Backlog.relay`. */
  readonly relay?: Deliver | undefined;
}

/** How a delivery ended, for the circuit (`result`) and for the entry (`report`). */
export interface DeliveryEnd {
  readonly deliverer: Deliverer;
  readonly result: AttemptResult;
  readonly report: Report;
  /** Whether the outcome goes back to the waiting caller. If not, and it is a failure, `finishFailed` must follow. */
  readonly isForCaller: boolean;
  /** What the option `result` picked, as JSON. */
  readonly picked: string | undefined;
  /** The start of its `attempt` event. There is none if nobody listens. */
  readonly attempt: Omit<DeliveryAttempt, 'fate' | 'error'> | undefined;
}

interface Running extends Link<Running> {
  stop(why: string, blame: 'us' | 'entry'): void;
}

/** What the circuit is told of a delivery. A healthy circuit never asks for the operation, which takes time to name. */
class DeliveryWork implements Work {
  readonly number: number;
  readonly presumedBlame: PresumedBlame;
  readonly timeout: Work['timeout'];
  readonly #payload: Payload;
  readonly #operationOf: BacklogSettings['operationOf'];
  #operation: string | undefined;

  constructor(history: History, isProbe: boolean, payload: Payload, { operationOf, timeout }: BacklogSettings) {
    this.number = history.attempts + 1;
    this.presumedBlame = presumedBlameOf(history, isProbe);
    this.timeout = timeout;
    this.#payload = payload;
    this.#operationOf = operationOf;
  }

  get operation(): string {
    this.#operation ??= this.#operationOf(this.#payload);
    return this.#operation;
  }
}

/** Adds the entry's fields to the attempt's context, one by one, which is several times as quick as `Object.assign`. */
function withEntry(context: CallContext, { message, history, queuedAt }: Delivery): DeliveryContext {
  const extended = context as { -readonly [Field in keyof DeliveryContext]: DeliveryContext[Field] };
  extended.id = message.id;
  extended.key = message.key;
  extended.partition = message.partition || undefined;
  extended.replay = history !== undefined;
  extended.queuedAt = queuedAt;
  return extended;
}

/** A backlog's deliveries in this process, over all its partitions. */
export class Deliveries {
  /** A `Set` would do, but one that changes with every send keeps the garbage collector busy. */
  readonly running = new LinkedList<Running>();
  delivered = 0;

  /** Aborts the running deliveries. That is not held against their entries. */
  stopAll(why: string): void {
    for (let running = this.running.first; running; running = running.next) running.stop(why, 'us');
  }
}

/**
 * Calls `deliver` through one circuit, for `send` and for the replay alike, and remembers how the service has been
 * answering.
 */
export class Deliverer {
  readonly circuit: Circuit;
  readonly contract: CircuitContract;
  readonly gaps: GapKeeper;
  /** When this process last delivered anything. */
  deliveredAt = -Infinity;
  readonly denials = new Denials();
  readonly #settings: BacklogSettings;
  readonly #events: Emitter<BacklogEvents>;
  readonly #deliveries: Deliveries;

  constructor(circuit: Circuit, settings: BacklogSettings, events: Emitter<BacklogEvents>, deliveries: Deliveries) {
    this.circuit = circuit;
    this.contract = new CircuitContract(circuit, { needsHealthCheck: !settings.resend });
    this.gaps = new GapKeeper(settings.clock, settings.maxGap);
    this.#settings = settings;
    this.#events = events;
    this.#deliveries = deliveries;
  }

  /** Makes one attempt with `permit`. It never rejects. */
  async deliver(permit: AttemptPermit, delivery: Delivery): Promise<DeliveryEnd> {
    const { message, claim, history = UNTRIED, relay } = delivery;
    let stoppedBy: 'us' | 'entry' | undefined;
    const stop = (why: string, blame: 'us' | 'entry'): void => {
      if (permit.isOver) return;
      stoppedBy = blame;
      permit.abort(new DOMException(`the delivery was stopped: ${why}`, 'AbortError'));
    };
    const running = { stop, previous: undefined, next: undefined };
    this.#deliveries.running.push(running);
    // A claim is lost when its process freezes, and the entry may be the cause. So this stop can count against the
    // entry: if no other process takes the claim over, nothing else would ever notice such an entry.
    if (claim) claim.onLost = () => stop('its claim could not be renewed', 'entry');

    const { payload } = message;
    const { decode, deliveredStatuses, discard } = this.#settings;
    const deliver = relay ?? this.#settings.deliver;
    const replay = delivery.history !== undefined;
    const { round = this.gaps.rounds } = delivery;
    const startedAt = this.#events.isHeard('attempt') ? this.#settings.clock.now() : undefined;
    const result = await permit.run(
      (context) => deliver(decode(payload), withEntry(context, delivery)),
      new DeliveryWork(history, permit.isProbe, payload, this.#settings),
    );
    this.#deliveries.running.remove(running);
    // A claim has been in a long-lived map, and so outlasts minor collections. It must not keep the whole delivery too.
    if (claim) claim.onLost = undefined;
    const report = stoppedBy
      ? reportOnInterruption(result.outcome.error, stoppedBy, result.isSent)
      : reportOn(result, deliveredStatuses, Date.now(), this.#classify(result.outcome));

    // A relayed 404 or redirect is the caller's own business, and says nothing of how stored entries would fare.
    const isRelayed = relay !== undefined && report.status !== undefined && !isUnserved(result.judgement);
    const isForCaller = isRelayed || (!replay && report.fate !== 'retry');
    const isDelivered = report.fate === 'delivered';
    if (isDelivered) this.#delivered(delivery);
    else if (!isRelayed && !stoppedBy && !wasPostponed(report)) this.#failed(report, delivery, round);
    const attempt =
      startedAt === undefined || wasPostponed(report) ? undefined : this.#describe(delivery, report, startedAt);
    if (attempt && isDelivered) this.#events.emit('attempt', { ...attempt, fate: 'delivered', error: undefined });
    else if (attempt && isForCaller)
      this.#events.emit('attempt', { ...attempt, fate: 'rejected', error: describeFailure(report) });
    const picked =
      isDelivered && claim && this.#settings.result ? await this.#pick(result.outcome, isForCaller) : undefined;
    if (isDelivered && !isForCaller) discard(result.outcome);
    return { deliverer: this, result, report, isForCaller, picked, attempt };
  }

  /**
   * Discards the answer of an attempt that failed. If the entry is dead of it, its start is added to `failed` first.
   */
  async finishFailed({ report, attempt }: DeliveryEnd, failed: FailedAttempt): Promise<FailedAttempt> {
    const fate = failed.next === 'dead' ? 'dead' : 'retry';
    if (attempt) this.#events.emit('attempt', { ...attempt, fate, error: failed.failure.error });
    const answer = fate === 'dead' && report.status ? await this.#answerText(report.outcome) : undefined;
    this.#settings.discard(report.outcome);
    return answer ? { ...failed, failure: { ...failed.failure, answer } } : failed;
  }

  #describe({ message, history }: Delivery, { status }: Report, startedAt: number): DeliveryEnd['attempt'] {
    const now = this.#settings.clock.now();
    return {
      ...labelsOf(message),
      attempt: (history?.attempts ?? 0) + 1,
      replay: history !== undefined,
      status,
      duration: now - startedAt,
      failingFor: failingFor(this.gaps.gap, now),
    };
  }

  async #answerText(outcome: Outcome): Promise<string | undefined> {
    const { clock, readAnswer } = this.#settings;
    const reading = new AbortController();
    const alarm = new Alarm(clock, () => reading.abort());
    alarm.set(clock.now() + READ_WITHIN.answer, clock.now());
    // An answer that cannot be read leaves the entry with its status alone.
    const answer = await readAnswer(outcome, reading.signal).catch(() => undefined);
    alarm.clear();
    return answer && toAnswerText(answer);
  }

  /** Whatever goes wrong here, the entry has been delivered. */
  async #pick({ value }: Outcome, isForCaller: boolean): Promise<string | undefined> {
    const { clock, result, discard } = this.#settings;
    let copy: Response | undefined;
    try {
      // The waiting caller must still be able to read the body.
      if (isForCaller && isResponse(value) && !value.bodyUsed) copy = cloneResponse(value);
      const picking = Promise.resolve(result?.(copy ?? value));
      return encodeResult(
        await within(clock, READ_WITHIN.result, picking, () => {
          throw new Error(`result() took longer than ${READ_WITHIN.result} ms`);
        }),
      );
    } catch (error) {
      this.#events.emit('error', error);
      return undefined;
    } finally {
      if (copy) discard({ value: copy });
    }
  }

  #delivered({ message, history = UNTRIED }: Delivery): void {
    this.deliveredAt = this.#settings.clock.now();
    this.#deliveries.delivered++;
    this.denials.delivered(history, message.key, this.deliveredAt);
    this.gaps.delivered();
  }

  #failed(report: Report, { message, history }: Delivery, round: number): void {
    const { meaning, retryAfter } = report;
    const { id, key } = message;
    const denial = meaning === 'denied' ? causeOfFailure(report) : undefined;
    // The key is passed only for a replay. A live write did not wait behind a dead entry of its key, so its denial is new.
    if (denial) this.denials.denied(denial, history ?? UNTRIED, history && key);
    // Two failures say nothing of the destination: a live rejection, and a denial that is the entry's own fault.
    const now = this.#settings.clock.now();
    const isOwn = history ? denial && this.denials.isFinal(denial, history, key, now) : meaning === 'rejected';
    if (!isOwn) this.gaps.failed({ id, meaning, retryAfter, round });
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
