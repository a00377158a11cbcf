import { countCall, createCounts, DEFAULT_RULES, evidenceOf, failureTrip, type TripRules } from '../breaker/trip.js';
import { type Clock, randomOf } from '../support/clock.js';
import { choose } from './choose.js';
import { type Host, warmth } from './host.js';
import { HostProbes } from './host-probes.js';
import { Load } from './load.js';

/** Once so many hosts have failed with no success between, the others are presumed to be down too. */
const WIDESPREAD = 3;

/** How many hosts a failing one is compared with. */
const COMPARED = 8;

/** A tier hangs if so many calls have started since it last served one, and the first is overdue by both measures. */
const HANG = { calls: 5, time: 750, latencies: 4 };

/** Only a streak speaks of every host. A failure rate of a half may be that of half the hosts. */
const TIER_RULES: TripRules = { ...DEFAULT_RULES, rate: undefined };

/** Hosts that share calls as equals: the main hosts, or the standby hosts. */
export class Tier {
  readonly load = new Load();
  #hosts: readonly Host[] = [];
  #serving: readonly Host[] = [];
  #ejected: readonly Host[] = [];
  /** When a host last returned after all had been ejected. */
  #servingSince = -Infinity;
  #lastToServe: Host | undefined;
  readonly #failedSinceSuccess = new Set<Host>();
  readonly #counts = createCounts(TIER_RULES);
  /** The calls that have started since one was served. Older ones, such as long polls, are no sign of a hang. */
  readonly #unanswered = { calls: 0, since: 0 };
  readonly #probes = new HostProbes();

  get hosts(): readonly Host[] {
    return this.#hosts;
  }

  get isServing(): boolean {
    return this.#serving.length > 0;
  }

  /** Whether it has served one of its last few calls. */
  get isPartlyServing(): boolean {
    return this.#counts.streak < WIDESPREAD;
  }

  /** The host that served last, unless it has failed since. */
  #provenHost(): Host | undefined {
    const host = this.#lastToServe;
    return host && !host.isFailing && !host.isEjected ? host : undefined;
  }

  setHosts(hosts: readonly Host[]): void {
    this.#hosts = hosts;
    if (!hosts.includes(this.#lastToServe as Host)) this.#lastToServe = undefined;
    for (const host of this.#failedSinceSuccess) if (!hosts.includes(host)) this.#failedSinceSuccess.delete(host);
    this.regroup();
  }

  /** Call this after a host has been ejected or has returned. */
  regroup(): void {
    this.#serving = this.#hosts.filter((host) => !host.isEjected);
    this.#ejected = this.#hosts.filter((host) => host.isEjected);
  }

  /** Hears that a call starts on one of its hosts. */
  start(now: number): void {
    if (this.load.inFlight === 0) this.#unanswered.calls = 0;
    if (this.#unanswered.calls++ === 0) this.#unanswered.since = now;
    this.load.start(now);
  }

  /** Hears that a call has ended. The latency says when a call is overdue, so timeouts must not raise it. */
  end(duration: number, isServed: boolean, isTimed: boolean, now: number): void {
    if (isServed) this.#unanswered.calls = 0;
    this.load.end(isServed ? duration : 0, isServed, isTimed, now);
  }

  /** The part of the calls that the tier should take, if another can take the rest. */
  share(now: number): number {
    const { load } = this;
    const { calls, since } = this.#unanswered;
    const isOverdue = now - since > Math.max(HANG.time, HANG.latencies * load.expectedLatency());
    const hangs = isOverdue && Math.min(calls, load.inFlight) >= HANG.calls;
    return hangs || !this.isServing ? 0 : warmth(this.#servingSince, now);
  }

  /** An ejected host that this call should probe, if any. While those that serve keep failing, any is worth a try. */
  hostToProbe(used: readonly Host[], isLastResort: boolean, now: number): Host | undefined {
    const isUrgent = isLastResort && this.#counts.streak >= WIDESPREAD && this.#hasFailedWidely();
    return this.#probes.take(this.#ejected, used, isUrgent, now);
  }

  /** A host that is neither ejected nor `used`, if there is one. */
  pick(used: readonly Host[], clock: Clock, now: number): Host | undefined {
    // When several hosts have failed in a row, one that has just served shows soonest whether all are down.
    const proven = this.#failedSinceSuccess.size > 1 ? this.#provenHost() : undefined;
    if (proven?.load.inFlight === 0 && !used.includes(proven)) return proven;
    return choose(this.#serving, used, this.load, clock, now);
  }

  /** Hears that `host` served a call which started in its `epoch`. */
  served(host: Host, epoch: number, now: number): void {
    const wasEjected = host.isEjected;
    host.served(epoch, now);
    if (host.isEjected) return;
    this.#lastToServe = host;
    countCall(this.#counts, TIER_RULES, false, false, now);
    if (this.#failedSinceSuccess.size > 0) this.#failedSinceSuccess.clear();
    if (!wasEjected) return;
    if (!this.isServing) {
      this.#servingSince = now;
      this.forgive(now);
    }
    this.#probes.passed();
    this.regroup();
  }

  unserved(host: Host, isFailure: boolean, now: number): void {
    host.unserved();
    if (host.isEjected) return;
    this.#failedSinceSuccess.add(host);
    if (isFailure) countCall(this.#counts, TIER_RULES, true, false, now);
  }

  forgive(now: number): void {
    for (const host of this.#hosts) host.forgive(now);
  }

  /**
   * Whether some host here does clearly better than `failed`. After widespread failures, a good record is not enough,
   * since it may be older than the outage. The host must then have a call in flight that is not yet overdue.
   */
  hasBetterThan(failed: Host, clock: Clock, now: number): boolean {
    const hosts = this.#serving;
    const count = Math.min(hosts.length, COMPARED);
    const start = randomOf(clock) * hosts.length;
    const isWidespread = this.#failedSinceSuccess.size >= WIDESPREAD;
    for (let step = 0; step < count; step++) {
      const host = hosts[Math.floor(start + (step * hosts.length) / count) % hosts.length] as Host;
      const { load } = host;
      const isAtWork = load.inFlight > 0 && load.silence(now) <= 2 * load.expectedLatency(this.load);
      if (host.doesBetterThan(failed) && (isAtWork || !isWidespread)) return true;
    }
    return false;
  }

  /** Ejects every host if the tier as a whole is down. Finding that out from each of 300 hosts would take too long. */
  ejectAllIfDown(clock: Clock, now: number): void {
    const reason = this.#hasFailedWidely() && failureTrip(evidenceOf(this.#counts, TIER_RULES, now), TIER_RULES);
    if (!reason || !this.isServing || this.#provenHost()?.load.inFlight === 0) return;
    for (const host of this.#serving) host.eject(`${reason}, over all hosts`, randomOf(clock), now);
    this.regroup();
  }

  #hasFailedWidely(): boolean {
    return this.#failedSinceSuccess.size >= WIDESPREAD || this.#serving.every((host) => host.isFailing);
  }
}
