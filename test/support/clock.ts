import { manualClock } from 'recloser/testing';

/** Decides the jitter in every test. `TEST_SEED=7 npm test` tries other jitter, and that run can be repeated. */
export const SEED = Number(process.env.TEST_SEED ?? 1);

/** A manual clock whose jitter is the same in every run. */
export const seededClock = (start = 0, seed = SEED) => manualClock(start, { seed });
