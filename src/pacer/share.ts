// One process's share of a fleet's ramp. Pacers cannot divide a service between them: none goes under one call, and each
// takes the others' queue for the service's own latency. So a fleet has one controller.
//
// The _leader_ runs the ordinary search on the _window_, which is the calls at once of the whole fleet. It publishes a
// `Plan` with the part of the window that the others may use. They are _followers_, and measure nothing. Say that the
// window is 40, and the seven followers usually have 14 calls in flight. They may have 30 between them, and the leader
// takes the 26 that they are expected to leave. If a queue then doubles the latency, it expects them to have 28, and takes 12.
//
// `fleet/lead.ts` decides who leads, and `allowance.ts` keeps a follower to its part.
// The rows that comments name are those of `bench/recovery/fleet.ts`.
import { Allowance } from './allowance.js';
import { type Ceiling, ceilingAt } from './ceiling.js';
import type { Concurrency, Share } from './concurrency.js';
import { LATELY } from './limits.js';
import type { Usual } from './memory.js';
import { RecentLatency } from './recent-latency.js';
import { FIRST_LIMIT, LONGEST_WARM_UP } from './search.js';

/** Spreads the first calls when no call has been timed, as after a hold. */
const ASSUMED_LATENCY = 100;
/** The leader keeps this part of the window for its waiting work, and at least `FIRST_LIMIT` calls. */
const LEADERS_PART = 0.25;
/** A fleet is _crowded_ if it has more processes than this for each worker. One call from each could flood the service. */
const CROWDED = 4;
/**
 * Live calls go before waiting work. So once the part is over `from` times the followers' usual calls, their live calls may pass
 * it, by up to `most` times. More than that crashes tiny services. Row: "fleet of 8", for the live calls served.
 */
const OVERBOOKING = { from: 0.5, most: 1.5 };
/** The followers need this many latencies to fill a new window, and the leader measures nothing until then. Row: "fleet of 8". */
const SETTLING = 0.5;
/** The leader makes only some of the fleet's calls, so its rounds are smaller. They have at least this many calls. */
const SMALLEST_ROUND = 5;
/** A plan that nobody measures doubles in this time and one latency, so that the ramp ends. Row: "the store is lost". */
const DOUBLING_TIME = 5_000;
const MOST_DOUBLINGS = 20;
/** A process's calls at once pass their mean by up to so many standard deviations by chance. Beyond that it is a busy one. */
const CHANCE = 3;

/** What the leader tells the followers. */
export interface Plan {
  readonly window: number;
  /** The calls that the followers may have in flight between them, on average. */
  readonly part: number;
  /** How long a call of the usual cost takes if it meets no queue. */
  readonly latency: number;
  /** Whether the leader has waiting work, and so fills the window. */
  readonly hasWork: boolean;
  /** When a leader last ended a round. */
  readonly measuredAt: number;
}

/** What a process knows of its fleet. */
export interface Fleet {
  /** The most calls that the healthy service had at once from all processes, and their mean. */
  readonly peak: number;
  readonly load: number;
  /** The ceiling that a fall in the last ramp has left. */
  readonly ceiling: Ceiling | undefined;
  size(): number;
  /** This process's place in the fleet, from 0 to 1. The processes' ranks are spread evenly. */
  rank(): number;
  isStoreDown(): boolean;
  /** This process has made a call, and may have a new plan to offer. */
  offered(now: number): void;
}

export class FleetShare implements Share {
  readonly since: number;
  hasQuota = false;
  readonly #fleet: Fleet;
  readonly #usual: Usual;
  /** A process is `alone` if it has waiting work and has lost both its leader and its store. */
  #role: 'leader' | 'follower' | 'alone';
  /** It is set from `attach` to `end`. */
  #concurrency: Concurrency | undefined;
  /** The latest plan that this process has read, and the end of its leader's lease. */
  #plan: Plan;
  #leaseEnd: number;
  /** The search's current round, and when it ended the one before. */
  #round: object | undefined;
  #measuredAt: number;
  /** When a call last asked for a place, when one was last held back, and when that was waiting work. */
  #askedAt: number;
  #heldAt = -Infinity;
  #workHeldAt = -Infinity;
  #allowance: Allowance;
  readonly #recentLatency = new RecentLatency();

  constructor(fleet: Fleet, usual: Usual, leads: boolean, now: number) {
    this.#fleet = fleet;
    this.#usual = usual;
    this.#role = leads ? 'leader' : 'follower';
    this.#plan = { window: FIRST_LIMIT, part: 0, latency: ASSUMED_LATENCY, hasWork: false, measuredAt: now };
    this.#allowance = new Allowance(-fleet.rank(), now);
    this.since = this.#leaseEnd = this.#measuredAt = this.#askedAt = now;
  }

  get fleetPeak(): number {
    return this.#fleet.peak;
  }

  /** The window of this process's own search, while it is in the ramp. A follower has no search, and so 0. */
  get ownWindow(): number | undefined {
    return this.#concurrency && (this.#role === 'follower' ? 0 : this.#concurrency.search.limit);
  }

  attach(concurrency: Concurrency): void {
    this.#concurrency = concurrency;
    this.#round = concurrency.search.round;
    this.#plan = this.#ownPlan(this.since);
  }

  end(now: number): void {
    // The search so far has counted the calls of the whole fleet.
    if (this.#role !== 'alone') this.#restart(FIRST_LIMIT, this.#usual.peak, now);
    this.#concurrency = undefined;
  }

  /** What this process would publish as the leader. It offers nothing while it makes no calls. */
  offer(now: number): Plan | undefined {
    if (!this.#concurrency || (this.#concurrency.inFlight === 0 && now - this.#askedAt >= LATELY)) return undefined;
    if (this.#role !== 'follower') return this.#ownPlan(now);
    const hasWork = this.#hasWork(now);
    if (hasWork === this.#plan.hasWork) return this.#plan;
    // The last leader may only be cut off, and still fill the rest of the window. Row: "the leader is cut off".
    if (!hasWork) return { ...this.#plan, window: Math.max(Math.floor(this.#plan.part), FIRST_LIMIT), hasWork };
    // A window that no waiting work has filled may be far more than the service can take.
    const window = Math.min(this.#plan.window, Math.max(this.fleetPeak, FIRST_LIMIT));
    return { ...this.#plan, window, part: this.#followersPart(window, window / 2), hasWork };
  }

  /** Takes in the fleet's plan. With `isOwn`, this process holds the lease. */
  adopt(plan: Plan, isOwn: boolean, leaseEnd: number, now: number): void {
    if (!this.#concurrency) return;
    // Live calls gather while there is no part. The followers start again in the order of their ranks, and not all at once.
    if (this.#plan.part === 0) this.#allowance = new Allowance(-this.#fleet.rank(), now);
    this.#settleAllowance(now);
    this.#plan = plan;
    this.#leaseEnd = leaseEnd;
    if (isOwn && this.#role === 'follower') this.#restart(plan.window, this.fleetPeak, now);
    if (isOwn) this.#role = 'leader';
    else if (now < leaseEnd) this.#role = 'follower';
  }

  isHeldBack(now: number): boolean {
    return now - this.#heldAt < LATELY;
  }

  asked(isHeld: boolean, isLive: boolean, now: number): void {
    this.#askedAt = now;
    if (isHeld) this.#heldAt = now;
    if (isHeld && !isLive) {
      this.#workHeldAt = now;
      // A growing part ends the ramp for live calls, which are only so many. Waiting work would fill any part.
      const isLeaderless = this.#role === 'follower' && now >= this.#leaseEnd && this.#fleet.isStoreDown();
      if (isLeaderless && this.#ownPart(false, now) >= 1) {
        this.#restart(this.#ownPart(false, now), 0, now);
        this.#role = 'alone';
      }
    }
    this.moved(now);
  }

  moved(now: number): void {
    const { round } = this.#attached.search;
    this.#settleAllowance(now);
    this.#recentLatency.moved(this.#attached.inFlight, now);
    if (round !== this.#round) this.#measuredAt = now;
    this.#round = round;
    this.#fleet.offered(now);
  }

  isNeeded(now: number): boolean {
    if (this.#role === 'leader') return this.#hasWork(now);
    return this.#plan.hasWork && now < Math.min(this.#leaseEnd, this.since + LONGEST_WARM_UP);
  }

  ceiling(mostInFlight: number, now: number): number {
    return Math.min(ceilingAt(this.#fleet.ceiling, now), mostInFlight * this.#fleet.size());
  }

  places(window: number, isLive: boolean, now: number): number {
    if (this.#role === 'follower') {
      const part = this.#ownPart(isLive, now);
      return isLive ? this.#allowance.places(part, this.#plan.latency, now) : Math.ceil(part);
    }
    const left = window - this.#elsewhere(window);
    // With no waiting work the followers divide the whole window, and the leader's live calls have a part like theirs.
    if (this.#role === 'alone' || !isLive || this.#hasWork(now)) return left;
    return Math.max(Math.ceil(this.#ownPart(true, now)), Math.min(window, FIRST_LIMIT));
  }

  restsUntil(isLive: boolean, now: number): number {
    if (this.#role !== 'follower') return now;
    return this.#allowance.restsUntil(this.#ownPart(isLive, now), this.#plan.latency, now);
  }

  level(own: number, now: number): number {
    if (this.#role !== 'leader') return own;
    const window = this.#attached.places;
    if (this.#hasWork(now)) return own + this.#elsewhere(window);
    // With live calls alone, the followers are taken to be as busy as the leader.
    return Math.max(Math.min(own / this.#weight(), window * this.#growth(now)), own);
  }

  roundSize(planned: number, age: number, now: number): number {
    if (this.#role !== 'leader') return this.#role === 'alone' ? planned : 0;
    const { places, search } = this.#attached;
    const elsewhere = this.#elsewhere(places);
    const isNewWindow = search.dip !== undefined || (search.isClimbing && elsewhere > 0);
    if (isNewWindow && age < SETTLING * this.#latency()) return 0;
    return Math.max(this.#hasWork(now) ? Math.round(planned * (1 - elsewhere / places)) : 0, SMALLEST_ROUND);
  }

  get #attached(): Concurrency {
    return this.#concurrency as Concurrency;
  }

  /** Starts this process's search afresh, with the baseline that the leader has found. */
  #restart(window: number, peak: number, now: number): void {
    this.#attached.restart(window, peak, this.#latency() / (this.#usual.latency ?? 1), now);
    this.#round = this.#attached.search.round;
    this.#measuredAt = this.#plan.measuredAt;
  }

  #ownPlan(now: number): Plan {
    const { limit, places, unqueued, search } = this.#attached;
    const hasWork = this.#hasWork(now);
    // Live calls alone may have the whole window, unless the service is still cold or has just fallen.
    const isTrusted = !hasWork && search.baseline.isWarm && !this.#fleet.ceiling;
    const part = isTrusted ? places : Math.max(this.#followersPart(places, unqueued), this.#leastPart(now));
    return { window: limit, part, latency: this.#ownLatency(), hasWork, measuredAt: this.#measuredAt };
  }

  /**
   * The leader counts its calls, so a queue slows it down at once. A follower with a fraction of a call learns of a queue
   * only after it has added to it. So followers get no more than the `unqueued` calls that are known to meet no queue, and
   * the leader tries the rest of the window by itself. In a crowded fleet they get one standard deviation less, since
   * their calls come together by chance. Row: "tiny services".
   */
  #followersPart(window: number, unqueued: number): number {
    const safe = Math.min((unqueued - Math.sqrt(unqueued)) * this.#room(unqueued), unqueued);
    const part = Math.min(safe, window - Math.max(FIRST_LIMIT, LEADERS_PART * window));
    // The search goes no lower than three calls, so such a window may be all that a single worker bears.
    return part > 1 ? part : 0;
  }

  /**
   * A window that stays small must not shut live calls out until the backlog is gone. A service that turns calls away
   * protects itself, so the followers keep their usual calls. Row: "sharing one quota". Any other gets time to warm up first.
   */
  #leastPart(now: number): number {
    const { isCapped, limit } = this.#attached;
    const usualCalls = this.#demand(this.#latency()) + 1;
    if (this.hasQuota) return usualCalls;
    if (isCapped) return Math.min(usualCalls, limit);
    return now - this.since < LONGEST_WARM_UP ? 0 : 1;
  }

  /** It is 1 for a fleet that is crowded on so many workers, and grows with the workers from there. */
  #room(workers: number): number {
    return Math.max((CROWDED * workers) / this.#fleet.size(), 1);
  }

  /**
   * The calls that the leader expects the followers to have in flight. A queue keeps theirs in flight for longer too, so the
   * leader gives way as soon as it meets one. Row: "fleet of 30", for the live calls served. To expect too many would make
   * the service look larger than it is. A crowded fleet is slow to use its part, so there it expects half. Row: "tiny services".
   */
  #elsewhere(window: number): number {
    if (this.#role === 'alone') return 0;
    const demand = this.#demand(Math.max(this.#recentLatency.mean, this.#latency()));
    const { unqueued } = this.#attached;
    const expected = Math.min(this.#followersPart(window, unqueued), demand);
    return Math.round(expected * Math.min(this.#room(unqueued) / 2, 1));
  }

  /** The calls that the followers would have in flight at this latency, if nothing held them back. */
  #demand(latency: number): number {
    return this.#fleet.load * (1 - 1 / this.#fleet.size()) * (latency / (this.#usual.latency ?? latency));
  }

  /** The calls that this follower may have in flight, on average. */
  #ownPart(isLive: boolean, now: number): number {
    const growth = this.#growth(now);
    const part = Math.max(this.#plan.part * growth, growth - 1);
    if (!this.#plan.hasWork) return part * this.#weight();
    // A leader with waiting work has places of its own, so the others divide the part without it.
    const size = this.#fleet.size();
    const own = (part * this.#weight() * size) / Math.max(size - 1, 1);
    const cover = part / Math.max(this.#demand(this.#latency()), 1);
    const overbooking = Math.min(cover / OVERBOOKING.from, OVERBOOKING.most, this.#room(part));
    return isLive ? own * Math.max(overbooking, 1) : own;
  }

  /** This process's fraction of the fleet's calls. It is an even one, unless its own peak was higher than chance explains. */
  #weight(): number {
    const { peak } = this.#fleet;
    const even = 1 / this.#fleet.size();
    const beyondChance = this.#usual.peak - CHANCE * Math.sqrt(Math.max(even * peak, 1));
    return Math.max(even, beyondChance / Math.max(peak, this.#usual.peak, 1));
  }

  /** How many times the plan has grown, since its leader was lost or has had too few calls to end a round. */
  #growth(now: number): number {
    const { hasWork, measuredAt, latency } = this.#plan;
    const staleAt = hasWork ? this.#leaseEnd : measuredAt + 2 * latency;
    return 2 ** Math.min(Math.max(now - staleAt, 0) / (DOUBLING_TIME + latency), MOST_DOUBLINGS);
  }

  #settleAllowance(now: number): void {
    const { inFlight } = this.#attached;
    // Only a follower runs into debt.
    const owed = this.#role === 'follower' ? inFlight : 0;
    this.#allowance.settle(this.#ownPart(!this.#hasWork(now), now), this.#plan.latency, owed, now);
  }

  #latency(): number {
    return this.#role === 'follower' ? this.#plan.latency : this.#ownLatency();
  }

  #ownLatency(): number {
    const { baseline } = this.#attached.search;
    return baseline.isKnown ? baseline.slowdown * (this.#usual.latency ?? 1) : ASSUMED_LATENCY;
  }

  /** Waiting work asks again only when a call ends, which may take a latency. */
  #hasWork(now: number): boolean {
    return now - this.#workHeldAt < LATELY + this.#plan.latency;
  }
}
