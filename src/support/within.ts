import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';

/**
 * Settles as `promise` does, unless `ms` pass first. Then it resolves with what `onTimeout` returns, or rejects if that
 * throws.
 */
export function within<T, Fallback>(
  clock: Clock,
  ms: number,
  promise: Promise<T>,
  onTimeout: () => Fallback,
  { keepsAlive = true } = {},
): Promise<T | Fallback> {
  return new Promise((resolve, reject) => {
    const alarm = new Alarm(clock, () => {
      try {
        resolve(onTimeout());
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
