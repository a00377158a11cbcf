import { unlessAborted } from './abort.js';
import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';
import { presenceOn } from './presence.js';

/** Waits that their owner can end early, all at once. */
export class Sleeps {
  readonly #wakers = new Set<() => void>();
  readonly #keepsAlive: boolean;

  constructor({ keepsAlive = true } = {}) {
    this.#keepsAlive = keepsAlive;
  }

  get size(): number {
    return this.#wakers.size;
  }

  /** Resolves after `ms` or at `wakeAll`, and rejects if the signal aborts first. It leaves no timer behind. */
  async sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => {
      wake = () => resolve();
    });
    const alarm = new Alarm(clock, wake);
    const now = clock.now();
    alarm.keepAlive(this.#keepsAlive);
    alarm.set(now + ms, now);
    this.#wakers.add(wake);
    const presence = presenceOn(clock, () => this.#wakers.delete(wake))?.claim();
    try {
      await unlessAborted(woken, signal);
    } finally {
      alarm.clear();
      presence?.leave();
      this.#wakers.delete(wake);
    }
  }

  wakeAll(): void {
    for (const wake of this.#wakers) wake();
  }
}
