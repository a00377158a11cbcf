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
// against them. The exception is a key with many entries, which would wait for a remote store between any two.
// The claim on its first entry brings some *followers*, as many as the service should take within a quarter of a second.
//
// This file only runs the replay. `policy/` decides when to start, what to claim, and what becomes of a failed entry.
import type { AttemptPermit } from '../../circuit/contract.js';
import { Alarm } from '../../support/alarm.js';
import { RENEW_AFTER } from '../claims.js';
import { type BacklogCore, settle } from '../core.js';
import type { Deliverer } from '../deliverer.js';
import { BacklogError } from '../errors.js';
import type { Lease } from '../policy/balance.js';
import { claimRequest, keepsLease, nextStartAt, ReplayState, yieldLease } from '../policy/schedule.js';
import type { Claimed, Message, PartitionView, ReplayRequest } from '../store.js';
import { type HeldEntry, replayEntry } from './attempt.js';
import { DenialEvidence } from './denial-evidence.js';

/** An entry that this program cannot read is due again after this long. */
const UNREADABLE_DELAY = 1_000;

/** Followers are given back if they have waited this long, as they do behind a delivery that hangs. */
const FOLLOWERS_WAIT = 1_000;

/** A lease that was taken over is kept for 2 s without work, while the last holder finishes, with a look every 0.1 s. */
const HANDOVER = { lasts: 2_000, lookEvery: 100 };

export type ClaimedEntry = Claimed & Message;

/** One partition's part of a commit, and how it hears the result. */
export interface ReplayerPlan {
  readonly request: ReplayRequest;
  committed(claimed: readonly ClaimedEntry[], sentAt: number): void;
  failed(): void;
}

/** Claimed entries that have yet to start, in their order: one without a key, or the first of a key and its followers. */
interface Run {
  readonly waiting: HeldEntry[];
  readonly claimedAt: number;
}

export class Replayer {
  readonly partition: string;
  readonly #core: BacklogCore;
  readonly #deliverer: Deliverer;
  /** Has `planBatch` called for a coming commit. */
  readonly #joinCommit: () => void;
  readonly #askForPermit: () => AttemptPermit | Promise<AttemptPermit>;
  readonly #evidence: DenialEvidence;
  readonly #state: ReplayState;
  readonly #alarm: Alarm;
  readonly #ended = new AbortController();
  readonly #runs = new Set<Run>();
  #view: PartitionView | undefined;
  #leasedAt = -Infinity;
  #isWaitingForPermit = false;
  /** What the next commit is to do, besides claiming. `wake` ends the backoff of entries, once the circuit has closed. */
  #wanted: { look?: boolean; wake?: boolean; takeFrom?: string } = {};

  constructor(
    core: BacklogCore,
    partition: string,
    deliverer: Deliverer,
    inFlight: { bytes: number },
    joinCommit: () => void,
  ) {
    const { signal } = this.#ended;
    this.partition = partition;
    this.#core = core;
    this.#deliverer = deliverer;
    this.#joinCommit = joinCommit;
    // Without `resend`, a crash makes each claimed entry dead, so none may be claimed before its turn.
    this.#state = new ReplayState(inFlight, core.settings.resend && core.settings.store.isRemote === true);
    this.#askForPermit = deliverer.contract.inBackground(signal);
    this.#evidence = new DenialEvidence(core, partition, deliverer.circuit, signal);
    this.#alarm = new Alarm(core.clock, () => this.look());
    this.#alarm.keepAlive(false);
    const stopListening = deliverer.circuit.on('state', ({ to }) => {
      if (to === 'closed') this.#ask({ wake: true });
      else this.startReady();
    });
    signal.addEventListener('abort', stopListening);
  }

  /** Whether the partition has nothing for this process to do or to watch, until there is news of it. */
  get isIdle(): boolean {
    const { ready, isAnyBackingOff, lease, permits, running } = this.#state;
    const hasWork = ready > 0 || isAnyBackingOff || lease === 'ours' || this.lease !== undefined || this.#wanted.look;
    return !hasWork && permits.length + running.size + this.#runs.size === 0;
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

  tick(now: number): void {
    for (const run of this.#runs) if (now - run.claimedAt >= FOLLOWERS_WAIT) this.#giveBack(run);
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

  /** Hands the permits that have gathered to the next commit, which claims an entry for each. */
  planBatch(alwaysLooks: boolean): ReplayerPlan | undefined {
    const state = this.#state;
    const { permits } = state;
    const { look, wake, takeFrom } = this.#wanted;
    const lease = this.#leaseRequest();
    if (!lease && !wake && !look && !alwaysLooks) return undefined;
    const claims = claimRequest(state, this.#deliverer.pace, this.#deliverer.contract.standing);
    state.permits = [];
    this.#wanted = {};
    return {
      request: { partition: this.partition, wake, lease, takeFrom, ...claims },
      committed: (claimed, sentAt) => {
        if (lease === 'take') this.#leasedAt = sentAt;
        state.commitTime = this.#core.clock.now() - sentAt;
        const runs = this.#hold(claimed, sentAt);
        void this.#startRuns(runs, permits);
        for (const permit of permits.slice(runs.length)) permit.withdraw();
      },
      failed: () => {
        state.ready = 0;
        state.isAnyBackingOff = false;
        this.#wanted = { look: true, ...(wake && { wake }), ...this.#wanted };
        this.#joinCommit();
        for (const permit of permits) permit.withdraw();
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
    state.lease = view.lease;
    state.ready = view.ready - state.permits.length;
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
    for (const run of this.#runs) this.#giveBack(run);
    if (this.#state.lease === 'ours') this.#joinCommit();
    await Promise.all(this.#state.running.values());
  }

  /** Lets go of the circuit, which its group may then evict. */
  close(): void {
    this.#alarm.clear();
    this.#ended.abort('the replay has ended');
  }

  #ask(wanted: { look?: boolean; wake?: boolean; takeFrom?: string }): void {
    Object.assign(this.#wanted, wanted);
    this.#joinCommit();
    this.#core.writer.commitSoon();
  }

  #lookAt(at: number): void {
    if (at < Infinity && !this.#ended.signal.aborted) this.#alarm.set(at, this.#core.clock.now());
  }

  #wantsLease(): boolean {
    const { closing, clock } = this.#core;
    const state = this.#state;
    if (state.permits.length > 0) return true;
    return (
      !closing.aborted && (this.#runs.size > 0 || keepsLease(state, this.#deliverer.contract.standing, clock.now()))
    );
  }

  #leaseRequest(): ReplayRequest['lease'] {
    if (this.#state.permits.length > 0 || (this.#wanted.takeFrom && !this.#state.isStopped)) return 'take';
    if (this.#state.lease !== 'ours') return undefined;
    if (!this.#wantsLease()) return 'free';
    return this.#core.clock.now() - this.#leasedAt >= RENEW_AFTER ? 'take' : undefined;
  }

  /** During a pause, it also sets the alarm for the pause's end. */
  #mayStart(state = this.#state): boolean {
    const { pace, contract } = this.#deliverer;
    const { standing } = contract;
    if (standing.isDisposed || this.#ended.signal.aborted) return false;
    const now = this.#core.clock.now();
    const startAt = nextStartAt(state, pace, standing, now);
    if (startAt > now) this.#lookAt(startAt);
    return startAt <= now;
  }

  #waitFor(coming: Promise<AttemptPermit>): void {
    this.#isWaitingForPermit = true;
    coming.then(
      async (permit) => {
        // The delivery that made room for this permit may yet ask for a pause, or free the next entry of its key.
        await Promise.all([...this.#state.running].map(([earlier, delivery]) => earlier.isOver && delivery));
        this.#isWaitingForPermit = false;
        if (this.#keep(permit)) this.startReady();
      },
      // The circuit was disposed, or the replay has ended.
      () => {},
    );
  }

  /** Keeps a permit for the next commit, or gives it back if it is no longer wanted. */
  #keep(permit: AttemptPermit): boolean {
    if (!this.#mayStart()) {
      permit.withdraw();
      return false;
    }
    this.#state.permits.push(permit);
    this.#state.ready--;
    this.#ask({});
    return true;
  }

  #hold(claimed: readonly ClaimedEntry[], claimedAt: number): Run[] {
    const runs = new Map<string | number, Run>();
    for (const entry of claimed) {
      const run = runs.get(entry.key ?? entry.seq) ?? { waiting: [], claimedAt };
      runs.set(entry.key ?? entry.seq, run);
      run.waiting.push({
        entry,
        claim: this.#core.claims.hold(entry.seq, claimedAt),
        paceAtStart: this.#deliverer.pace,
      });
      if (run.waiting.length > 1) this.#runs.add(run);
      this.#state.inFlight.bytes += entry.payload.bytes.length;
    }
    return [...runs.values()];
  }

  /**
   * Each starts a microtask after the last. Otherwise a quick delivery could not end until all had started, and the pacer
   * would take that wait for a queue at the service.
   */
  async #startRuns(runs: readonly Run[], permits: readonly AttemptPermit[]): Promise<void> {
    const { running } = this.#state;
    for (const permit of permits.slice(0, runs.length)) running.set(permit, Promise.resolve());
    for (const [index, run] of runs.entries()) {
      const permit = permits[index] as AttemptPermit;
      running.delete(permit);
      void this.#deliverRun(run, permit);
      await undefined;
    }
  }

  /** It is one loop, so that every delivery has the async context of the commit that claimed it. */
  async #deliverRun(run: Run, first: AttemptPermit): Promise<void> {
    const { clock } = this.#core;
    const state = this.#state;
    const hasKey = run.waiting[0]?.entry.key !== undefined;
    let startedAt = clock.now();
    let isDelivered = false;
    for (let permit: AttemptPermit | undefined = first; permit; permit = await this.#permitForFollower()) {
      const held = this.#takeNext(run, permit);
      if (!held) return this.#giveBack(run);
      const delivery = replayEntry(this.#core, this.#deliverer, this.#evidence, permit, held);
      state.running.set(permit, delivery);
      isDelivered = await delivery;
      state.running.delete(permit);
      state.inFlight.bytes -= held.entry.payload.bytes.length;
      if (hasKey) state.keyedDeliveryTime = isDelivered ? clock.now() - startedAt : Infinity;
      if (!isDelivered || run.waiting.length === 0) break;
      startedAt = clock.now();
    }
    this.#giveBack(run);
    // The key probably has a next entry. If a permit is ready for it, one commit both removes this and claims that.
    if (hasKey && isDelivered) state.ready++;
    // A view from before the failure shows no work. The replayer must outlast it, or it would forget its failed probes.
    if (!isDelivered) this.#ask({ look: true });
    this.startReady();
  }

  async #permitForFollower(): Promise<AttemptPermit | undefined> {
    try {
      return this.#mayStart({ ...this.#state, ready: 1 }) ? await this.#askForPermit() : undefined;
    } catch {
      // The circuit was disposed, or the replay has ended.
      return undefined;
    }
  }

  /** The run's next entry, if it may be delivered. If not, the permit is given back. */
  #takeNext({ waiting }: Run, permit: AttemptPermit): HeldEntry | undefined {
    const { claims, clock, settings } = this.#core;
    const [next] = waiting;
    // If this process froze after the claim, another may since have delivered the entry, and later ones of its key.
    const mayDeliver = next && !this.#state.isStopped && claims.isTrusted(next.claim, clock.now());
    if (mayDeliver && settings.canRead(next.entry.payload)) return waiting.shift();
    permit.withdraw();
    if (mayDeliver) this.#leaveUnreadable(next);
    return undefined;
  }

  /** Releases the entries of a run that have not started. */
  #giveBack(run: Run): void {
    this.#runs.delete(run);
    for (const { entry, claim } of run.waiting.splice(0)) {
      this.#state.inFlight.bytes -= entry.payload.bytes.length;
      settle(this.#core, claim, { result: 'release' });
    }
  }

  /** Leaves an entry to the kind of program that stored it. It keeps its key, and goes behind the entries that are due. */
  #leaveUnreadable({ entry, claim }: HeldEntry): void {
    const { clock, events, settings } = this.#core;
    const { streak, ownFailures } = entry.history;
    const error = 'UNKNOWN_FORMAT: it was left for the kind of program that stored it';
    const failure = { error, kind: 'unreadable', cause: 'UNKNOWN_FORMAT', streak, ownFailures } as const;
    settle(this.#core, claim, { result: { next: UNREADABLE_DELAY, failure } });
    if (this.#state.yieldedAt === -Infinity) {
      const problem =
        'holds entries that it cannot read, and leaves them pending. If a gateway and a program share this name, give each its own';
      events.emit('error', new BacklogError(settings.name, 'INVALID_PAYLOAD', problem));
    }
    this.#state.yieldedAt = yieldLease(this.#state, clock.now());
  }
}
