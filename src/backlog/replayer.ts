import { type AttemptPermit, type AttemptResult, observe, type Result } from '../circuit/contract.js';
import { answerOf } from '../http/answer.js';
import { isAboutService } from '../http/delivery.js';
import { discardResponse } from '../http/discard.js';
import { randomOf } from '../support/clock.js';
import type { Claim } from './claims.js';
import { beyondHelp } from './denials.js';
import { announceIfDead, type Depot, removeLate } from './depot.js';
import { BacklogError } from './errors.js';
import type { Report } from './report.js';
import { setbackAfter } from './setback.js';
import type { Batch, Claimed, Letter, Overview, Settlement } from './store.js';

/** How many of the oldest entries are looked at, and how often, to learn which denied ones no older entry could help. */
const SURVEY = { entries: 1_000, every: 1_000 };

/** On meeting another program's entries, the replay leaves them the lease for longer than a poll, but not always. */
const STEP_ASIDE = { for: 2_000, every: 3_000, entryDelay: 1_000 };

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
  #places: AttemptPermit[] = [];
  /** Deliveries, until they are settled. */
  readonly #running = new Map<AttemptPermit, Promise<void>>();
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
  #steppedAsideAt = -Infinity;
  /** The denied entries that no older entry could help, as of the latest survey. */
  #beyondHelp: ReadonlySet<string> = new Set();
  #surveyedAt = -Infinity;
  /** When the service last served any call of the circuit. It is followed only while entries are being denied. */
  #servedAt = -Infinity;
  #stopObserving: (() => void) | undefined;
  readonly #askForPermit: () => AttemptPermit | Promise<AttemptPermit>;

  constructor(depot: Depot, wakeAt: (at: number) => void) {
    this.#depot = depot;
    this.#wakeAt = wakeAt;
    this.#askForPermit = depot.circuit.inBackground(depot.closing);
    depot.closing.addEventListener('abort', () => this.#stopObserving?.());
  }

  /** Asks the circuit for a place for each entry that is ready. */
  pump(): void {
    while (!this.#isInLine && this.#hasWork() && !this.#depot.circuit.standing.isDisposed) {
      const decision = this.#askForPermit();
      if (!(decision instanceof Promise)) {
        if (!this.#take(decision)) return;
        continue;
      }
      this.#isInLine = true;
      decision.then(
        async (later) => {
          // The delivery that freed this place may yet ask for a pause, or free the next entry of its key.
          for (const [attempt, delivery] of this.#running) if (attempt.isOver) await delivery;
          this.#isInLine = false;
          if (this.#take(later)) this.pump();
        },
        // The circuit or the backlog was disposed, which ends the replay.
        () => {},
      );
    }
  }

  nextTurn(): ReplayTurn {
    const places = this.#places;
    this.#places = [];
    const isProbing = places.some(({ isProbe }) => isProbe);
    const order = isProbing ? 'least-tried' : this.#depot.courier.brakes.takesNewest ? 'newest' : 'oldest';
    const bytes = MOST_BYTES_IN_FLIGHT - this.#bytesInFlight;
    return {
      request: places.length > 0 || this.#keepsLease() ? { claim: places.length, bytes, order } : undefined,
      committed: (claimed, overview, sentAt) => {
        this.#lease = overview.lease;
        this.#ready = overview.ready - this.#places.length;
        this.#isAnyBackingOff = overview.nextDueIn !== undefined;
        if (overview.ready === 0 || overview.lease !== 'free') this.#tendedAt = sentAt;
        for (const [index, entry] of claimed.entries()) this.#start(places[index] as AttemptPermit, entry, sentAt);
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
    return this.#depot.circuit.standing.state === 'closed';
  }

  /** Between bursts of work the lease is free, so an entry that fails here gets its next chance from any process. */
  #keepsLease(): boolean {
    const { circuit, clock, closing } = this.#depot;
    if (this.#lease !== 'ours' || closing.aborted || !this.#isClosed()) return false;
    if (clock.now() < this.#steppedAsideAt + STEP_ASIDE.for) return false;
    return this.#running.size > 0 || (this.#ready > 0 && !this.#isStopped && !circuit.standing.isDisposed);
  }

  #hasWork(): boolean {
    const { circuit, clock } = this.#depot;
    if (this.#lease === 'theirs' || this.#isStopped || this.#bytesInFlight >= MOST_BYTES_IN_FLIGHT) return false;
    const isClosed = this.#isClosed();
    const isApart = !isClosed && circuit.standing.isCutOff;
    if (isApart && clock.now() - this.#tendedAt < NEGLECTED_AFTER) return false;
    // A probe is wanted as soon as the cooldown ends, whatever the entries' own backoff.
    if (this.#ready <= 0 && (isClosed || !this.#isAnyBackingOff || this.#places.length > 0)) return false;

    const { brakes } = this.#depot.courier;
    const resumeAt = Math.max(this.#pausedUntil, brakes.pausedUntil, this.#steppedAsideAt + STEP_ASIDE.for);
    if (resumeAt > clock.now()) {
      this.#wakeAt(resumeAt);
      return false;
    }
    return !brakes.isOneAtATime || this.#running.size + this.#places.length === 0;
  }

  #take(decision: AttemptPermit): boolean {
    if (!this.#hasWork()) {
      decision.withdraw();
      return false;
    }
    this.#places.push(decision);
    this.#ready--;
    this.#depot.ledger.commitSoon();
    return true;
  }

  #start(attempt: AttemptPermit, entry: Claimed & Letter, sentAt: number): void {
    const { claims, clock } = this.#depot;
    const claim = claims.hold(entry.seq, sentAt);
    // A process that was frozen since it asked must not send what another has delivered, and gone past.
    if (this.#isStopped || !claims.isTrusted(claim, clock.now())) {
      attempt.withdraw();
      this.#settle(claim, 'release');
      return;
    }
    if (!this.#depot.dialect.canRead(entry.payload)) {
      attempt.withdraw();
      this.#leaveToOthers(entry, claim);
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

  /** The entry keeps its key and its history, and goes behind those that are due. */
  #leaveToOthers({ history: { streak, strikes } }: Claimed, claim: Claim): void {
    const { clock, events, settings } = this.#depot;
    const error = 'UNKNOWN_FORMAT: it was left for the kind of program that stored it';
    this.#settle(claim, { next: STEP_ASIDE.entryDelay, failure: { error, streak, strikes } });
    if (this.#steppedAsideAt === -Infinity) {
      const problem =
        'holds entries that it cannot read, and leaves them pending. If a gateway and a program share this name, give each its own';
      events.emit('error', new BacklogError(settings.name, 'INVALID_PAYLOAD', problem));
    }
    if (clock.now() >= this.#steppedAsideAt + STEP_ASIDE.every) this.#steppedAsideAt = clock.now();
  }

  async #deliver(attempt: AttemptPermit, entry: Claimed & Letter, claim: Claim): Promise<void> {
    const { circuit, clock, courier, events, settings } = this.#depot;
    const { history } = entry;
    const failedAt = clock.now() - (history.sinceFailure ?? Infinity);
    const isRepeat = failedAt >= circuit.standing.since;
    const { isProbe } = attempt;
    // Read before the attempt, since an older entry that arrives during it may be too late to help.
    const isBeyondHelp = this.#beyondHelp.has(entry.id);
    const { report, result } = await courier.deliver(attempt, entry, claim, history);
    discardResponse(report.outcome.error ?? report.outcome.value);
    this.#adjustPace(report, result);

    if (report.fate === 'delivered') {
      const isLate = !this.#depot.claims.isTrusted(claim, clock.now());
      this.#settle(claim, 'remove');
      if (isLate) await removeLate(this.#depot, entry);
      // Counting on a next entry of the key lets its claim share a commit with this removal.
      if (entry.key !== undefined) this.#ready++;
      events.emit('replayed', { id: entry.id, key: entry.key });
      return;
    }
    const isDenied = report.meaning === 'denied';
    const status = report.status as number;
    // Only this process's calls are evidence: others' would convict the entries of one that is cut off.
    const haveOthersPassed = isDenied
      ? history.deniedWith !== undefined && this.#servedAt > failedAt
      : history.attempts > 0 && courier.lastDeliveryAt > failedAt;
    const failsAlone = !isProbe && result.epoch === circuit.standing.epoch && haveOthersPassed;
    const isDeniedForGood = isDenied && courier.denials.denied(status, history, entry.key, clock.now()) && isBeyondHelp;
    const circumstances = { isProbe, isRepeat, failsAlone, isDeniedForGood, random: randomOf(clock) };
    const setback = setbackAfter(report, history, settings, circumstances);
    if (isDenied && setback.next === 'dead') courier.denials.gaveUp(status, entry.key);
    if (isDenied) this.#gatherEvidence();
    if (this.#settle(claim, setback)) announceIfDead(this.#depot, entry, setback);
  }

  /** Finds out what the next denial will be weighed against. */
  #gatherEvidence(): void {
    const { settings, clock, storage } = this.#depot;
    this.#stopObserving ??= observe(settings.circuit, () => (result) => this.#noteIfServed(result));
    if (clock.now() - this.#surveyedAt < SURVEY.every) return;
    this.#surveyedAt = clock.now();
    storage.list({ state: 'pending', limit: SURVEY.entries, after: undefined }).then(
      ({ entries }) => {
        this.#beyondHelp = beyondHelp(entries);
      },
      // The next commit reports the store's failure.
      () => {},
    );
  }

  #noteIfServed({ outcome, judgement }: Result): void {
    const answer = answerOf(outcome);
    if (judgement?.verdict !== 'success' || (answer && (answer.status >= 300 || answer.isRedirected))) return;
    this.#servedAt = this.#depot.clock.now();
    this.#stopObserving?.();
    this.#stopObserving = undefined;
  }

  #settle(claim: Claim, result: Settlement['result']): boolean {
    const isHeld = this.#depot.claims.release(claim);
    if (isHeld) this.#depot.ledger.settle({ seq: claim.seq, result });
    return isHeld;
  }

  /** What an answer asks of the whole replay, beyond what the pacer hears. */
  #adjustPace({ fate, status, retryAfter }: Report, attempt: AttemptResult): void {
    const { clock } = this.#depot;
    const now = clock.now();
    const isOwnFault = attempt.isExcused && attempt.judgement?.verdict === 'failure';
    // The `Retry-After` of a 409, say, is about that one entry.
    const isForAll = status === undefined || isAboutService(status) || attempt.judgement?.verdict === 'throttled';
    if (fate === 'retry' && isForAll && !isOwnFault) this.#pausedUntil = Math.max(this.#pausedUntil, now + retryAfter);
  }
}
