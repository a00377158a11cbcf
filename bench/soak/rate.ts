// When the soak's requests start.
import { setTimeout as sleep } from 'node:timers/promises';
import { exponential, type Random } from '../recovery/random.js';

export function pause(random: Random, perSecond: number): Promise<void> {
  return sleep((exponential(random) * 1_000) / perSecond);
}

/** Requests start on time, however many are still waiting. */
export async function atRate(
  random: Random,
  perSecond: number,
  stop: AbortSignal,
  send: () => Promise<void>,
): Promise<void> {
  const underWay = new Set<Promise<unknown>>();
  while (!stop.aborted) {
    const sending: Promise<unknown> = send().then(() => underWay.delete(sending));
    underWay.add(sending);
    await pause(random, perSecond);
  }
  await Promise.all(underWay);
}
