// The pacer finds how much a service can take, from how its calls end. It has no timers, and sends nothing itself.
//
// WHOM IT HOLDS BACK (lanes.ts). _Waiting work_ is a replay or a call with `wait`, and is always paced. Any other call is
// _live_. A live call is paced in the _ramp_, which is the stretch after an outage (ramp.ts), and while waiting work uses
// up the service's limit. It goes first, and waits only briefly.
//
// WHAT IT REMEMBERS (memory.ts). While the service is healthy, the pacer times a few calls. It keeps their usual latency,
// and the _peak_, which is the most calls that the service has handled at once.
//
// WHAT IT LIMITS (limits.ts). A service shows in one of four ways that it has too much, and each has its own limit.
// A call starts only if all of them allow it.
//
//   the service          the limit                                                                    see
//   slows down           calls at once: a little above its workers, as its latency reveals them        search.ts
//   rejects or fails     a _cap_ on calls at once: those that it still holds, and then slowly more     overload.ts
//   rejects even a few   a _pause_, and then a _rate_: the calls it took between two rejections        throttle.ts
//   goes down again      a _ceiling_ on the next ramp: half of the calls that it went down under       ceiling.ts
//
// HOW THE SEARCH WORKS. It judges a limit by a _round_ of calls, and compares their latency with the _baseline_, which is
// the latency with no queue. The limit _climbs_ until a round shows a queue. Now and then a _dip_, which is a round with
// few calls, measures the baseline afresh. A call's _level_ is the calls in flight as it starts.
//
// IN A FLEET (share.ts). One process leads the ramp. Its search counts the calls of all, and the others keep to a part.
//
// AN EXAMPLE. A service has 48 workers. Its calls usually take 50 ms, and its peak is 40.
//
// 1. After an outage the probes take 55 ms, which is about as before. So the ramp starts at half the peak, 20 calls at
//    once. Had the probes taken 150 ms, it would have started at 2 or 3.
// 2. The 20 calls take 55 ms too, so the limit climbs to 40 and then to 70. There calls take 80 ms, which suggests
//    70 × 55 / 80 = 48 workers. The limit settles near 65, so that a short queue keeps them all busy.
// 3. Had the service rejected the calls past 48 instead, the cap would have fallen to 48 at once.
// 4. Had it gone on rejecting calls with fewer in flight, it would have a quota. The pacer would have paused, learnt
//    the calls a second, and spaced them out.
// 5. The backlog is empty, and for 5 s no call is held back. The ramp ends, and the pacer only remembers again.
//
// A comment that names a "row" means one of bench/recovery/scorecard.ts, which gets worse without that rule.
// One that names a "test" means one of test/pacer/traffic.test.ts, which fails without it.
// This file follows the calls and the circuit's state, and starts and ends the limits.
import { type Ceiling, ceilingAfter, ceilingAt } from './ceiling.js';
import { Concurrency, type Share } from './concurrency.js';
import { Lanes, LiveWait, probeTime, type RefusalReason } from './lanes.js';
import { type FleetRamp, LATELY, Limits, type PacerRules, type PacerStatus } from './limits.js';
import { Memory, type Usual } from './memory.js';
import type { Ending, Lane, PacedCall, Ticket, Work } from './paced-call.js';
import { LONGEST_SILENCE, Probes, Ramp } from './ramp.js';
import { type Reading, read } from './reading.js';
import type { Bounds } from './search.js';
import { SOON } from './throttle.js';

/** A quota's window is mostly a second. A service that has served nothing for longer is not merely turning calls away. */
const LONGEST_WINDOW = 1_200;

interface Fleet {
  joinRamp(probes: Reading | undefined, now: number): FleetRamp;
}

export class Pacer {
  /** The circuit replaces them when its settings change. */
  rules: PacerRules;
  liveWait = new LiveWait();
  readonly #memory = new Memory();
  #started = 0;
  readonly #lanes = new Lanes();
  #limits = new Limits();
  /** It is set from an opening to the next closing. */
  #probes: Probes | undefined;
  #ceiling: Ceiling | undefined;
  /** Calls up to this `order` started before the circuit last opened. */
  #lastBeforeOutage = 0;

  constructor(rules: PacerRules) {
    this.rules = rules;
  }

  /** Whether waiting work would starve, unless it had the next place. */
  get owesTurn(): boolean {
    return this.#lanes.owesTurn(this.#limits);
  }

  get isToldToWait(): boolean {
    return this.#limits.throttle?.isToldToWait === true;
  }

  get isRamping(): boolean {
    return this.#limits.ramp !== undefined;
  }

  get isRampingOrThrottled(): boolean {
    return (this.#limits.ramp ?? this.#limits.throttle) !== undefined;
  }

  /** How many probes may run together. The service has handled as many while it was healthy. */
  get probesAtOnce(): number {
    return Math.max(this.#memory.peak, 1);
  }

  get usual(): Usual {
    return this.#memory.usual;
  }

  /** For how long after a probe's start live calls may wait for its answer. */
  get probeTime(): number {
    return probeTime(this.#memory.latency);
  }

  pauseLeft(now: number): number {
    return this.#limits.throttle?.pauseLeft(now) ?? 0;
  }

  status(now: number): PacerStatus | undefined {
    this.#endUnneeded(now);
    return this.#limits.status(this.rules, now);
  }

  /** The circuit has opened. If that is an outage in the middle of a ramp, the load may have been the cause. */
  opened(isOutage: boolean, now: number): void {
    const { concurrency, ramp, share } = this.#limits;
    // A fleet keeps its ceiling in its store.
    if (isOutage && ramp && !share && concurrency?.isSuspect(ceilingAt(this.#ceiling, now))) {
      const inUse = concurrency.servedLevel(now - LATELY - this.rules.timeout);
      this.#ceiling = ceilingAfter(inUse, this.#ceiling, now);
      // A ramp resumes at half of the peak, which is then at most a quarter of these calls.
      this.#memory.lowerPeak(Math.floor(inUse / 2));
    }
    concurrency?.leaveFleet(now);
    this.#limits = new Limits();
    this.#lastBeforeOutage = this.#started;
    this.#probes = new Probes();
    this.liveWait = new LiveWait(this.#memory.latency);
  }

  /** Takes a fleet's memory, if it has too little of its own. With `probes`, the circuit closed just before it started. */
  inherit(usual: Usual, { probes, share }: FleetRamp, now: number): void {
    if (!this.#memory.inherit(usual, now) || !probes || this.#probes) return;
    // The limits are kept for a backlog that this process may be about to take over.
    this.#lanes.waitingAt = now;
    this.#startConcurrency(0, probes, now, share ?? this.#limits.share);
  }

  closed(withRamp: boolean, fleet: Fleet | undefined, now: number): void {
    const served = this.#probes?.served ?? [];
    const own = served.length > 0 ? read(served, this.#memory.usual, now) : undefined;
    const { probes = own, share } = (withRamp && fleet?.joinRamp(own, now)) || {};
    this.#probes = undefined;
    this.#limits.concurrency?.leaveFleet(now);
    this.#limits.ramp = withRamp ? new Ramp(this.#memory.peak, now) : undefined;
    this.#ceiling &&= { ...this.#ceiling, since: this.#ceiling.since ?? now };
    // The service has just served as many calls at once as there were probes together.
    if (withRamp) this.#startConcurrency(Math.min(served.length, this.probesAtOnce), probes, now, share);
  }

  /** Why a call may not start now, if it may not. */
  refusalReason(lane: Lane, now: number): RefusalReason | undefined {
    if (lane === 'live' && !this.#isActive()) return undefined;
    if (lane !== 'live') this.#lanes.waitingAt = now;
    // A probe needs no place. Waiting work still keeps to a pause, or it would probe in a tight loop.
    if (this.#probes) return lane !== 'live' && !this.#limits.isDue(false, now) ? 'none' : undefined;

    this.#endUnneeded(now);
    if (!this.#limits.concurrency && (lane !== 'live' || this.rules.isAuto)) this.#startWhileHealthy(now);
    this.#limits.concurrency?.breakStall(this.#bounds(now), now);
    const reason = this.#lanes.refusalReason(lane, this.#limits, this.rules, now);
    this.#limits.ramp?.asked(reason !== undefined, now);
    this.#limits.share?.asked(reason !== undefined, lane === 'live', now);
    return reason;
  }

  /** Waiting work would like a place, but live calls are in line for the next ones. */
  passOver(now: number): void {
    this.#lanes.waitingAt = now;
    this.#lanes.passOver();
    this.#limits.share?.asked(true, false, now);
    if (!this.#limits.concurrency && !this.#probes) this.#startWhileHealthy(now);
  }

  /** When time alone may next let a call start. */
  nextChance(now: number): number {
    return this.#limits.nextChance(now);
  }

  /** `inFlight` is the circuit's own count of its calls, this one included. */
  started(lane: Lane, work: Work, inFlight: number, now: number): Ticket {
    const order = ++this.#started;
    const isFollowed = this.#isActive() || this.#mayRemember(inFlight, now);
    return isFollowed ? this.#follow(order, lane === 'live', work, inFlight, now) : order;
  }

  /** Whether a service that is up turned the call away for going too fast, which is no sign of an outage. */
  isOverload(ticket: Ticket, ending: Ending, now: number): boolean {
    const order = typeof ticket === 'number' ? ticket : ticket.order;
    if (order <= this.#lastBeforeOutage || !this.#isTurnedAway(order, ending, now)) return false;
    return !this.#probes || this.#followsGoodProbe(order, now);
  }

  ended(ticket: Ticket, ending: Ending, now: number): void {
    const call = typeof ticket === 'number' ? undefined : ticket;
    const order = call ? call.order : (ticket as number);
    if (order <= this.#lastBeforeOutage) return;
    if (ending.isUnavailable) this.#limits.ramp?.said503();
    if (ending.verdict === 'success') {
      this.served(now);
      this.#limits.throttle?.served(order, call?.isLive ?? true, ending.latency, now);
      if (call) this.#remember(call, ending.latency, now);
    }
    const isTurnedAway = this.#isTurnedAway(order, ending, now);
    if (call) this.#end(call, ending, now);
    const isFailure = ending.verdict === 'failure';
    if (isTurnedAway || (isFailure && ending.retryAfter > SOON))
      this.#limits.rejected(order, call, ending, this.#memory.servedLately(now), this.rules, now);
    else if (isFailure) this.#limits.failed(call, now);
  }

  /** As `ended`, for a success of a call that the pacer does not follow. */
  served(now: number): void {
    this.#memory.countServed(now);
  }

  #isActive(): boolean {
    return this.rules.isAuto || (this.#limits.concurrency ?? this.#limits.throttle ?? this.#probes) !== undefined;
  }

  #mayRemember(level: number, now: number): boolean {
    return now >= this.#memory.nextSampleAt || this.#memory.mayBePeak(level);
  }

  #bounds(now: number): Bounds {
    const { mostInFlight, timeout } = this.rules;
    const { ramp, share } = this.#limits;
    const ceiling = share?.ceiling(mostInFlight, now) ?? Math.min(ceilingAt(this.#ceiling, now), mostInFlight);
    return { ceiling, timeout, isRamp: (ramp ?? share) !== undefined };
  }

  #endUnneeded(now: number): void {
    this.#limits.endUnneeded(now - this.#lanes.waitingAt >= LONGEST_SILENCE, this.rules, now);
  }

  /** A service that has served calls just now is as fast as usual, and so needs no probes to show that. */
  #startWhileHealthy(now: number): void {
    const isHealthy = now - this.#memory.servedAt < LONGEST_SILENCE;
    const { samples, variance, latency: usualLatency } = this.#memory.usual;
    const asUsual = isHealthy && usualLatency ? { samples, variance, usualLatency, slowdown: 1, level: 1 } : undefined;
    const start = Math.min(this.rules.start, this.#bounds(now).ceiling);
    this.#startConcurrency(start, asUsual, now).isForWaiting = true;
  }

  #startConcurrency(start: number, latest: Reading | undefined, now: number, share?: Share): Concurrency {
    const { usual } = this.#memory;
    const peak = share?.fleetPeak ?? Math.min(usual.peak, 2 * ceilingAt(this.#ceiling, now));
    this.#limits.concurrency = new Concurrency({ ...usual, peak }, start, latest, this.#started, now);
    if (share) this.#limits.concurrency.joinFleet(share);
    this.liveWait = new LiveWait(usual.latency ?? latest?.slowdown);
    return this.#limits.concurrency;
  }

  #follow(order: number, isLive: boolean, work: Work, inFlight: number, now: number): PacedCall {
    const { concurrency } = this.#limits;
    const level = concurrency ? concurrency.level(concurrency.inFlight + 1, now) : inFlight;
    const isMemorySample = this.#isAsUsual(level) && this.#memory.takesSample(now);
    const servedBefore = this.#memory.served;
    const call = {
      order,
      work,
      isLive,
      at: now,
      workedSince: now,
      level,
      servedBefore,
      isMemorySample,
      latency: undefined,
      previous: undefined,
      next: undefined,
    };
    this.#lanes.started(isLive);
    this.#limits.started(call, this.rules);
    this.#probes?.started(call);
    return call;
  }

  /** Whether a call with `level` in flight shows the healthy service: not a cold one, nor a queue of our own making. */
  #isAsUsual(level: number): boolean {
    const { ramp, concurrency } = this.#limits;
    return !ramp && !this.#probes && (!concurrency?.waitingInFlight || level <= concurrency.unqueued);
  }

  #remember({ level, servedBefore, isMemorySample, work }: PacedCall, latency: number, now: number): void {
    const memory = this.#memory;
    if (isMemorySample) memory.learnLatency(work.operation, latency);
    if (this.#isAsUsual(level)) memory.learnPeak(level, memory.served - servedBefore, latency, now);
  }

  #end(call: PacedCall, ending: Ending, now: number): void {
    const servedIn = ending.verdict === 'success' ? ending.latency : undefined;
    const { concurrency } = this.#limits;
    if (concurrency || this.#probes) call.work = { operation: call.work.operation };
    concurrency?.ended(call, ending, this.#bounds(now), now);
    if (servedIn !== undefined) {
      call.latency = servedIn;
      concurrency?.overload.served();
      this.#limits.ramp?.served();
    }
    this.#probes?.ended(call);
  }

  /**
   * A 429 always means "too fast". A 503 does if the pacer or its fleet is pressing on the service, and that has served a call
   * lately. It also does while an earlier probe is still out, which will show soon enough if the service is down.
   */
  #isTurnedAway(order: number, { verdict, isUnavailable }: Ending, now: number): boolean {
    if (verdict !== 'failure' || !isUnavailable) return verdict === 'throttled';
    const { ramp, share } = this.#limits;
    const isFleetRamp = ramp !== undefined && share !== undefined;
    const isPressing = isFleetRamp || ramp?.mixes503s === true || this.rules.isAuto || this.#lanes.isWorkWaiting(now);
    if (!this.#probes) return isPressing && now - this.#memory.servedAt < LONGEST_WINDOW;
    return (isPressing || this.probesAtOnce > 1) && this.#followsGoodProbe(order, now);
  }

  #followsGoodProbe(order: number, now: number): boolean {
    return this.#probes?.hasEarlier(order, now - this.#memory.servedAt < LONGEST_WINDOW) === true;
  }
}
