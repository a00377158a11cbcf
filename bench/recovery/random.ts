export { seededRandom as seeded } from '../../dist/support/seeded-random.js';

/** Gives numbers from 0 up to 1. */
export type Random = () => number;

export function uniform(random: Random, low: number, high: number): number {
  return low + (high - low) * random();
}

/** As likely from 4 to 8 as from 100 to 200. */
export function logUniform(random: Random, low: number, high: number): number {
  return low * (high / low) ** random();
}

/** With a mean of 1. */
export function exponential(random: Random): number {
  return -Math.log(1 - random());
}

/** With a mean of 1. */
export function logNormal(random: Random, sigma: number): number {
  const normal = Math.sqrt(2 * exponential(random)) * Math.sin(2 * Math.PI * random());
  return Math.exp(sigma * (normal - sigma / 2));
}
