// What the sample service can take. The gateway is told none of it.

/** Requests beyond this many wait their turn. */
export const CONNECTIONS = 10;

/** One more than this, and it runs out of memory. */
export const MOST_REQUESTS = 40;

const WARM_QUERY_MS = 80;
const COLD_EXTRA_MS = 200;
const CACHE_HALF_LIFE_MS = 1_500;

/** How long a request keeps its connection, so many milliseconds after the service started. */
export function queryTime(uptime: number): number {
  const mean = WARM_QUERY_MS + COLD_EXTRA_MS * 0.5 ** (uptime / CACHE_HALF_LIFE_MS);
  return mean * (0.8 + 0.4 * Math.random());
}
