/** Gives numbers from 0 up to 1. */
export type Random = () => number;

/** A Weyl sequence through an integer hash, so that neighbouring seeds give unrelated numbers. */
export function seeded(seed: number): Random {
  let state = scramble(seed);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return scramble(state) / 2 ** 32;
  };
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}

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
