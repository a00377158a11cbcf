// A replayer delivers one partition's stored entries as fast as the circuit admits them. An example:
//
// 1. The service is down, and 500 entries are stored. The replayer asks the circuit for a permit, and waits.
// 2. The cooldown ends, and the permit comes, as a probe. The next commit claims the least tried entry for it, and takes
//    the lease, which keeps other processes from replaying too.
// 3. The entry is delivered, and the commit after that removes it. Once enough probes have passed, the circuit closes.
// 4. The circuit now grants, say, two permits, and more as its pacer finds that the service bears them. Each commit
//    removes the entries that were delivered since the last, and claims one of the oldest for each new permit.
// 5. One entry gets a 500. It is due again in about half a second, and only later entries of its key wait for it.
// 6. Nothing is ready any more, so the next commit frees the lease.
//
// The permit comes first and the claim second, so entries do not sit claimed in memory, where a crash would be held
// against them. `prefetch.ts` has the exception, for a service that is about as quick as the store. `deliveries.ts`
// delivers what was claimed.
//
// This file only runs the replay. `policy/` decides when to start, what to claim, and what becomes of a failed entry.
import type { AttemptPermit } from '../../circuit/contract.js';
import { Alarm } from '../../support/alarm.js';
import { RENEW_AFTER } from '../claims.js';
import type { BacklogCore } from '../core.js';
import type { Deliverer } from '../deliverer.js';
import type { Lease } from '../policy/balance.js';
import { claimRequest, keepsLease, mayPrefetch, nextStartAt, orderFor, ReplayState } from '../policy/schedule.js';
import { type PartitionView, PREFETCH_BYTES, READY_LOOKAHEAD, type ReplayRequest } from '../store.js';
import { type ClaimedEntry, Deliveries } from './deliveries.js';
import { DenialEvidence } from './denial-evidence.js';
import { Prefetch } from './prefetch.js';
import { RoomShare } from './room.js';

/**
 * A lease that was taken over is kept for 2 s without work, while the last holder finishes, with a look every 0.1 s.
 */
const HANDOVER = { lasts: 2_000, lookEvery: 100 };

/**
 * Room is taken before a claim, so it goes by the size of the entry that is first in line. Those behind it may be larger,
 * so each counts as this much at least.
 */
const LEAST_RESERVED = 16 * 2 ** 10;

/** What a commit has claimed of one partition. */
export type Claims = Record<'claimed' | 'prefetched', ClaimedEntry[]>;

/** One partition's part of a commit, and how it hears the result. */
export interface ReplayerPlan {
  readonly request: ReplayRequest;
  committed(claims: Claims, sentAt: number): void;
  failed(): void;
}

export class Replayer {
  readonly partition: string;
  readonly #core: BacklogCore;
  readonly #deliverer: Deliverer;
  /** Has `planBatch` called for a coming commit. */
  readonly #joinCommit: () => void;
  readonly #askForPermit: () => AttemptPermit | Promise<AttemptPermit>;
  readonly #state = new ReplayState();
  readonly #share: RoomShare;
  readonly #alarm: Alarm;
  readonly #ended = new AbortController();
  readonly #prefetch: Prefetch;
  readonly #deliveries: Deliveries;
  #view: PartitionView | undefined;
  #entryBytes = LEAST_RESERVED;
  #leasedAt = -Infinity;
  #nextDueAt = -Infinity;
  #isWaitingForPermit = false;
  #isInCommit = false;
  #hasDeliveredSinceCommit = false;
  /**
   * What the next commit is to do, besides claiming. `wake` ends the backoff of entries, once the service is back.
   */
  #wanted: { look?: boolean; wake?: boolean; takeFrom?: string } = {};

  constructor(core: BacklogCore, partition: string, deliverer: Deliverer, joinCommit: () => void) {
    const { signal } = this.#ended;
    this.partition = partition;
    this.#core = core;
    this.#deliverer = deliverer;
    this.#joinCommit = joinCommit;
    this.#share = new RoomShare(core.settings.room, () => this.startReady());
    this.#askForPermit = deliverer.contract.inBackground(signal);
    this.#prefetch = new Prefetch(core, this.#share, () => this.releasePrefetched());
    this.#deliveries = new Deliveries(core, deliverer, this.#state, {
      evidence: new DenialEvidence(core, partition, deliverer.circuit, signal),
      share: this.#share,
      prefetch: this.#prefetch,
      takePermit: () => this.#takePermit(),
      ended: (isDelivered) => this.#deliveryEnded(isDelivered),
    });
    this.#alarm = new Alarm(core.clock, () => this.look());
    this.#alarm.keepAlive(false);
    const stopListening = deliverer.circuit.on('state', ({ to }) => {
      if (to !== 'closed') return this.startReady();
      deliverer.gaps.recovered();
      this.#ask({ wake: true });
    });
    deliverer.gaps.onEnd = (wake) => this.#ask(wake ? { wake } : { look: true });
    signal.addEventListener('abort', stopListening);
  }

  /** Whether the partition has nothing for this process to do or to watch, until there is news of it. */
  get isIdle(): boolean {
    const { ready, isAnyBackingOff, lease, permits, running } = this.#state;
    const hasWork = ready > 0 || isAnyBackingOff || lease === 'ours' || this.lease !== undefined || this.#wanted.look;
    return !hasWork && permits.length + running.size + this.#prefetch.size === 0;
  }

  /** If the partition is only waiting, when it will next have something to do. Until then it needs no circuit. */
  get waitsUntil(): number | undefined {
    const { ready, lease, permits, running } = this.#state;
    const { gaps, contract } = this.#deliverer;
    const view = this.#view;
    const now = this.#core.clock.now();
    if (!view || this.#wanted.look || this.#wanted.wake || lease === 'ours') return undefined;
    if (this.#isInCommit || permits.length + running.size + this.#prefetch.size > 0) return undefined;
    if (lease === 'theirs') return now + view.leaseLeft;
    if (ready <= 0) return Math.max(this.#nextDueAt, gaps.endsAt);
    return gaps.endsAt > now || contract.standing.state !== 'closed' ? gaps.endsAt : undefined;
  }

  /** The partition's lease, if it is held and there is enough work to be worth moving. */
  get lease(): Lease | undefined {
    const { holder, pending = 0 } = this.#view ?? {};
    if (holder === undefined || pending <= 1) return undefined;
    const { state, isDisposed } = this.#deliverer.contract.standing;
    return { holder, canTake: state === 'closed' && !isDisposed };
  }

  /** Asks the circuit for a permit for each entry that is ready, until it has to wait for one. */
  startReady(): void {
    while (!this.#isWaitingForPermit && this.#mayStart()) {
      const permit = this.#askForPermit();
      if (permit instanceof Promise) this.#waitFor(permit);
      else if (!this.#keep(permit)) return;
    }
    const { lease, running } = this.#state;
    if (lease === 'ours' && running.size === 0 && !this.#wantsLease()) this.#ask({});
  }

  tick(): void {
    this.startReady();
    if (this.#state.lease === 'ours') this.#joinCommit();
  }

  /** Has the next commit say how the partition stands. */
  look(): void {
    this.#ask({ look: true });
    this.startReady();
  }

  takeLeaseFrom(holder: string): void {
    this.#state.keepsLeaseUntil = this.#core.clock.now() + HANDOVER.lasts;
    this.#ask({ takeFrom: holder });
  }

  /** Gives back the entries that wait for a permit. The permits that have gathered go to the next commit instead. */
  releasePrefetched(): void {
    if (this.#prefetch.size === 0) return;
    this.#prefetch.release();
    this.#deliveries.wake();
    this.#ask({ look: true });
  }

  /** Hands the permits that have gathered to the next commit, which claims an entry for each. */
  planBatch(alwaysLooks: boolean): ReplayerPlan | undefined {
    const state = this.#state;
    // While entries are prefetched, the permits are for those.
    const { permits, reservedBytes } = this.#prefetch.size > 0 ? { permits: [], reservedBytes: 0 } : state;
    const { gaps, contract } = this.#deliverer;
    const { look, wake, takeFrom } = this.#wanted;
    const now = this.#core.clock.now();
    const aim = this.#prefetch.plan(now);
    const hasMore = (this.#view?.ready ?? 0) > Math.min(permits.length, READY_LOOKAHEAD - 1);
    const prefetch = hasMore && mayPrefetch(state, gaps, contract.standing, now) ? aim : 0;
    const lease = prefetch > 0 ? 'take' : this.#leaseRequest();
    const gap = gaps.takeChange();
    if (!lease && !wake && !look && !gap && !alwaysLooks) return undefined;
    const claims = claimRequest({ permits, reservedBytes }, gaps, contract.standing);
    state.permits = state.permits.slice(permits.length);
    state.reservedBytes -= reservedBytes;
    const room = reservedBytes + (prefetch > 0 ? PREFETCH_BYTES : 0);
    this.#share.take(room - reservedBytes);
    this.#wanted = {};
    this.#isInCommit = true;
    this.#hasDeliveredSinceCommit = false;
    return {
      request: { partition: this.partition, wake, lease, takeFrom, gap, prefetch, ...claims },
      committed: ({ claimed, prefetched }, sentAt) => {
        this.#isInCommit = false;
        if (lease === 'take') this.#leasedAt = sentAt;
        this.#keepPrefetched(prefetched, sentAt);
        this.#deliveries.start(this.#deliveries.hold(claimed, sentAt), permits);
        if (room > 0) this.#share.giveBack(room);
      },
      failed: () => {
        this.#isInCommit = false;
        state.ready = 0;
        state.isAnyBackingOff = false;
        this.#wanted = { look: true, ...(wake && { wake }), ...this.#wanted };
        this.#joinCommit();
        if (gap) gaps.writeAgain();
        for (const permit of permits) permit.withdraw();
        if (room > 0) this.#share.giveBack(room);
      },
    };
  }

  hear(view: PartitionView, sentAt: number): void {
    const state = this.#state;
    const now = this.#core.clock.now();
    // An idle backlog commits nothing, so the last view still counts: the entries may have only just come.
    if ([view, this.#view].some((seen) => seen && (seen.ready === 0 || seen.lease !== 'free')))
      state.attendedAt = sentAt;
    this.#view = view;
    this.#deliverer.gaps.hear(view);
    this.#nextDueAt = now + (view.nextDueIn ?? 0);
    if (view.nextBytes !== undefined) this.#entryBytes = Math.max(view.nextBytes, LEAST_RESERVED);
    state.lease = view.lease;
    state.ready = view.ready + this.#prefetch.size - state.permits.length;
    state.isAnyBackingOff = view.nextDueIn !== undefined;
    // Time alone ends a lease or a backoff, and so there will be no news of that.
    if (view.lease === 'theirs') this.#lookAt(now + view.leaseLeft);
    else if (view.ready === 0)
      this.#lookAt(now + (now < state.keepsLeaseUntil ? HANDOVER.lookEvery : (view.nextDueIn ?? Infinity)));
  }

  /** Starts no more deliveries, and resolves once those that are running have been settled. */
  async stop(): Promise<void> {
    this.#state.isStopped = true;
    this.close();
    this.releasePrefetched();
    if (this.#state.lease === 'ours') this.#joinCommit();
    await Promise.all(this.#state.running.values());
  }

  /** Lets go of the circuit, which its group may then evict. */
  close(): void {
    this.#alarm.clear();
    this.#deliverer.gaps.onEnd = undefined;
    this.#ended.abort('the replay has ended');
  }

  #ask(wanted: { look?: boolean; wake?: boolean; takeFrom?: string }): void {
    Object.assign(this.#wanted, wanted);
    this.#joinCommit();
    this.#core.writer.commitSoon();
  }

  #keepPrefetched(entries: readonly ClaimedEntry[], sentAt: number): void {
    this.#prefetch.committed(this.#deliveries.hold(entries, sentAt), sentAt);
    this.#state.ready += entries.length;
    if (this.#state.isStopped) this.releasePrefetched();
    else if (entries.length > 0) void this.#deliveries.startPrefetched();
    if (this.#prefetch.isLow && (entries.length > 0 || this.#hasDeliveredSinceCommit)) this.#ask({});
  }

  /** A probe, or the try after a `Retry-After`, wants another entry than the oldest. Then the prefetched ones go back. */
  #takePermit(): AttemptPermit | undefined {
    const state = this.#state;
    const { gaps, contract } = this.#deliverer;
    const [permit] = state.permits;
    if (!permit) return undefined;
    if (orderFor(permit.isProbe, gaps, contract.standing) !== 'oldest' || this.#core.pauses.has(this.partition)) {
      this.releasePrefetched();
      return undefined;
    }
    const bytes = Math.floor(state.reservedBytes / state.permits.length);
    state.permits.shift();
    state.running.set(permit, Promise.resolve());
    state.reservedBytes -= bytes;
    this.#share.giveBack(bytes);
    // The permits that are left after the last prefetched entry need a commit.
    if (this.#prefetch.size === 1) this.#ask({});
    return permit;
  }

  #deliveryEnded(isDelivered: boolean): void {
    // A view from before a failure shows no work. The replayer must outlast it, or it would forget its failed probes.
    if (!isDelivered) {
      this.look();
      return;
    }
    this.#hasDeliveredSinceCommit = true;
    if (this.#prefetch.isLow && !this.#isInCommit) this.#ask({});
    this.startReady();
  }

  #lookAt(at: number): void {
    if (at < Infinity && !this.#ended.signal.aborted) this.#alarm.set(at, this.#core.clock.now());
  }

  #wantsLease(): boolean {
    const { closing, clock } = this.#core;
    const state = this.#state;
    if (state.permits.length > 0) return true;
    const { gaps, contract } = this.#deliverer;
    return !closing.aborted && keepsLease(state, gaps, contract.standing, clock.now());
  }

  #leaseRequest(): ReplayRequest['lease'] {
    if (this.#state.permits.length > 0 || (this.#wanted.takeFrom && !this.#state.isStopped)) return 'take';
    if (this.#state.lease !== 'ours') return undefined;
    if (!this.#wantsLease()) return 'free';
    return this.#core.clock.now() - this.#leasedAt >= RENEW_AFTER ? 'take' : undefined;
  }

  /** During a gap, it also sets the alarm for the gap's end. */
  #mayStart(): boolean {
    const { gaps, contract } = this.#deliverer;
    const { standing } = contract;
    if (standing.isDisposed || this.#ended.signal.aborted) return false;
    const now = this.#core.clock.now();
    const startAt = nextStartAt(this.#state, gaps, standing, now);
    if (startAt > now) this.#lookAt(startAt);
    return startAt <= now && this.#share.hasRoomFor(this.#entryBytes);
  }

  #waitFor(coming: Promise<AttemptPermit>): void {
    this.#isWaitingForPermit = true;
    coming.then(
      async (permit) => {
        // The delivery that made room for this permit may yet start a gap, or free the next entry of its key.
        await Promise.all(this.#endingDeliveries());
        this.#isWaitingForPermit = false;
        if (this.#keep(permit)) this.startReady();
      },
      // The circuit was disposed, or the replay has ended.
      () => {},
    );
  }

  /** Those whose attempt is over, but which have yet to be settled. */
  #endingDeliveries(): unknown[] {
    const { running } = this.#state;
    const ending: unknown[] = [];
    for (const permit of running.keys()) if (permit.isOver) ending.push(running.get(permit));
    return ending;
  }

  /** Keeps a permit for a prefetched entry or for the next commit, or gives it back if it is no longer wanted. */
  #keep(permit: AttemptPermit): boolean {
    if (!this.#mayStart()) {
      permit.withdraw();
      return false;
    }
    this.#state.permits.push(permit);
    this.#state.ready--;
    this.#state.reservedBytes += this.#entryBytes;
    this.#share.take(this.#entryBytes);
    if (this.#state.permits.length > this.#prefetch.size) this.#ask({});
    this.#deliveries.wake();
    return true;
  }
}
