import { type Backoff, backoffDelay } from '../breaker/backoff.js';
import type { Decision } from '../circuit/admission.js';
import { Attempt } from '../circuit/attempt.js';
import { discardResponse } from '../http/answer.js';
import type { Claim } from './claims.js';
import { announceIfDead, type Depot } from './depot.js';
import type { Report } from './report.js';
import { setbackAfter } from './setback.js';
import type { Batch, Claimed, History, Letter, Overview, Settlement } from './store.js';

/** The pause after each 401 in a row. It stays short, since the next entry may have other credentials. */
const UNAUTHORIZED_PAUSE: Backoff = { initial: 10, factor: 2, max: 200, jitter: 0 };

/** No further entry is claimed while the payloads in flight come to this much. */
const MOST_BYTES_IN_FLIGHT = 256 * 2 ** 20;

/** A process that is cut off leaves the entries to its fleet, unless they lie untouched for this long. */
const NEGLECTED_AFTER = 3_000;

/** The replay's share of one commit. */
export interface ReplayTurn {
  readonly request: Batch['replay'];
  committed(claimed: readonly (Claimed & Letter)[], overview: Overview, sentAt: number): void;
  failed(): void;
}

/**
 * Delivers stored entries as fast as the circuit admits them. It gets a place first and claims an entry for it
 * second, so that a claim always means an attempt: nothing sits claimed in memory to go stale or be blamed for a crash.
 */
export class Replayer {
  readonly #depot: Depot;
  /** Asks for `pump` to be called at a time. */
  readonly #wakeAt: (at: number) => void;
  /** Places that wait for the next commit to find them an entry. */
  #places: Attempt[] = [];
  /** Deliveries, until they are settled. */
  readonly #running = new Map<Attempt, Promise<void>>();
  #bytesInFlight = 0;
  /** How many more entries the store is thought to have ready. */
  #ready = 0;
  #isAnyBackingOff = false;
  #lease: Overview['lease'] = 'free';
  /** When there last was nothing ready, or another process was replaying. */
  #tendedAt = -Infinity;
  #isInLine = false;
  #isStopped = false;
  #pausedUntil = -Infinity;
  /** Probes in a row that failed. After one that does not reopen the circuit, the replay cools down by itself. */
  #failedProbes = 0;
  #restingUntil = -Infinity;
  #unauthorized = 0;
  #takesNewest = false;
  /** The circuit's count of refusals when it last closed. Any more mean that there are live calls to probe with. */
  #refusedAtClosing = 0;

  constructor(depot: Depot, wakeAt: (at: number) => void) {
    this.#depot = depot;
    this.#wakeAt = wakeAt;
  }

  /** Asks the circuit for a place for each entry that is ready. */
  pump(): void {
    const { admission, closing } = this.#depot;
    while (!this.#isInLine && this.#hasWork() && !admission.isDisposed) {
      const decision = admission.admit({ wait: true, signal: closing, isBackground: true });
      if (!(decision instanceof Promise)) {
        if (!this.#take(decision)) return;
        continue;
      }
      this.#isInLine = true;
      decision.then(
        async (later) => {
          // The delivery that freed this place may yet ask for a pause, or free the next entry of its key.
          for (const [attempt, delivery] of this.#running) if (attempt.judgement) await delivery;
          this.#isInLine = false;
          if (this.#take(later)) this.pump();
        },
        // The circuit or the backlog was disposed, which ends the replay.
        () => {},
      );
    }
  }

  circuitClosed(): void {
    this.#failedProbes = 0;
    this.#restingUntil = -Infinity;
    this.#refusedAtClosing = this.#depot.admission.totals.refused;
  }

  nextTurn(): ReplayTurn {
    const places = this.#places;
    this.#places = [];
    const isProbing = places.some(({ lease }) => lease);
    const order = isProbing ? 'least-tried' : this.#takesNewest ? 'newest' : 'oldest';
    const bytes = MOST_BYTES_IN_FLIGHT - this.#bytesInFlight;
    return {
      request: places.length > 0 || this.#keepsLease() ? { claim: places.length, bytes, order } : undefined,
      committed: (claimed, overview, sentAt) => {
        this.#lease = overview.lease;
        this.#ready = overview.ready - this.#places.length;
        this.#isAnyBackingOff = overview.nextDueIn !== undefined;
        if (overview.ready === 0) this.#takesNewest = false;
        if (overview.ready === 0 || overview.lease !== 'free') this.#tendedAt = sentAt;
        for (const [index, entry] of claimed.entries()) this.#start(places[index] as Attempt, entry, sentAt);
        for (const place of places.slice(claimed.length)) place.withdraw();
        this.pump();
      },
      failed: () => {
        this.#ready = 0;
        this.#isAnyBackingOff = false;
        for (const place of places) place.withdraw();
      },
    };
  }

  /** Starts no more deliveries, and resolves once those that are running have been settled. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all(this.#running.values());
  }

  #isClosed(): boolean {
    return this.#depot.admission.breaker.visible === 'closed';
  }

  /** Between bursts of work the lease is free, so an entry that fails here gets its next chance from any process. */
  #keepsLease(): boolean {
    const { admission, closing } = this.#depot;
    if (this.#lease !== 'ours' || closing.aborted || !this.#isClosed()) return false;
    return this.#running.size > 0 || (this.#ready > 0 && !this.#isStopped && !admission.isDisposed);
  }

  #hasWork(): boolean {
    const { admission, clock } = this.#depot;
    if (this.#lease === 'theirs' || this.#isStopped || this.#bytesInFlight >= MOST_BYTES_IN_FLIGHT) return false;
    const isClosed = this.#isClosed();
    const isApart = !isClosed && admission.breaker.fleet?.status.isApart;
    if (isApart && clock.now() - this.#tendedAt < NEGLECTED_AFTER) return false;
    // A probe is wanted as soon as the cooldown ends, whatever the entries' own backoff.
    if (this.#ready <= 0 && (isClosed || !this.#isAnyBackingOff || this.#places.length > 0)) return false;

    const resumeAt = Math.max(this.#pausedUntil, isClosed ? -Infinity : this.#restingUntil);
    if (resumeAt > clock.now()) {
      this.#wakeAt(resumeAt);
      return false;
    }
    return this.#unauthorized === 0 || this.#running.size + this.#places.length === 0;
  }

  #take(decision: Decision): boolean {
    if (!(decision instanceof Attempt)) return false;
    if (!this.#hasWork()) {
      decision.withdraw();
      return false;
    }
    decision.pauseTimeout();
    this.#places.push(decision);
    this.#ready--;
    this.#depot.ledger.commitSoon();
    return true;
  }

  #start(attempt: Attempt, entry: Claimed & Letter, sentAt: number): void {
    const { claims, clock } = this.#depot;
    const claim = claims.hold(entry.seq, sentAt);
    // A process that was frozen since it asked must not send what another has delivered, and gone past.
    if (this.#isStopped || !claims.isTrusted(claim, clock.now())) {
      attempt.withdraw();
      this.#settle(claim, 'release');
      return;
    }
    this.#bytesInFlight += entry.payload.bytes.length;
    const delivery = this.#deliver(attempt, entry, claim).then(() => {
      this.#bytesInFlight -= entry.payload.bytes.length;
      this.#running.delete(attempt);
      this.pump();
    });
    this.#running.set(attempt, delivery);
  }

  async #deliver(attempt: Attempt, entry: Claimed & Letter, claim: Claim): Promise<void> {
    const { admission, clock, courier, events, settings } = this.#depot;
    const { history } = entry;
    const failedAt = clock.now() - (history.sinceFailure ?? Infinity);
    const isRepeat = failedAt >= admission.breaker.state.since;
    const isProbe = attempt.lease !== undefined;

    attempt.isExcused = this.#isExcused(history, isProbe);
    attempt.number = history.attempts + 1;
    attempt.restartTimeout();
    const report = await courier.deliver(attempt, entry, claim, true);
    discardResponse(report.outcome.value);
    this.#adjustPace(report, attempt);

    if (report.fate === 'delivered') {
      this.#settle(claim, 'remove');
      // Counting on a next entry of the key lets its claim share a commit with this removal.
      if (entry.key !== undefined) this.#ready++;
      events.emit('replayed', { id: entry.id, key: entry.key });
      return;
    }
    // Only this process's deliveries are evidence: others' would convict the entries of one that is cut off.
    const failsAlone =
      !isProbe &&
      attempt.epoch === admission.breaker.state.epoch &&
      history.attempts > 0 &&
      courier.lastDeliveryAt > failedAt;
    const setback = setbackAfter(report, history, settings, { isProbe, isRepeat, failsAlone, random: Math.random() });
    if (this.#settle(claim, setback)) announceIfDead(this.#depot, entry, setback);
  }

  /** An entry's first failures tell of the service. Its further ones may tell only of the entry, and move nothing. */
  #isExcused({ attempts, streak }: History, isProbe: boolean): boolean {
    if (!isProbe) return streak > 0;
    // The replay is first in line at each cooldown's end, so a run of bad entries would never let a live call probe.
    return attempts >= 2 || this.#depot.admission.totals.refused > this.#refusedAtClosing;
  }

  #settle(claim: Claim, result: Settlement['result']): boolean {
    const isHeld = this.#depot.claims.release(claim);
    if (isHeld) this.#depot.ledger.settle({ seq: claim.seq, result });
    return isHeld;
  }

  /** What an answer asks of the whole replay, beyond what the pacer hears. */
  #adjustPace({ fate, status, retryAfter }: Report, attempt: Attempt): void {
    const { admission, clock } = this.#depot;
    const now = clock.now();
    const isOwnFault = attempt.isExcused && attempt.judgement?.verdict === 'failure';
    let pause = fate === 'retry' && !isOwnFault ? retryAfter : 0;

    if (fate === 'retry' && status === 401) {
      pause = backoffDelay(UNAUTHORIZED_PAUSE, this.#unauthorized++, 0);
      // Entries with the same credentials tend to lie together, and good ones at the other end.
      this.#takesNewest = !this.#takesNewest;
    } else {
      this.#unauthorized = 0;
    }
    this.#pausedUntil = Math.max(this.#pausedUntil, now + pause);

    if (!attempt.lease) return;
    if (fate === 'retry' && admission.breaker.visible === 'half-open') {
      const { cooldown } = admission.wiring.settings;
      this.#restingUntil = now + Math.max(backoffDelay(cooldown, this.#failedProbes, Math.random()), retryAfter);
    }
    this.#failedProbes = fate === 'retry' ? this.#failedProbes + 1 : 0;
  }
}
