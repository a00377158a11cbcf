import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE = 60_000;

/** Waits for a condition, and fails if it does not come. */
export async function until(what: string, isMet: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + PATIENCE;
  while (!(await isMet())) {
    if (performance.now() > deadline) throw new Error(`Waited ${PATIENCE} ms in vain until ${what}.`);
    await sleep(5);
  }
}
