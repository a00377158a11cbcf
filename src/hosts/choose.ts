// The better of two random hosts. It takes the same time however many hosts there are.
//
// The cheaper host is likely to win, but not certain to: the odds are the square of the ratio of the costs. So hosts
// that are nearly alike share the calls even when only one call is in flight, and a host that costs ten times as much
// wins once in a hundred.
import { type Clock, randomOf } from '../support/clock.js';
import type { Host } from './host.js';
import type { Load } from './load.js';

/** An idle host wins at least this often, however bad it looks. Otherwise nobody would notice that it has recovered. */
const LEAST_CHANCE = 0.02;

/** Gives one of `hosts` that is not `used`, if there is one. `tier` is the load of them all. */
export function choose(
  hosts: readonly Host[],
  used: readonly Host[],
  tier: Load,
  clock: Clock,
  now: number,
): Host | undefined {
  const start = Math.floor(randomOf(clock) * hosts.length);
  const one = nextUnused(hosts, start, used);
  if (!one) return undefined;
  const other = nextUnused(hosts, start + 1 + Math.floor(randomOf(clock) * (hosts.length - 1)), used, one);
  if (!other) return one;

  const costRatio = one.cost(tier, now) / other.cost(tier, now);
  const byCost = 1 / (1 + costRatio * costRatio);
  const chance = Math.min(Math.max(byCost, leastChance(one)), 1 - leastChance(other));
  // A host that is warming up hands on some of the calls that it wins. Raising its cost would not do, since its low
  // load would make up for that.
  const ratio = one.weight(now) / other.weight(now);
  const weighted = ratio <= 1 ? chance * ratio : 1 - (1 - chance) / ratio;
  return randomOf(clock) < weighted ? one : other;
}

function leastChance({ load }: Host): number {
  return load.inFlight === 0 ? LEAST_CHANCE : 0;
}

function nextUnused(hosts: readonly Host[], start: number, used: readonly Host[], taken?: Host): Host | undefined {
  for (let step = 0; step < hosts.length; step++) {
    const host = hosts[(start + step) % hosts.length] as Host;
    if (host !== taken && !used.includes(host)) return host;
  }
  return undefined;
}
