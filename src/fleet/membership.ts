import type { Hold, State } from '../breaker/state.js';
import type { FailureSummary } from '../breaker/verdict.js';
import type { RampShare } from '../pacer/pacer.js';
import { randomOf } from '../support/clock.js';
import { within } from '../support/within.js';
import { Candidacy } from './candidacy.js';
import type { Document } from './document.js';
import { Follower } from './follower.js';
import type { Hub } from './hub.js';
import type { FleetLink, FleetStatus, Replica } from './link.js';
import { FULL_RATE_SIZE, fleetSize, lastVouchedAt, tallyGap, VOUCHES_FOR } from './members.js';
import { EMPTY_PARCEL, Outbox, type Parcel } from './outbox.js';
import { rampShare } from './ramp-share.js';
import { reconcile } from './reconcile.js';
import { type Proposal, Session } from './session.js';
import { shift } from './shift.js';
import { probeTime, turnEnd, type Wish, yieldTime } from './turns.js';

/** How soon a process that has vouched says whether it still does, once another has tripped. */
const TESTIFY_EVERY = 25;

const READY_WITHIN = 1_000;
const FLUSH_WITHIN = 5_000;

/** Keeps one process's breaker in step with its fleet: what to tell the others and when, and what to take from them. */
export class Membership implements FleetLink {
  readonly #replica: Replica;
  readonly #session: Session;
  readonly #outbox = new Outbox();
  readonly #follower: Follower;
  #candidacy: Candidacy;
  #size = 1;
  /** Drawn anew for each tally, or a large fleet would fall into step, and write in bursts with silence between. */
  #stagger = 1;
  /** Until when this process may start probes, on its own clock. */
  #turnEnd = -Infinity;
  /** Of this process's own probes, until the fleet has heard how they ended. */
  #probeLatency: number | undefined;

  constructor(replica: Replica, hub: Hub) {
    this.#replica = replica;
    this.#follower = new Follower(replica);
    this.#candidacy = new Candidacy(replica);
    this.#session = new Session(replica.name, replica.clock, hub, {
      propose: (inFull, now) => this.#propose(inFull, now),
      catchUp: () => this.#follow(EMPTY_PARCEL),
      storeChanged: () => replica.storeChanged(this.status),
      failed: () => {
        this.#outbox.dropOldCalls(replica.clock.now());
        if (this.#session.isAlone) replica.wake();
      },
      report: (error) => replica.report(error),
    });
  }

  get status(): FleetStatus {
    const { store, problem } = this.#session;
    const isApart = this.#isFleetClosed && this.#replica.state().kind !== 'closed' && !this.#outbox.move?.isTrip;
    return { store, problem, isApart, size: this.#size };
  }

  count(failed: boolean, slow: boolean, now: number): void {
    const isDueSooner = this.#outbox.count(failed, slow, this.#follower.state?.epoch, now);
    if (isDueSooner) this.#session.syncAt(this.#tallyTime(), now);
  }

  askToProbe(now: number): boolean {
    if (this.#candidacy.called(now)) this.#session.syncSoon();
    // There are no turns for a process that is apart, has lost the store, or has yet to hear from it.
    return now < this.#turnEnd || this.#isFleetClosed || this.#session.isAlone || !this.#follower.state;
  }

  probed(latency: number): void {
    this.#probeLatency = (latency + (this.#probeLatency ?? latency)) / 2;
  }

  shareRamp(now: number): RampShare | undefined {
    // A process that had opened for itself only comes back to a service that is already bearing the others.
    const wasApart = this.#isFleetClosed && this.#outbox.move && !this.#session.isAlone;
    if (this.#size === 1 || wasApart) return undefined;
    const probeLatency = this.#probeLatency ?? this.#session.mirror.document.probeLatency;
    return rampShare(this.#size, probeLatency, randomOf(this.#replica.clock), now);
  }

  moved(previous: State, next: State, failure: FailureSummary | undefined): void {
    this.#outbox.moved(previous, next, this.#follower.state?.epoch, failure);
    if (next.kind === 'open') this.#probeLatency = undefined;
    if (next.kind === 'closed') this.#candidacy = new Candidacy(this.#replica);
    if (next.kind === 'half-open' && next.passed > 0) this.#candidacy.hasPassed = true;
    if (this.#outbox.move?.isSetback) {
      this.#candidacy.hasFailed = true;
      this.#turnEnd = -Infinity;
    }
    this.#session.syncSoon();
  }

  held(hold: Hold | undefined): void {
    this.#outbox.held(hold, this.#follower.holdAt, this.#replica.clock.now());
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

  get #isFleetClosed(): boolean {
    return this.#follower.state?.kind === 'closed';
  }

  async #readAndQueue(): Promise<boolean> {
    if (!(await this.#session.roundTrip())) return false;
    const { document, offset } = this.#session.mirror;
    const now = this.#replica.clock.now();
    if (document.state.kind === 'closed' || now + offset < probeTime(document.state)) return true;
    // A short-lived process may have only one call to make, and needs the turn before it.
    this.#candidacy.expect(now);
    return this.#session.roundTrip();
  }

  async #sendAll(): Promise<boolean> {
    this.#candidacy.withdraw();
    if (!(await this.#session.roundTrip())) return false;
    // The first may have been taken up by a tally that had been sealed earlier.
    return this.#outbox.hasCalls ? this.#session.roundTrip() : true;
  }

  /** When the next tally is due. */
  #tallyTime(): number {
    const { accusation, members } = this.#session.mirror.document;
    const { id, sentAt, hasTrouble } = this.#outbox;
    const isAwaited = accusation && members.some((member) => member.id === id && member.vouchedAt !== undefined);
    if (isAwaited) return sentAt + TESTIFY_EVERY;
    return Math.round(sentAt + (hasTrouble ? this.#tallyGap / 2 : this.#tallyGap));
  }

  get #tallyGap(): number {
    return tallyGap(this.#size) * (this.#size > FULL_RATE_SIZE ? this.#stagger : 1);
  }

  #wish(now: number): Wish {
    const { document, offset } = this.#session.mirror;
    return this.#candidacy.wish(document.state.openings, offset, now);
  }

  #propose(inFull: boolean, now: number): Proposal {
    const outbox = this.#outbox;
    const { document: known, offset } = this.#session.mirror;
    const withCalls = inFull || outbox.move !== undefined || now >= this.#tallyTime();
    const parcel = outbox.pack(withCalls, this.#replica.lastFailure());
    const news = {
      ...outbox.asNews(parcel, offset, now),
      ...this.#replica.rules(),
      wish: this.#wish(now),
      random: randomOf(this.#replica.clock),
    };
    let document = reconcile(known, news, shift(now, offset));
    if (document.state.kind === 'closed' && known.state.kind !== 'closed') {
      document = { ...document, probeLatency: this.#probeLatency };
    }
    // A turn that is being given up must not be used while the write is on its way.
    if (document.queue[0]?.id !== outbox.id) this.#turnEnd = -Infinity;
    return { document, accepted: () => this.#follow(parcel) };
  }

  /** The mirror now holds `parcel`. */
  #follow(parcel: Parcel): void {
    const outbox = this.#outbox;
    const { document, offset } = this.#session.mirror;
    const now = this.#replica.clock.now();
    const hadTurn = now < this.#turnEnd;
    this.#size = fleetSize(document, now + offset);
    outbox.delivered(parcel, document.holdAt, now);
    if (parcel.tally) this.#stagger = 0.25 + 1.5 * randomOf(this.#replica.clock);
    this.#noteChanges(document, now);

    // What the breaker has done since the parcel was packed is newer than the document, and goes out next.
    if (!outbox.holdChange) this.#follower.followHold(document, offset);
    if (!outbox.move) this.#follower.followState(document, parcel.move, offset);
    // Only now that the breaker knows which probes the last holder made.
    this.#turnEnd = outbox.move?.isSetback ? -Infinity : turnEnd(document.queue, outbox.id) - offset;
    if (!hadTurn && now < this.#turnEnd) this.#replica.wake();
    this.#session.syncAt(Math.max(this.#nextDuty(now), now + 1), now);
  }

  /** Compares `document` with the state that was last followed. */
  #noteChanges({ state, queue }: Document, now: number): void {
    const followed = this.#follower.state;
    if (!followed) this.#outbox.firstEpochIs(state.epoch);
    if (state.kind === 'closed' && !this.#isFleetClosed) {
      this.#candidacy = new Candidacy(this.#replica);
      if (followed) this.#outageEnded(now);
    }
    if (state.epoch !== followed?.epoch) this.#candidacy.reopened();
    this.#candidacy.placed(queue.some(({ id }) => id === this.#outbox.id));
  }

  #outageEnded(now: number): void {
    this.#probeLatency = undefined;
    // Every tally is overdue, and a large fleet would send them all at once.
    if (this.#size > FULL_RATE_SIZE) this.#outbox.sentAt = now - randomOf(this.#replica.clock) * this.#tallyGap;
  }

  /** When something may fall due that should not wait for the poll. */
  #nextDuty(now: number): number {
    const { document, offset } = this.#session.mirror;
    const { accusation, queue, state } = document;
    const { id, hasCalls } = this.#outbox;
    const hearing = accusation?.by === id ? lastVouchedAt(document) + VOUCHES_FOR : Infinity;
    const yielding = yieldTime(queue, id, this.#wish(now), state);
    const succession = queue[1]?.id === id ? (queue[0]?.until ?? Infinity) : Infinity;
    return Math.min(hasCalls ? this.#tallyTime() : Infinity, Math.min(hearing, yielding, succession) - offset);
  }
}
