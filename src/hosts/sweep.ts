import type { Host } from './host.js';
import type { Tier } from './tier.js';

/** The most hosts of a tier that are probed after one cooldown of the circuit. The next sweep goes on from there. */
const MOST_PROBED = 10;

/**
 * Takes the probes of a half-open circuit from host to host, ejected or not. One host's failure does not show that the
 * service is still down, so the circuit opens again only when the whole sweep has failed.
 */
export class Sweep {
  /** The hosts that have yet to fail. The next to be probed is first. */
  #left: Host[] = [];
  #sweeps = 0;

  next(tiers: readonly Tier[], used: readonly Host[]): Host {
    if (this.#left.length === 0) {
      const start = this.#sweeps++ * MOST_PROBED;
      this.#left = tiers.flatMap(({ hosts }) =>
        hosts.slice(0, MOST_PROBED).map((_, index) => hosts[(start + index) % hosts.length] as Host),
      );
    }
    const left = this.#left;
    const index = left.findIndex((host) => !used.includes(host));
    const [host] = left.splice(Math.max(index, 0), 1) as [Host];
    left.push(host);
    return host;
  }

  /** Hears that a probe of `host` failed. Returns whether any host is left. */
  failed(host: Host): boolean {
    this.#left = this.#left.filter((other) => other !== host);
    return this.#left.length > 0;
  }

  end(): void {
    this.#left = [];
  }
}
