import { type Selection, SWEEP_SIZE } from './store.js';

/**
 * Retries or drops the `dead` entries, and resolves with how many it changed. It takes a few at a time, so that sends
 * are not kept waiting, and no more than there were: a retried one may die again.
 */
export async function sweepDead(dead: number, change: (selection: Selection) => Promise<number>): Promise<number> {
  let count = 0;
  for (let changed = 1; changed > 0 && count < dead; count += changed) {
    changed = await change({ dead: Math.min(dead - count, SWEEP_SIZE) });
  }
  return count;
}
