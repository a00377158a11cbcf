import { Alarm } from '../support/alarm.js';
import { randomOf } from '../support/clock.js';
import { Emitter } from '../support/emitter.js';
import { type BatchPlan, BatchWriter } from './batch-writer.js';
import { CLAIM_FOR, Claims } from './claims.js';
import { announceFoundDead, announceIfDead, type BacklogCore } from './core.js';
import { Deliverers } from './deliverers.js';
import { type BacklogError, disposed, storeFailed } from './errors.js';
import { BACKLOG_EVENTS, type BacklogEvents } from './events.js';
import type { BacklogSettings } from './options.js';
import { Pauses } from './pauses.js';
import { afterAbandonment } from './policy/failed-attempt.js';
import { POLL_EVERY, type Polled, Poller } from './poller.js';
import { Progress } from './replay/progress.js';
import { Replay } from './replay/replay.js';
import type { Overview, Receipt, Terms } from './store.js';

/** The most results that a backlog keeps. Past this, the oldest go before their time. */
export const MOST_RESULTS = 1_000_000;

/** A longer gap between two polls means that this process stood still. */
const STALLED_AFTER = 2 * POLL_EVERY;

/**
 * Keeps a backlog in step with its store. It renews this process's claims, and takes over those of dead processes.
 * It says what goes into each commit besides additions and settlements, and acts on each receipt. It also makes the
 * `BacklogCore`, since the writer in that asks it for the plan of each commit.
 */
export class StoreSync implements Polled {
  readonly name: string;
  readonly core: BacklogCore;
  readonly replay: Replay;
  readonly progress = new Progress();
  /** The backlog's revision in the latest receipt. */
  revision: number | undefined;
  /** Whether the latest commit left work for the next, such as more enqueued entries to take in. */
  hasMore = false;
  readonly #terms: Terms;
  readonly #poller: Poller;
  /** It only keeps the process alive: while `drained` waits, or with the option `keepAlive` until `dispose`. */
  readonly #keepAlive: Alarm;
  readonly #graceEnd: Alarm;
  /** It is set for when a scheduled entry is due, a pending one expires, or a dead one has outlived `keepDead`. */
  readonly #nextCommit: Alarm;
  readonly #closing = new AbortController();
  #drainWaiters: { resolve(): void; reject(error: unknown): void }[] = [];
  #reportedDeliveries = 0;
  #polledAt = -Infinity;
  #stallGraceUntil = -Infinity;
  /** Whether the backlog needs a commit at each poll, as it does while it has work, and after one has failed. */
  #isBusy = true;
  /**
   * Only a commit that follows a poll or an announcement takes in what transactions have enqueued. If every commit did,
   * a steady stream of them would keep the replay committing in tiny batches, at the cost of those transactions.
   */
  #isWoken = true;
  #isStoreFailing = false;
  #hasStoreFailed = false;
  #hasPending = false;

  constructor(settings: BacklogSettings) {
    const { name, clock, store, maxEntries, maxBytes, deadHoldsKey, expireAfter, payloadKind, keepResults } = settings;
    const events = new Emitter<BacklogEvents>(name, BACKLOG_EVENTS);
    const storage = store.backlog(name);
    this.name = name;
    this.core = {
      settings,
      clock,
      events,
      storage,
      writer: new BatchWriter(settings, storage, () => this.#planBatch()),
      claims: new Claims(),
      deliverers: new Deliverers(settings, events),
      pauses: new Pauses(clock),
      deaths: new Map(),
      closing: this.#closing.signal,
    };
    this.#terms = {
      owner: crypto.randomUUID(),
      delivers: true,
      claimFor: CLAIM_FOR,
      maxEntries,
      maxBytes,
      deadHoldsKey,
      expireAfter,
      keepDead: settings.keepDead,
      payloadKind,
      keepResults,
      maxResults: MOST_RESULTS,
      isPartitioned: settings.partitionOf !== undefined,
    };
    this.replay = new Replay(this.core, this.#terms.owner);
    this.#keepAlive = new Alarm(clock, (now) => this.#keepAlive.set(now + POLL_EVERY, now));
    if (settings.keepAlive) this.#keepAlive.set(clock.now() + POLL_EVERY, clock.now());
    this.#graceEnd = new Alarm(clock, () => this.abortDeliveriesIn(0));
    this.#nextCommit = new Alarm(clock, () => this.wake());
    this.#nextCommit.keepAlive(false);
    this.#poller = Poller.of(store, clock);
    this.#poller.join(this);
    this.tick(clock.now());
  }

  get isIdle(): boolean {
    return !this.#isBusy && !this.#hasPending;
  }

  tick(now: number): boolean {
    // After this process has stood still, answers may be waiting to be read, and the store may still renew the claims.
    // So deliveries get the time of one more poll before they are stopped.
    if (now - this.#polledAt > STALLED_AFTER) this.#stallGraceUntil = now + POLL_EVERY;
    this.#polledAt = now;
    if (now >= this.#stallGraceUntil) this.core.claims.stopUntrusted(now);
    this.replay.tick();
    if (this.#isBusy || this.replay.hasRequests) {
      this.wake();
      return false;
    }
    // A delivery matters only to entries that failed before it, and there are none.
    this.#reportedDeliveries = this.core.deliverers.deliveries.delivered;
    return true;
  }

  wake(): void {
    this.#isWoken = true;
    this.core.writer.commitSoon();
  }

  pollEnded(failure?: { readonly cause: unknown }): void {
    if (failure) this.#storeFailed(storeFailed(this.name, failure.cause));
    else if (!this.#isBusy) this.#isStoreFailing = false;
  }

  async drained(): Promise<void> {
    // A failing store is waited out like a failing service.
    const overview = await this.core.writer.sync().catch(() => undefined);
    if (overview && isDrained(overview)) return;
    if (this.#closing.signal.aborted) throw disposed(this.core.settings.name);
    const now = this.core.clock.now();
    this.#keepAlive.set(now + POLL_EVERY, now);
    await new Promise<void>((resolve, reject) => this.#drainWaiters.push({ resolve, reject }));
  }

  /** Call it after entries were removed from the store. Once it resolves, none of them will start from memory. */
  async forgetPrefetched(): Promise<void> {
    this.replay.releasePrefetched();
    // A commit that is under way may have claimed some before they were removed. If it fails, it brings none.
    await this.core.writer.sync().catch(() => {});
    this.replay.releasePrefetched();
  }

  /** `sends` resolves once the sends that are under way have ended. An aborted send ends by storing its entry. */
  async dispose(sends: Promise<void>): Promise<void> {
    const { writer, settings } = this.core;
    const error = disposed(settings.name);
    this.#closing.abort(error);
    const replays = this.replay.stop();
    this.#keepAlive.clear();
    this.#nextCommit.clear();
    for (const waiter of this.#drainWaiters.splice(0)) waiter.reject(error);

    // The poller's ticks renew the claims of the deliveries that are still running.
    await Promise.allSettled([sends, replays]);
    this.#graceEnd.clear();
    this.#poller.leave(this);
    try {
      // The first commit may still bring claims that were asked for earlier, and the later ones release them.
      await writer.sync();
      do await writer.sync();
      while (this.replay.hasRequests);
    } catch {
      // The claims and leases run out by themselves.
    }
  }

  /** Call it after `dispose`, when no further delivery can start. */
  abortDeliveriesIn(grace: number): void {
    const { clock, deliverers } = this.core;
    if (grace === 0) deliverers.deliveries.stopAll('the backlog was disposed');
    else if (deliverers.deliveries.running.size > 0) this.#graceEnd.set(clock.now() + grace, clock.now());
  }

  #planBatch(): BatchPlan {
    const { claims, clock, deaths, deliverers, events, pauses } = this.core;
    const sentAt = clock.now();
    const dying = deaths.size > 0 ? new Map(deaths) : undefined;
    deaths.clear();
    const renew = claims.dueForRenewal(sentAt);
    const replay = this.replay.planBatch();
    const deliveries = deliverers.deliveries.delivered;
    const delivered = deliveries > this.#reportedDeliveries;
    const skipsInbox = !this.#isWoken && this.#drainWaiters.length === 0;
    this.#isWoken = false;

    return {
      batch: { terms: this.#terms, sentAt, delivered, renew, skipsInbox, pausesSince: this.revision, ...replay.batch },
      committed: (receipt) => {
        this.#isStoreFailing = false;
        this.#reportedDeliveries = deliveries;
        this.revision = receipt.overview.revision;
        this.hasMore = receipt.hasMore;
        pauses.hear(receipt);
        for (const seq of receipt.lost) claims.lose(seq);
        for (const seq of receipt.unsettled) dying?.delete(seq);
        for (const death of dying?.values() ?? []) events.emit('dead', death);
        for (const seq of renew) claims.confirm(seq, sentAt);
        for (const added of receipt.added) if (added.status === 'claimed') claims.hold(added.seq, sentAt);
        this.#settleLapsed(receipt, sentAt);
        announceFoundDead(this.core, receipt);
        replay.committed(receipt, sentAt);
        this.#noteOverview(receipt.overview);
        if (receipt.hasMore && !this.#closing.signal.aborted) this.wake();
      },
      failed: (error) => {
        this.#isBusy = true;
        for (const [seq, death] of dying ?? []) deaths.set(seq, death);
        pauses.stopWaiting();
        replay.failed();
        this.#storeFailed(error);
      },
    };
  }

  /**
   * An outage of the store is reported once, and not at each poll. A send without a key needs no store while the service
   * is up, so a missing driver or a wrong path could go unnoticed until the service's first outage. If nobody listens for
   * errors, the first failure is therefore printed.
   */
  #storeFailed(error: BacklogError): void {
    const { events } = this.core;
    if (!this.#hasStoreFailed && !events.isHeard('error')) console.error(`recloser: ${error.message}`);
    if (!this.#isStoreFailing) events.emit('error', error);
    this.#isStoreFailing = true;
    this.#hasStoreFailed = true;
  }

  /** Settles the claims of dead processes, which the commit has taken over. */
  #settleLapsed({ abandoned: lapsed }: Receipt, sentAt: number): void {
    const { claims, clock, writer, settings } = this.core;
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
  }

  #noteOverview(overview: Overview): void {
    const now = this.core.clock.now();
    this.progress.note(overview.pending, now);
    this.#hasPending = overview.pending > 0;
    // An entry that is paused, or behind a dead one, is no work, but it can still expire.
    const { oldestAge, nextCommitIn = Infinity } = overview;
    const expiresIn = oldestAge === undefined ? Infinity : (this.#terms.expireAfter ?? Infinity) - oldestAge;
    this.#isBusy = !isDrained(overview) || expiresIn <= 0;
    const wakeIn = Math.min(nextCommitIn, this.#isBusy ? Infinity : expiresIn);
    if (wakeIn < Infinity && !this.#closing.signal.aborted) this.#nextCommit.set(now + wakeIn, now);
    if (!isDrained(overview)) return;
    if (!this.core.settings.keepAlive) this.#keepAlive.clear();
    for (const waiter of this.#drainWaiters.splice(0)) waiter.resolve();
  }
}

/** Entries behind a dead one of their key are pending, but not deliverable. */
export function isDrained({ hasWaiting, hasClaims }: Overview): boolean {
  return !hasWaiting && !hasClaims;
}
