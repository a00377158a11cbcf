/**
 * Makes a source of numbers from 0 up to 1 that depend only on `seed`. It hashes a counter, so that neighbouring seeds
 * give unrelated numbers. The numbers are predictable, and must not be used for ids or secrets.
 */
export function seededRandom(seed: number): () => number {
  let counter = hash(seed);
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    return hash(counter) / 2 ** 32;
  };
}

function hash(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}
