import type { Hold, State } from '../breaker/state.js';
import type { LastFailure } from '../breaker/verdict.js';
import type { FleetRamp } from '../pacer/limits.js';
import type { Reading } from '../pacer/reading.js';
import { randomOf } from '../support/clock.js';
import { within } from '../support/within.js';
import { ChangeApplier } from './change-applier.js';
import type { Document } from './document.js';
import { convertTime } from './fleet-time.js';
import { leadDueAt, toLead } from './lead.js';
import type { FleetLink, FleetStatus, Replica } from './link.js';
import {
  FULL_RATE_SIZE,
  fleetSize,
  isUncounted,
  lastSuccessAt,
  RECENT_SUCCESS,
  rankOf,
  tallyGap,
  withMember,
} from './members.js';
import { pooled } from './memory.js';
import { type Batch, EMPTY_BATCH, PendingUpdates } from './pending-updates.js';
import { ProbeDemand } from './probe-demand.js';
import { isTurnFree, probeTime, type TurnRequest, turnEnd, yieldTime } from './probe-queue.js';
import { ProbeSpacing } from './probe-spacing.js';
import { reconcile } from './reconcile.js';
import { Recovery } from './recovery.js';
import type { StoreClient } from './store-client.js';
import { type Proposal, StoreSession } from './store-session.js';

/** While a trip is pending, the processes whose successes delay it send their tallies this often. */
const URGENT_TALLY_GAP = 25;

const READY_WITHIN = 1_000;
const FLUSH_WITHIN = 5_000;

/**
 * Keeps one process's breaker in step with its fleet. It decides what to send and when, and applies what comes back.
 * `fleet-store.ts` has a worked example.
 *
 * Outward: the breaker's calls and transitions wait in `PendingUpdates`. `#propose` merges them into the document with
 * `reconcile`, and `StoreSession` writes the result.
 * Inward: after each read or write, `#applyDocument` passes the shared state to the breaker through `ChangeApplier`.
 */
export class BreakerSync implements FleetLink {
  readonly #replica: Replica;
  readonly #session: StoreSession;
  readonly #pending = new PendingUpdates();
  readonly #applier: ChangeApplier;
  readonly #recovery: Recovery;
  readonly #spacing: ProbeSpacing;
  #demand: ProbeDemand;
  #size = 1;
  /** A random factor on the time to the next tally. Without it, a large fleet's processes would write all at once. */
  #stagger = 1;
  /** Until when this process may start probes, on its own clock. */
  #turnEnd = -Infinity;

  constructor(replica: Replica, client: StoreClient) {
    this.#replica = replica;
    this.#applier = new ChangeApplier(replica);
    this.#demand = new ProbeDemand(replica);
    this.#spacing = new ProbeSpacing(replica);
    this.#recovery = new Recovery(replica, {
      size: () => this.#size,
      rank: () => rankOf(this.#session.cache.document, this.#pending.id) ?? randomOf(replica.clock),
      isStoreDown: () => this.#session.isStoreDown,
      offered: (now) => {
        const { document } = this.#session.cache;
        this.#session.syncAt(this.#isUncounted(document, now) ? now : this.#leadTime(document, now), now);
      },
    });
    this.#session = new StoreSession(replica.name, replica.clock, client, {
      propose: (sendsAll, now) => this.#propose(sendsAll, now),
      applyCache: () => this.#applyDocument(EMPTY_BATCH),
      storeChanged: () => replica.storeChanged(this.status),
      failed: () => {
        this.#pending.dropOldCalls(replica.clock.now());
        if (this.#session.isStoreDown) replica.wake();
      },
      report: (error) => replica.report(error),
    });
  }

  get status(): FleetStatus {
    const { store, problem } = this.#session;
    const isApart =
      this.#isFleetClosed() && this.#replica.state().kind !== 'closed' && !this.#pending.transition?.isTrip;
    const { document, offset } = this.#session.cache;
    const { lead } = document;
    const isLed = lead && this.#replica.clock.now() + offset < lead.until;
    const leader = isLed ? { id: lead.by, limit: lead.window } : undefined;
    return { store, problem, isApart, size: this.#size, id: this.#pending.id, leader };
  }

  count(failed: boolean, slow: boolean, now: number): void {
    const isDueSooner = this.#pending.count(failed, slow, this.#applier.state?.epoch, now);
    if (isDueSooner) this.#session.syncAt(this.#tallyTime(), now);
  }

  askToProbe(now: number): boolean {
    if (this.#demand.called(now)) this.#session.syncSoon();
    if (this.#session.isStoreDown) return this.#spacing.mayProbe(this.#size, now);
    // A process needs no turn if the fleet is closed, or the store has not answered yet.
    if (now < this.#turnEnd || this.#isFleetClosed() || !this.#applier.state) return true;
    const { document, offset, readAt } = this.#session.cache;
    return (
      this.#demand.isBatch &&
      this.#session.store === 'connected' &&
      isTurnFree(document.queue, document.state, now + offset, readAt)
    );
  }

  joinRamp(probes: Reading | undefined, now: number): FleetRamp {
    // If only this process was open, the others never stopped calling the service, and there is no ramp to share.
    const wasOpenAlone = this.#isFleetClosed() && this.#pending.transition && !this.#session.isStoreDown;
    const { document, offset } = this.#session.cache;
    return this.#recovery.joinRamp(!wasOpenAlone, probes, document, now + offset);
  }

  moved(previous: State, next: State, failure: LastFailure | undefined): void {
    this.#pending.moved(previous, next, this.#applier.state?.epoch, failure);
    if (this.#session.isStoreDown) this.#spacing.moved(next, this.#size, this.#replica.clock.now());
    if (next.kind === 'open' && previous.kind === 'closed') this.#recovery.tripped();
    if (next.kind === 'open') this.#recovery.probeLatency = undefined;
    if (next.kind === 'closed') this.#demand = new ProbeDemand(this.#replica);
    if (next.kind === 'half-open' && next.passed > 0) this.#demand.hasPassed = true;
    if (this.#pending.transition?.isFailure) {
      this.#demand.hasFailed = true;
      this.#turnEnd = -Infinity;
    }
    this.#session.syncSoon();
  }

  held(hold: Hold | undefined): void {
    this.#pending.held(hold, this.#applier.holdAt, this.#replica.clock.now());
    this.#session.syncSoon();
  }

  ready(): Promise<boolean> {
    return within(this.#replica.clock, READY_WITHIN, this.#readAndQueue(), () => false);
  }

  flush(): Promise<boolean> {
    return within(this.#replica.clock, FLUSH_WITHIN, this.#sendAll(), () => false);
  }

  async leave(): Promise<boolean> {
    const isInStep = await this.flush();
    this.#session.end();
    return isInStep;
  }

  #isFleetClosed(): boolean {
    return this.#applier.state?.kind === 'closed';
  }

  async #readAndQueue(): Promise<boolean> {
    if (!(await this.#session.roundTrip())) return false;
    const { document, offset } = this.#session.cache;
    const now = this.#replica.clock.now();
    if (document.state.kind === 'closed' || now + offset < probeTime(document.state)) return true;
    // A short-lived process may have only one call to make, and needs the turn before it.
    this.#demand.expectCall(now);
    return this.#session.roundTrip();
  }

  async #sendAll(): Promise<boolean> {
    this.#demand.withdraw();
    if (!(await this.#session.roundTrip())) return false;
    // The first write may have carried only a tally that was sealed earlier. The newer calls need a second.
    // So does this process's memory, if that write has opened the fleet.
    return this.#pending.hasCalls || this.#recovery.offer ? this.#session.roundTrip() : true;
  }

  /** When the next tally is due. */
  #tallyTime(): number {
    const { pendingTrip, members } = this.#session.cache.document;
    const { id, sentAt, hasBadCalls } = this.#pending;
    const isAwaited = pendingTrip && members.some((member) => member.id === id && member.succeededAt !== undefined);
    if (isAwaited) return sentAt + URGENT_TALLY_GAP;
    return Math.round(sentAt + (hasBadCalls ? this.#tallyGap() / 2 : this.#tallyGap()));
  }

  #tallyGap(): number {
    return tallyGap(this.#size) * (this.#size > FULL_RATE_SIZE ? this.#stagger : 1);
  }

  #turnRequest(now: number): TurnRequest {
    const { document, offset } = this.#session.cache;
    return this.#demand.request(document.state.openings, offset, now);
  }

  /** The document as it would be with this process's pending updates in it. */
  #propose(sendsAll: boolean, now: number): Proposal {
    const pending = this.#pending;
    const { document: known, offset } = this.#session.cache;
    const withCalls = sendsAll || pending.transition !== undefined || now >= this.#tallyTime();
    const batch = pending.nextBatch(withCalls, this.#replica.lastFailure());
    const update = {
      ...pending.toUpdate(batch, offset, now),
      ...this.#replica.rules(),
      request: this.#turnRequest(now),
      random: randomOf(this.#replica.clock),
    };
    let document = reconcile(known, update, convertTime(now, offset));
    if (document.state.kind === 'closed' && known.state.kind !== 'closed') {
      document = { ...document, probeLatency: this.#recovery.probeLatency };
    }
    if (this.#isUncounted(document, now)) document = withMember(document, update.member, 0);
    const plan = now >= this.#leadTime(document, now) && this.#recovery.share?.offer(now);
    if (plan) document = { ...document, lead: toLead(plan, pending.id, offset, now) };
    const { offer } = this.#recovery;
    const memory = pooled(document.memory, offer);
    if (memory !== document.memory) document = { ...document, memory };
    // A turn that is being given up must not be used while the write is on its way.
    if (document.queue[0]?.id !== pending.id) this.#turnEnd = -Infinity;
    const accepted = (): void => {
      if (this.#recovery.offer === offer) this.#recovery.offer = undefined;
      this.#applyDocument(batch);
    };
    return { document, accepted };
  }

  /** Brings the breaker up to date with the cached document, which includes `batch`, and schedules the next sync. */
  #applyDocument(batch: Batch): void {
    const pending = this.#pending;
    const { document, offset } = this.#session.cache;
    const now = this.#replica.clock.now();
    const hadTurn = now < this.#turnEnd;
    this.#size = fleetSize(document, now + offset);
    pending.acknowledge(batch, document.holdAt, now);
    if (batch.tally) this.#stagger = 0.25 + 1.5 * randomOf(this.#replica.clock);
    this.#noteChanges(document, now);
    this.#recovery.willAdopt(document, now + offset);

    // A change that is still pending is newer than the document, so the document must not overwrite it.
    if (!pending.holdChange) this.#applier.applyHold(document, batch.holdChange, offset);
    if (!pending.transition) this.#applier.applyState(document, batch.transition, offset);
    if (!pending.holdChange && !pending.transition) this.#applier.applyCause(document, offset);
    this.#recovery.adopted(document, now + offset);
    if (!pending.transition) this.#applyLead(document, offset, now);
    // The turn starts only after the state is applied, so that the breaker counts the probes of the previous holder.
    this.#turnEnd = pending.transition?.isFailure ? -Infinity : turnEnd(document.queue, pending.id) - offset;
    if (!hadTurn && now < this.#turnEnd) this.#replica.wake();
    this.#session.syncAt(Math.max(this.#nextSyncTime(now), now + 1), now);
  }

  #applyLead({ lead }: Document, offset: number, now: number): void {
    const { share } = this.#recovery;
    if (!lead || !share) return;
    share.adopt(
      { ...lead, measuredAt: lead.measuredAt - offset },
      lead.by === this.#pending.id,
      lead.until - offset,
      now,
    );
    this.#replica.wake();
  }

  #isUncounted(document: Document, now: number): boolean {
    if (document.state.kind !== 'closed' || !this.#recovery.share?.isHeldBack(now)) return false;
    return isUncounted(document, this.#pending.id, now + this.#session.cache.offset);
  }

  /** When this process should take the lead of the ramp, or publish its plan again. */
  #leadTime({ state, lead }: Document, now: number): number {
    if (state.kind !== 'closed' || this.#replica.state().kind !== 'closed') return Infinity;
    return leadDueAt(lead, this.#pending.id, this.#recovery.share?.offer(now), this.#size) - this.#session.cache.offset;
  }

  /** Updates this process's records for what has changed since the shared state was last applied. */
  #noteChanges({ state, queue }: Document, now: number): void {
    const applied = this.#applier.state;
    if (!applied) this.#pending.firstEpochIs(state.epoch);
    if (state.kind === 'closed' && !this.#isFleetClosed()) {
      this.#demand = new ProbeDemand(this.#replica);
      if (applied) this.#outageEnded(now);
    }
    if (state.epoch !== applied?.epoch) this.#demand.reopened();
    this.#demand.setQueued(queue.some(({ id }) => id === this.#pending.id));
  }

  #outageEnded(now: number): void {
    // After an outage every process's tally is overdue. A large fleet spreads them out, or all would write at once.
    if (this.#size > FULL_RATE_SIZE) this.#pending.sentAt = now - randomOf(this.#replica.clock) * this.#tallyGap();
  }

  /** The earliest time at which this process may have to write, since that should not wait for the next poll. */
  #nextSyncTime(now: number): number {
    if (this.#recovery.offer) return now;
    const { document, offset } = this.#session.cache;
    const { pendingTrip, queue, state } = document;
    const { id, hasCalls } = this.#pending;
    const tripDecidedAt = pendingTrip?.by === id ? lastSuccessAt(document) + RECENT_SUCCESS : Infinity;
    const turnYieldedAt = yieldTime(queue, id, this.#turnRequest(now), state);
    const turnExpiresAt = queue[1]?.id === id ? (queue[0]?.until ?? Infinity) : Infinity;
    const tallyDueAt = hasCalls ? this.#tallyTime() : Infinity;
    return Math.min(
      tallyDueAt,
      this.#leadTime(document, now),
      Math.min(tripDecidedAt, turnYieldedAt, turnExpiresAt) - offset,
    );
  }
}
