import type { Host } from './host.js';
import type { Tier } from './tier.js';

/** The most hosts of a tier that are probed after one cooldown of the circuit. The next sweep goes on from there. */
const MOST_PROBED = 10;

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
  #sweeps = 0;

  next(tiers: readonly Tier[], used: readonly Host[]): Host {
    if (this.#passed) return this.#passed;
    if (this.#left.length === 0) {
      this.#left = tiers.flatMap(({ hosts }) => partOf(hosts, this.#sweeps));
      this.#sweeps++;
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
  failed(host: Host): boolean {
    this.keepOnly((other) => other !== host);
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
}

/** The hosts that a sweep covers, after `earlier` ones. No host is always first, since that one may be unreliable. */
function partOf(hosts: readonly Host[], earlier: number): Host[] {
  const start = earlier * (hosts.length > MOST_PROBED ? MOST_PROBED : 1);
  return hosts.slice(0, MOST_PROBED).map((_, index) => hosts[(start + index) % hosts.length] as Host);
}
