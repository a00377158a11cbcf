import { monotonicClock } from './clock.js';
import { within } from './within.js';

const CHECK_EVERY = 10_000;

/**
 * Waits for work that may rightly take any time, such as a change to millions of entries. Meanwhile it calls `check`
 * now and then, to learn whether the other side still answers. It rejects if a check does, and the work goes on.
 */
export async function whileAlive<T>(work: Promise<T>, check: () => Promise<unknown>): Promise<T> {
  const ended = work.then(
    () => true,
    () => true,
  );
  while (!(await within(monotonicClock, CHECK_EVERY, ended, () => false, { keepsAlive: false })))
    await Promise.race([ended, check()]);
  return work;
}
