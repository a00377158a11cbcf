// A lease goes to whichever process asks first. After a restart that is one process for every partition, and it would
// keep them for as long as they have work. So each process evens out its share, by taking leases from the busiest.

/** The most leases that a process takes over at one poll. */
const MOST_TAKEN = 100;

export interface Lease {
  readonly holder: string;
  /** Whether this process could replay the partition now. */
  readonly canTake: boolean;
}

/** Of the leases on partitions that are behind, those to take. With 10 leases there and 2 here, it takes 4. */
export function leasesToTake<T extends Lease>(leases: readonly T[], self: string): T[] {
  const byHolder = new Map<string, T[]>([[self, []]]);
  for (const lease of leases) {
    if (!byHolder.has(lease.holder)) byHolder.set(lease.holder, []);
    byHolder.get(lease.holder)?.push(lease);
  }
  const busiest = [...byHolder.values()].reduce((a, b) => (b.length > a.length ? b : a));
  const excess = Math.floor((busiest.length - (byHolder.get(self)?.length ?? 0)) / 2);
  return busiest.filter(({ canTake }) => canTake).slice(0, Math.min(excess, MOST_TAKEN));
}
