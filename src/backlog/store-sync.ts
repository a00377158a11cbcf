import { CircuitContract } from '../circuit/contract.js';
import { Alarm } from '../support/alarm.js';
import { randomOf } from '../support/clock.js';
import { Emitter } from '../support/emitter.js';
import { type BatchPlan, BatchWriter } from './batch-writer.js';
import { CLAIM_FOR, Claims } from './claims.js';
import { announceIfDead, type BacklogCore } from './core.js';
import { Deliverer } from './deliverer.js';
import { disposed } from './errors.js';
import { BACKLOG_EVENTS, type BacklogEvents } from './events.js';
import type { BacklogSettings } from './options.js';
import { afterAbandonment } from './policy/failed-attempt.js';
import { Progress } from './replay/progress.js';
import { Replayer } from './replay/replayer.js';
import { type Overview, type Receipt, SWEEP_SIZE, type Terms } from './store.js';

/** How often an idle backlog looks at its store, for the work of other processes. It renews its claims as it does. */
const POLL_EVERY = 1_000;

/** A longer gap between two polls means that this process stood still. */
const STALLED_AFTER = 2 * POLL_EVERY;

/**
 * Keeps a backlog in step with its store. It polls, renews this process's claims, and takes over those of dead processes.
 * It says what goes into each commit besides additions and settlements, and acts on each receipt. It also makes the
 * `BacklogCore`, since the writer in that asks it for the plan of each commit.
 */
export class StoreSync {
  readonly core: BacklogCore;
  readonly replayer: Replayer;
  readonly progress = new Progress();
  readonly #terms: Terms;
  readonly #alarm: Alarm;
  readonly #closing = new AbortController();
  readonly #stopListening: () => void;
  #drainWaiters: { resolve(): void; reject(error: unknown): void }[] = [];
  #reportedDeliveries = 0;
  #polledAt = -Infinity;
  #stallGraceUntil = -Infinity;
  /** The circuit has closed, so the next commit ends the backoff of entries that are not yet due. */
  #wantsWake = false;
  #isStoreFailing = false;

  constructor(settings: BacklogSettings) {
    const { name, circuit, maxEntries, maxBytes, deadHoldsKey, expireAfter } = settings;
    const contract = new CircuitContract(circuit);
    const { clock } = contract;
    const events = new Emitter<BacklogEvents>(name, BACKLOG_EVENTS);
    const storage = settings.store.backlog(name);
    this.core = {
      settings,
      clock,
      circuit: contract,
      events,
      storage,
      writer: new BatchWriter(name, storage, () => this.#planBatch()),
      claims: new Claims(),
      deliverer: new Deliverer(settings, clock, events),
      closing: this.#closing.signal,
    };
    this.#terms = { owner: crypto.randomUUID(), claimFor: CLAIM_FOR, maxEntries, maxBytes, deadHoldsKey, expireAfter };
    this.replayer = new Replayer(this.core, (at) => this.#wakeAt(at));

    this.#stopListening = circuit.on('state', ({ to }) => {
      if (to === 'closed') this.#circuitClosed();
      else this.replayer.startReady();
    });
    this.#alarm = new Alarm(clock, (now) => this.#poll(now));
    // The entries are safe on disk, so they are no reason for the process to stay.
    this.#alarm.keepAlive(false);
    this.#poll(clock.now());
  }

  async drained(): Promise<void> {
    // A failing store is waited out like a failing service.
    const overview = await this.core.writer.sync().catch(() => undefined);
    if (overview && isDrained(overview)) return;
    if (this.#closing.signal.aborted) throw disposed(this.core.settings.name);
    this.#alarm.keepAlive(true);
    await new Promise<void>((resolve, reject) => this.#drainWaiters.push({ resolve, reject }));
  }

  /** `sends` resolves once the sends that are under way have ended. An aborted send ends by storing its entry. */
  async dispose(sends: Promise<void>): Promise<void> {
    const { deliverer, writer, settings } = this.core;
    const error = disposed(settings.name);
    const replays = this.replayer.stop();
    this.#closing.abort(error);
    this.#stopListening();
    this.#alarm.clear();
    for (const waiter of this.#drainWaiters.splice(0)) waiter.reject(error);
    deliverer.stopAll('the backlog was disposed');

    await Promise.allSettled([sends, replays]);
    // The first commit may still bring claims that were asked for earlier, and the second releases them.
    // If the store fails, they run out by themselves.
    await writer
      .sync()
      .then(() => writer.sync())
      .catch(() => {});
  }

  #circuitClosed(): void {
    this.#wantsWake = true;
    this.core.writer.commitSoon();
  }

  #wakeAt(at: number): void {
    if (!this.#closing.signal.aborted) this.#alarm.set(at, this.core.clock.now());
  }

  #poll(now: number): void {
    this.#wakeAt(now + POLL_EVERY);
    // After this process has stood still, answers may be waiting to be read, and the store may still renew the claims.
    // So deliveries get the time of one more poll before they are stopped.
    if (now - this.#polledAt > STALLED_AFTER) this.#stallGraceUntil = now + POLL_EVERY;
    this.#polledAt = now;
    if (now >= this.#stallGraceUntil) this.core.claims.stopUntrusted(now);
    this.replayer.startReady();
    this.core.writer.commitSoon();
  }

  #planBatch(): BatchPlan {
    const { claims, clock, deliverer } = this.core;
    const sentAt = clock.now();
    const renew = claims.dueForRenewal(sentAt);
    const replay = this.replayer.planBatch();
    const { deliveries } = deliverer;
    const delivered = deliveries > this.#reportedDeliveries;
    const wake = this.#wantsWake;
    this.#wantsWake = false;

    return {
      batch: { terms: this.#terms, sentAt, delivered, renew, wake, replay: replay.request },
      committed: (receipt) => {
        this.#isStoreFailing = false;
        this.#reportedDeliveries = deliveries;
        for (const seq of receipt.lost) claims.lose(seq);
        for (const seq of renew) claims.confirm(seq, sentAt);
        for (const added of receipt.added) if (added.status === 'claimed') claims.hold(added.seq, sentAt);
        this.#settleLapsed(receipt, sentAt);
        replay.committed(receipt, sentAt);
        this.#noteOverview(receipt.overview);
      },
      failed: (error) => {
        this.#wantsWake ||= wake;
        replay.failed();
        // An outage of the store is reported once, and not at each poll.
        if (!this.#isStoreFailing) this.core.events.emit('error', error);
        this.#isStoreFailing = true;
      },
    };
  }

  /** Deals with what the commit found to have run out: the claims of dead processes, and entries past `expireAfter`. */
  #settleLapsed({ abandoned: lapsed, expired }: Receipt, sentAt: number): void {
    const { claims, clock, events, writer, settings } = this.core;
    // One of our own claims can run out by the store's clock while its delivery goes on. That entry is not abandoned,
    // and taking the claim over has renewed it.
    const abandoned = lapsed.filter(({ seq }) => !claims.isTrusted(claims.get(seq), sentAt));
    for (const { seq } of lapsed) claims.confirm(seq, sentAt);
    const histories = abandoned.map(({ history }) => history);
    for (const entry of abandoned) {
      claims.lose(entry.seq);
      const failed = afterAbandonment(entry.history, histories, settings, randomOf(clock));
      writer.settle({ seq: entry.seq, result: failed });
      announceIfDead(this.core, entry, failed);
    }
    for (const { id, key } of expired) events.emit('dead', { id, key, error: 'expired' });
    if (expired.length >= SWEEP_SIZE && !this.#closing.signal.aborted) writer.commitSoon();
  }

  #noteOverview(overview: Overview): void {
    const now = this.core.clock.now();
    this.progress.note(overview.pending, now);
    if (overview.nextDueIn !== undefined) this.#wakeAt(now + overview.nextDueIn);
    if (!isDrained(overview)) return;
    this.#alarm.keepAlive(false);
    for (const waiter of this.#drainWaiters.splice(0)) waiter.resolve();
  }
}

/** Entries behind a dead one of their key are pending, but not deliverable. */
function isDrained({ ready, nextDueIn, hasClaims }: Overview): boolean {
  return ready === 0 && nextDueIn === undefined && !hasClaims;
}
