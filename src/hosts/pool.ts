// Which host gets an attempt, and whether a failure is that host's or the service's.
//
// A host fails alone while another host does clearly better. Its failure is then its own, and counts toward ejecting it.
// Any other failure is the service's, and ejects nobody. `circuit/verdict.ts` says who else hears of each.
// For example, with hosts A, B and C:
//
//   A fails, while B and C serve     A's own. A gets few calls at once, and is ejected if it goes on failing.
//   A, B and C fail in turn          The first two are their own. From C's on they are the service's, and the circuit opens.
//   each fails a third of its calls  The service's, so the pacer can tell that it is overloaded.
//
// So the last host is never ejected, unless a standby can take over.
//
// A host that a health check has found unready is in neither tier, unless no host is ready.
import type { Judgement } from '../breaker/verdict.js';
import type { HostCheck, HostSnapshot } from '../circuit/host-link.js';
import type { Fault } from '../circuit/verdict.js';
import { type Clock, randomOf } from '../support/clock.js';
import { Host, type HostChange } from './host.js';
import { Sweep } from './sweep.js';
import { Tier } from './tier.js';

/** A call that has failed on so many main hosts goes to a standby, even if more are left. */
export const MAIN_HOSTS_TRIED = 3;

const NONE: readonly Host[] = [];

/** One request to one host. */
export interface Visit {
  readonly host: Host;
  readonly tier: Tier;
  /** The host's epoch when the request started. */
  readonly epoch: number;
}

/** The hosts of one service, in their two tiers. */
export class Pool {
  /** Ejections and returns that have yet to be announced. They wait here, so that no listener meets a change half made. */
  readonly changes: HostChange[] = [];
  readonly #main = new Tier();
  readonly #standby = new Tier();
  readonly #tiers = [this.#main, this.#standby];
  readonly #sweep = new Sweep();
  #byName = new Map<string, Host>();
  #standbyHosts = new Set<Host>();
  #checks: ReadonlyMap<string, HostCheck> = new Map();
  /** The hosts that may get calls. */
  #members = new Set<Host>();
  /** The clock of the circuit that last picked a host. */
  #clock: Clock | undefined;

  get size(): number {
    return this.#members.size;
  }

  get standbyNames(): string[] {
    return [...this.#standbyHosts].map(({ name }) => name);
  }

  /** No name may be given twice. */
  update(main: readonly string[], standby: readonly string[]): void {
    const since = this.#clock?.now() ?? -Infinity;
    const hostOf = (name: string): Host => this.#byName.get(name) ?? new Host(name, since, this.changes);
    this.#byName = new Map([...main, ...standby].map((name) => [name, hostOf(name)]));
    this.#standbyHosts = new Set(standby.map(hostOf));
    this.#fillTiers();
  }

  setChecks(checks: ReadonlyMap<string, HostCheck>): void {
    const now = this.#clock?.now() ?? -Infinity;
    for (const [name, { state }] of checks) {
      // It has most likely been restarted, so its earlier failures say little.
      if (state === 'ready' && this.#checks.get(name)?.state === 'unready') this.#byName.get(name)?.forgive(now);
    }
    this.#checks = checks;
    this.#fillTiers();
  }

  /** Picks a host, one of those `used` only if there is no other. `isProbe` says that the circuit is half-open. */
  pick(used: readonly Host[], isProbe: boolean, clock: Clock, now: number): Visit {
    this.#clock = clock;
    if (!isProbe) this.#sweep.forgetPass();
    const host = isProbe ? this.#sweep.next(this.#tiers, used, now) : this.#pickForCall(used, clock, now);
    return { host, tier: this.#tierOf(host), epoch: host.epoch };
  }

  served({ host, epoch }: Visit, isProbe: boolean, now: number): void {
    if (!this.#isMember(host)) return;
    this.#tierOf(host).served(host, epoch, now);
    if (!isProbe) return;
    this.#sweep.passed(host);
    for (const tier of this.#tiers) tier.forgive(now);
  }

  /** Hears that a request failed or was throttled. */
  unserved({ host, epoch }: Visit, judgement: Judgement, isProbe: boolean, clock: Clock, now: number): Fault {
    // A host that was removed, or is not ready, may well have been shut down.
    if (!this.#isMember(host)) return 'host';
    const tier = this.#tierOf(host);
    const isFailure = judgement.verdict === 'failure' || judgement.trip === true;
    tier.unserved(host, isFailure, now);
    // To go on to other hosts after being told to slow down would be to evade a rate limit.
    if (isProbe) return isFailure && this.#sweep.failed(host, this.#tiers, now) ? 'host' : 'service';

    const other = tier === this.#main ? this.#standby : this.#main;
    const canFailOver = isFailure && other.hasBetterThan(host, clock, now);
    const failsAlone = tier.hasBetterThan(host, clock, now);
    const mayBeOverload = tier === this.#main && !host.isEjected && tier.isPartlyServing;
    if (isFailure && epoch === host.epoch && (failsAlone || canFailOver || host.isEjected)) {
      const wasEjected = host.isEjected;
      host.blame(judgement, randomOf(clock), now);
      if (host.isEjected !== wasEjected) tier.regroup();
    }
    if (canFailOver && tier === this.#main) tier.ejectAllIfDown(clock, now);
    if (failsAlone) return 'host';
    if (!canFailOver) return 'service';
    return mayBeOverload ? 'tier' : 'host';
  }

  snapshot(now: number): HostSnapshot[] {
    return [...this.#byName.values()].map((host) => {
      const snapshot = host.snapshot(this.#standbyHosts.has(host), now);
      const check = this.#checks.get(host.name);
      if (!check) return snapshot;
      if (this.#isMember(host)) return { ...snapshot, check };
      const reason = check.cause ? `it is not ready: ${check.cause}` : 'its first health check has not ended';
      return { ...snapshot, state: 'open', reason, weight: 0, check };
    });
  }

  /** Calls go to the ready hosts. With none, they go to those that may yet prove ready, and failing that to all. */
  #fillTiers(): void {
    const all = [...this.#byName.values()];
    const inState = (state: HostCheck['state']): Host[] =>
      all.filter(({ name }) => (this.#checks.get(name)?.state ?? 'ready') === state);
    const members = [inState('ready'), inState('unchecked')].find((hosts) => hosts.length > 0) ?? all;
    this.#members = new Set(members);
    this.#main.setHosts(members.filter((host) => !this.#standbyHosts.has(host)));
    this.#standby.setHosts(members.filter((host) => this.#standbyHosts.has(host)));
    this.#sweep.keepOnly((host) => this.#isMember(host));
  }

  #pickForCall(used: readonly Host[], clock: Clock, now: number): Host {
    const main = this.#main;
    const standby = this.#standby;
    // A call that has already met a failure is not risked on a probe.
    const probed = used.length === 0 ? main.hostToProbe(used, !standby.isServing, now) : undefined;
    if (probed) return probed;

    const hasFailed = used.length > 0 && used.every((host) => host.isFailing);
    const isForStandby =
      standby.hosts.length > 0 &&
      ((hasFailed && used.length >= MAIN_HOSTS_TRIED) || randomOf(clock) >= main.share(now));
    return (
      (isForStandby ? this.#pickStandby(used, clock, now) : undefined) ??
      main.pick(used, clock, now) ??
      (hasFailed ? this.#pickAnyUnused(used, clock, now) : undefined) ??
      main.pick(NONE, clock, now) ??
      standby.pick(NONE, clock, now) ??
      this.#sweep.next(this.#tiers, used, now)
    );
  }

  #pickStandby(used: readonly Host[], clock: Clock, now: number): Host | undefined {
    const standby = this.#standby;
    return standby.hostToProbe(used, !this.#main.isServing, now) ?? standby.pick(used, clock, now);
  }

  /** For a call that every serving main host has failed. Even an ejected host is a better bet than one of those. */
  #pickAnyUnused(used: readonly Host[], clock: Clock, now: number): Host | undefined {
    const isIdle = (host: Host): boolean => host.load.inFlight === 0 && !used.includes(host);
    return this.#pickStandby(used, clock, now) ?? this.#main.hosts.find(isIdle) ?? this.#standby.hosts.find(isIdle);
  }

  #isMember(host: Host): boolean {
    return this.#members.has(host);
  }

  #tierOf(host: Host): Tier {
    return this.#standbyHosts.has(host) ? this.#standby : this.#main;
  }
}
