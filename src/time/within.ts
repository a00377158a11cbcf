import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';

/** Settles as `promise` does, or resolves with nothing once `ms` have passed. */
export function within<T>(
  clock: Clock,
  ms: number,
  promise: Promise<T>,
  { keepsAlive = true } = {},
): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const alarm = new Alarm(clock, () => resolve(undefined));
    alarm.keepAlive(keepsAlive);
    const now = clock.now();
    alarm.set(now + ms, now);
    promise.then(resolve, reject).finally(() => alarm.clear());
  });
}
