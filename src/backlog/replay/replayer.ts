// The replay delivers stored entries as fast as the circuit admits them. An example:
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
// The permit comes first and the claim second, so a claim always means an attempt. No entry sits claimed in memory,
// where its claim could run out, or a crash could be held against it.
//
// This file only runs the replay. `policy/` decides when to start, what to claim, and what becomes of a failed entry.
import type { AttemptPermit } from '../../circuit/contract.js';
import { randomOf } from '../../support/clock.js';
import type { Claim } from '../claims.js';
import { announceIfDead, type BacklogCore, removeLate, settle } from '../core.js';
import { BacklogError } from '../errors.js';
import { afterFailure, failsAlone } from '../policy/failed-attempt.js';
import { claimRequest, keepsLease, nextStartAt, ReplayState, yieldLease } from '../policy/schedule.js';
import type { Claimed, ClaimRequest, Message, Receipt } from '../store.js';
import { DenialEvidence } from './denial-evidence.js';

/** An entry that this program cannot read is due again after this long. */
const UNREADABLE_DELAY = 1_000;

/** The replay's part of one commit, and how it hears the result. */
export interface ReplayPlan {
  readonly request: ClaimRequest | undefined;
  committed(receipt: Receipt, sentAt: number): void;
  failed(): void;
}

export class Replayer {
  readonly #core: BacklogCore;
  /** Asks for `startReady` to be called at a time. */
  readonly #wakeAt: (at: number) => void;
  readonly #askForPermit: () => AttemptPermit | Promise<AttemptPermit>;
  readonly #evidence: DenialEvidence;
  readonly #state = new ReplayState();
  #isWaitingForPermit = false;

  constructor(core: BacklogCore, wakeAt: (at: number) => void) {
    this.#core = core;
    this.#wakeAt = wakeAt;
    this.#askForPermit = core.circuit.inBackground(core.closing);
    this.#evidence = new DenialEvidence(core);
  }

  /** Asks the circuit for a permit for each entry that is ready, until it has to wait for one. */
  startReady(): void {
    while (!this.#isWaitingForPermit && this.#mayStart() && !this.#core.circuit.standing.isDisposed) {
      const permit = this.#askForPermit();
      if (permit instanceof Promise) this.#waitFor(permit);
      else if (!this.#keep(permit)) return;
    }
  }

  /** Hands the permits that have gathered to the next commit, which claims an entry for each. */
  planBatch(): ReplayPlan {
    const { circuit, clock, closing, deliverer } = this.#core;
    const state = this.#state;
    const { permits } = state;
    const wantsLease = permits.length > 0 || (!closing.aborted && keepsLease(state, circuit.standing, clock.now()));
    const request = wantsLease ? claimRequest(state, deliverer.pace, circuit.standing) : undefined;
    state.permits = [];
    return {
      request,
      committed: ({ claimed, overview }, sentAt) => {
        state.lease = overview.lease;
        state.ready = overview.ready - state.permits.length;
        state.isAnyBackingOff = overview.nextDueIn !== undefined;
        if (overview.ready === 0 || overview.lease !== 'free') state.attendedAt = sentAt;
        for (const [index, entry] of claimed.entries()) this.#start(permits[index] as AttemptPermit, entry, sentAt);
        for (const permit of permits.slice(claimed.length)) permit.withdraw();
        this.startReady();
      },
      failed: () => {
        state.ready = 0;
        state.isAnyBackingOff = false;
        for (const permit of permits) permit.withdraw();
      },
    };
  }

  /** Starts no more deliveries, and resolves once those that are running have been settled. */
  async stop(): Promise<void> {
    this.#state.isStopped = true;
    await Promise.all(this.#state.running.values());
  }

  /** During a pause, it also sets the alarm for the pause's end. */
  #mayStart(): boolean {
    const { circuit, clock, deliverer } = this.#core;
    const now = clock.now();
    const startAt = nextStartAt(this.#state, deliverer.pace, circuit.standing, now);
    if (startAt > now && startAt < Infinity) this.#wakeAt(startAt);
    return startAt <= now;
  }

  #waitFor(coming: Promise<AttemptPermit>): void {
    this.#isWaitingForPermit = true;
    coming.then(
      async (permit) => {
        // The delivery that made room for this permit may yet ask for a pause, or free the next entry of its key.
        for (const [earlier, delivery] of this.#state.running) if (earlier.isOver) await delivery;
        this.#isWaitingForPermit = false;
        if (this.#keep(permit)) this.startReady();
      },
      // The circuit or the backlog was disposed, which ends the replay.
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
    this.#core.writer.commitSoon();
    return true;
  }

  #start(permit: AttemptPermit, entry: Claimed & Message, sentAt: number): void {
    const { claims, clock, settings } = this.#core;
    const state = this.#state;
    const claim = claims.hold(entry.seq, sentAt);
    // If this process froze during the commit, another may since have delivered the entry, and later ones of its key.
    const mayDeliver = !state.isStopped && claims.isTrusted(claim, clock.now());
    if (!mayDeliver || !settings.canRead(entry.payload)) {
      permit.withdraw();
      if (mayDeliver) this.#leaveUnreadable(entry, claim);
      else settle(this.#core, claim, { result: 'release' });
      return;
    }
    state.bytesInFlight += entry.payload.bytes.length;
    const delivery = this.#deliver(permit, entry, claim).then(() => {
      state.bytesInFlight -= entry.payload.bytes.length;
      state.running.delete(permit);
      this.startReady();
    });
    state.running.set(permit, delivery);
  }

  /** Leaves an entry to the kind of program that stored it. It keeps its key, and goes behind the entries that are due. */
  #leaveUnreadable({ history: { streak, ownFailures } }: Claimed, claim: Claim): void {
    const { clock, events, settings } = this.#core;
    const error = 'UNKNOWN_FORMAT: it was left for the kind of program that stored it';
    settle(this.#core, claim, { result: { next: UNREADABLE_DELAY, failure: { error, streak, ownFailures } } });
    if (this.#state.yieldedAt === -Infinity) {
      const problem =
        'holds entries that it cannot read, and leaves them pending. If a gateway and a program share this name, give each its own';
      events.emit('error', new BacklogError(settings.name, 'INVALID_PAYLOAD', problem));
    }
    this.#state.yieldedAt = yieldLease(this.#state, clock.now());
  }

  async #deliver(permit: AttemptPermit, entry: Claimed & Message, claim: Claim): Promise<void> {
    const { circuit, claims, clock, deliverer, events, settings } = this.#core;
    const { id, key, history } = entry;
    const failedAt = clock.now() - (history.sinceFailure ?? Infinity);
    const isRepeat = failedAt >= circuit.standing.since;
    // This is read before the attempt, since an older entry that is delivered during it may come too late to help.
    const isBeyondHelp = this.#evidence.beyondHelp.has(id);

    const { report, result } = await deliverer.deliver(permit, { message: entry, claim, history });
    const now = clock.now();

    if (report.fate === 'delivered') {
      const isLate = !claims.isTrusted(claim, now);
      settle(this.#core, claim, { result: 'remove' });
      if (isLate) await removeLate(this.#core, entry);
      // The key probably has a next entry. If a permit is ready for it, one commit both removes this and claims that.
      if (key !== undefined) this.#state.ready++;
      events.emit('replayed', { id, key });
      return;
    }
    const denial = report.meaning === 'denied' ? report.status : undefined;
    const { servedAt } = this.#evidence;
    const others = { deliveredAt: deliverer.pace.deliveredAt, servedAt, epoch: circuit.standing.epoch };
    const failed = afterFailure(report, history, settings, {
      isProbe: result.isProbe,
      isRepeat,
      failsAlone: failsAlone(report, result, history, failedAt, others),
      isDeniedForGood: denial !== undefined && isBeyondHelp && deliverer.denials.isFinal(denial, history, key, now),
      random: randomOf(clock),
    });
    if (denial && failed.next === 'dead') deliverer.denials.gaveUp(denial, key);
    if (denial) this.#evidence.gather();
    if (settle(this.#core, claim, { result: failed })) announceIfDead(this.#core, entry, failed);
  }
}
