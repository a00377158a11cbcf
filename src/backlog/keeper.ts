import { CircuitContract } from '../circuit/contract.js';
import { Alarm } from '../support/alarm.js';
import { randomOf } from '../support/clock.js';
import { Emitter } from '../support/emitter.js';
import { CLAIM_FOR, Claims } from './claims.js';
import { Courier } from './courier.js';
import { announceIfDead, type Depot } from './depot.js';
import type { Dialect } from './dialect.js';
import { type BacklogError, disposed } from './errors.js';
import { BACKLOG_EVENTS, type BacklogEvents } from './events.js';
import { Ledger, type Turn } from './ledger.js';
import type { BacklogSettings } from './options.js';
import { Progress } from './progress.js';
import { Replayer } from './replayer.js';
import { setbacksAfterAbandonment } from './setback.js';
import { type Overview, type Receipt, type Setback, SWEEP_SIZE, type Terms } from './store.js';

/** How often an idle backlog looks at its store, for the work of other processes. It renews its claims as it does. */
const POLL_EVERY = 1_000;

/** A longer gap between two polls means that this process stood still. */
const STALLED_AFTER = 2 * POLL_EVERY;

/** Keeps a backlog in step with its store: what goes into each commit, and what follows from the receipt. */
export class Keeper {
  readonly depot: Depot;
  readonly progress = new Progress();
  readonly #terms: Terms;
  readonly #replayer: Replayer;
  readonly #alarm: Alarm;
  readonly #closing = new AbortController();
  readonly #stopListening: () => void;
  #drainWaiters: { resolve(): void; reject(error: unknown): void }[] = [];
  #reportedDeliveries = 0;
  #polledAt = -Infinity;
  #excusedUntil = -Infinity;
  #wantsWake = false;
  #isStoreFailing = false;

  constructor(settings: BacklogSettings, dialect: Dialect) {
    const { name, circuit, maxEntries, maxBytes, deadHoldsKey, expireAfter } = settings;
    const contract = new CircuitContract(circuit);
    const { clock } = contract;
    const events = new Emitter<BacklogEvents>(name, BACKLOG_EVENTS);
    const storage = settings.store.backlog(name);
    this.depot = {
      settings,
      dialect,
      clock,
      circuit: contract,
      events,
      storage,
      ledger: new Ledger(name, storage, () => this.#nextTurn()),
      claims: new Claims(),
      courier: new Courier(settings, dialect, clock, events),
      closing: this.#closing.signal,
    };
    this.#terms = { owner: crypto.randomUUID(), claimFor: CLAIM_FOR, maxEntries, maxBytes, deadHoldsKey, expireAfter };
    this.#replayer = new Replayer(this.depot, (at) => this.#wakeAt(at));

    this.#stopListening = circuit.on('state', ({ to }) => {
      if (to === 'closed') this.#circuitClosed();
      else this.#replayer.pump();
    });
    this.#alarm = new Alarm(clock, (now) => this.#poll(now));
    // The entries are safe on disk, so they are no reason for the process to stay.
    this.#alarm.keepAlive(false);
    this.#poll(clock.now());
  }

  async drained(): Promise<void> {
    // A failing store is waited out like a failing service.
    const overview = await this.depot.ledger.sync().catch(() => undefined);
    if (overview && isDrained(overview)) return;
    if (this.#closing.signal.aborted) throw disposed(this.depot.settings.name);
    this.#alarm.keepAlive(true);
    await new Promise<void>((resolve, reject) => this.#drainWaiters.push({ resolve, reject }));
  }

  stopReplay(): Promise<void> {
    return this.#replayer.stop();
  }

  /** `sends` resolves once those under way have ended, which they do by storing their entries. */
  async dispose(sends: Promise<void>): Promise<void> {
    const { courier, ledger, settings } = this.depot;
    const error = disposed(settings.name);
    const replays = this.stopReplay();
    this.#closing.abort(error);
    this.#stopListening();
    this.#alarm.clear();
    for (const waiter of this.#drainWaiters.splice(0)) waiter.reject(error);
    courier.stopAll('the backlog was disposed');

    await Promise.allSettled([sends, replays]);
    // Twice, since the first may bring claims that were asked for earlier. If the store fails, they run out by themselves.
    await ledger
      .sync()
      .then(() => ledger.sync())
      .catch(() => {});
  }

  #circuitClosed(): void {
    this.#wantsWake = true;
    this.depot.ledger.commitSoon();
  }

  #wakeAt(at: number): void {
    if (!this.#closing.signal.aborted) this.#alarm.set(at, this.depot.clock.now());
  }

  #poll(now: number): void {
    this.#wakeAt(now + POLL_EVERY);
    // After a stall of our own, answers may be waiting to be read, and the store may still renew the claims.
    if (now - this.#polledAt > STALLED_AFTER) this.#excusedUntil = now + POLL_EVERY;
    this.#polledAt = now;
    if (now >= this.#excusedUntil) this.depot.claims.stopUntrusted(now);
    this.#replayer.pump();
    this.depot.ledger.commitSoon();
  }

  #nextTurn(): Turn {
    const { claims, clock, courier } = this.depot;
    const sentAt = clock.now();
    const renew = claims.dueForRenewal(sentAt);
    const replay = this.#replayer.nextTurn();
    const { deliveries } = courier;
    const wake = this.#wantsWake;
    this.#wantsWake = false;

    return {
      batch: {
        terms: this.#terms,
        sentAt,
        delivered: deliveries > this.#reportedDeliveries,
        renew,
        wake,
        replay: replay.request,
      },
      committed: (receipt) => {
        this.#isStoreFailing = false;
        this.#reportedDeliveries = deliveries;
        for (const seq of receipt.lost) claims.lose(seq);
        claims.confirm(renew, sentAt);
        for (const added of receipt.added) if (added.status === 'claimed') claims.hold(added.seq, sentAt);
        this.#sweep(receipt, sentAt);
        replay.committed(receipt.claimed, receipt.overview, sentAt);
        this.#follow(receipt.overview);
      },
      failed: (error) => {
        this.#wantsWake ||= wake;
        replay.failed();
        this.#reportOnce(error);
      },
    };
  }

  #sweep({ abandoned: lapsed, expired }: Receipt, sentAt: number): void {
    const { claims, events, ledger, settings } = this.depot;
    // A claim of ours can run out by the store's clock while its delivery goes on. Taking it over has renewed it.
    const abandoned = lapsed.filter(({ seq }) => !claims.isTrusted(claims.get(seq), sentAt));
    claims.confirm(
      lapsed.map(({ seq }) => seq),
      sentAt,
    );
    const setbacks = setbacksAfterAbandonment(
      abandoned.map(({ history }) => history),
      settings,
      () => randomOf(this.depot.clock),
    );
    for (const [index, entry] of abandoned.entries()) {
      claims.lose(entry.seq);
      const setback = setbacks[index] as Setback;
      ledger.settle({ seq: entry.seq, result: setback });
      announceIfDead(this.depot, entry, setback);
    }
    for (const { id, key } of expired) events.emit('dead', { id, key, error: 'expired' });
    if (expired.length >= SWEEP_SIZE && !this.#closing.signal.aborted) ledger.commitSoon();
  }

  #follow(overview: Overview): void {
    const now = this.depot.clock.now();
    this.progress.note(overview.pending, now);
    if (overview.nextDueIn !== undefined) this.#wakeAt(now + overview.nextDueIn);
    if (!isDrained(overview)) return;
    this.#alarm.keepAlive(false);
    for (const waiter of this.#drainWaiters.splice(0)) waiter.resolve();
  }

  #reportOnce(error: BacklogError): void {
    if (!this.#isStoreFailing) this.depot.events.emit('error', error);
    this.#isStoreFailing = true;
  }
}

/** Entries behind a dead one of their key are pending, but not deliverable. */
function isDrained({ ready, nextDueIn, hasClaims }: Overview): boolean {
  return ready === 0 && nextDueIn === undefined && !hasClaims;
}
