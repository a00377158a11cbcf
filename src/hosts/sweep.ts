import type { Host } from './host.js';
import type { Tier } from './tier.js';

/** A sweep takes so many hosts of each tier at a time. The next sweep goes on from where one has ended. */
const BATCH = 10;

/** A sweep takes no further batch after so many milliseconds. So it covers 300 hosts that refuse, but only ten that hang. */
const LONGEST_SWEEP = 1_000;

/**
 * Takes the probes of a half-open circuit from host to host, ejected or not. One host's failure does not show that the
 * service is still down, so the circuit opens again only when the whole sweep has failed.
 *
 * The first host to pass a probe gets the remaining ones, and the circuit goes by those. Otherwise a service that fails
 * most calls on every host would collect its three successes sooner or later.
 */
export class Sweep {
  /** The hosts that have yet to fail. The next to be probed is first. */
  #left: Host[] = [];
  #passed: Host | undefined;
  #batches = 0;
  #start = { at: 0, batches: 0 };

  next(tiers: readonly Tier[], used: readonly Host[], now: number): Host {
    if (this.#passed) return this.#passed;
    if (this.#left.length === 0) {
      this.#start = { at: now, batches: this.#batches };
      this.#takeBatch(tiers);
    }
    const left = this.#left;
    const index = left.findIndex((host) => !used.includes(host));
    const [host] = left.splice(Math.max(index, 0), 1) as [Host];
    left.push(host);
    return host;
  }

  passed(host: Host): void {
    this.#passed ??= host;
    this.#left = [];
  }

  /** Hears that a probe of `host` failed. Returns whether the circuit should wait for other hosts' probes. */
  failed(host: Host, tiers: readonly Tier[], now: number): boolean {
    const wasLast = this.#left.length === 1 && this.#left[0] === host;
    this.keepOnly((other) => other !== host);
    if (wasLast && now - this.#start.at < LONGEST_SWEEP) {
      const covered = (this.#batches - this.#start.batches) * BATCH;
      this.#takeBatch(tiers.filter(({ hosts }) => hosts.length > covered));
    }
    return this.#passed !== undefined || this.#left.length > 0;
  }

  /** The circuit has closed. A pass says nothing of its next outage. */
  forgetPass(): void {
    this.#passed = undefined;
  }

  keepOnly(isKept: (host: Host) => boolean): void {
    this.#left = this.#left.filter(isKept);
    if (this.#passed && !isKept(this.#passed)) this.#passed = undefined;
  }

  #takeBatch(tiers: readonly Tier[]): void {
    this.#left = tiers.flatMap(({ hosts }) => batchOf(hosts, this.#batches));
    if (this.#left.length > 0) this.#batches++;
  }
}

/** The batch that follows `earlier` ones. No host is always first, since that one may be unreliable. */
function batchOf(hosts: readonly Host[], earlier: number): Host[] {
  const start = earlier * (hosts.length > BATCH ? BATCH : 1);
  return hosts.slice(0, BATCH).map((_, index) => hosts[(start + index) % hosts.length] as Host);
}
