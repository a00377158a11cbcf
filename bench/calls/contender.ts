import assert from 'node:assert/strict';
import type { CallContext } from 'recloser';

/** What a call does. Only Recloser gives it the whole context. */
export type Work = (context: CallContext) => Promise<unknown>;

/** One way to make a call. */
export interface Contender {
  call(): Promise<unknown>;
  /** Makes the input of the next `calls` calls. It is not timed. */
  prepare?(calls: number): void;
  /** Throws unless it did its job in the `calls` so far. It runs last, so that it does not shape the code that is timed. */
  check?(calls: number): unknown;
}

export type Setup = (work: Work) => Contender | Promise<Contender>;

/** These two are Recloser's defaults, and the peers are given the same. */
export const TIMEOUT = 10_000;
export const CONCURRENCY = 1_000;

/** Longer than any measurement, so that an open circuit stays open. */
export const COOLDOWN = 600_000;

/** Makes `setup` check that it has a breaker, and a limit unless told otherwise. */
export function guarded(setup: Setup, { hasLimit = true } = {}): Setup {
  async function check(): Promise<void> {
    let reached = 0;
    const failing = await setup(() => Promise.reject(new Error(`failure ${++reached}`)));
    for (let n = 0; n < 100; n++) await failing.call().catch(() => {});
    assert.ok(reached < 100, 'the contender has no breaker');
    if (!hasLimit) return;

    reached = 0;
    const hanging = await setup(() => new Promise(() => reached++));
    for (let n = 0; n <= CONCURRENCY; n++) hanging.call().catch(() => {});
    await new Promise(setImmediate);
    assert.equal(reached, CONCURRENCY, 'the contender has no limit');
  }
  return async (work) => ({ ...(await setup(work)), check });
}
