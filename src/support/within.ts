import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';

/** Settles as `promise` does, or as `late` does once `ms` have passed: it may return a stand-in, or throw. */
export function within<T, Late>(
  clock: Clock,
  ms: number,
  promise: Promise<T>,
  late: () => Late,
  { keepsAlive = true } = {},
): Promise<T | Late> {
  return new Promise((resolve, reject) => {
    const alarm = new Alarm(clock, () => {
      try {
        resolve(late());
      } catch (error) {
        reject(error);
      }
    });
    alarm.keepAlive(keepsAlive);
    const now = clock.now();
    alarm.set(now + ms, now);
    promise.then(resolve, reject).finally(() => alarm.clear());
  });
}
