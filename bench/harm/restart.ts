import { exponential, seeded } from '../recovery/random.js';
import { Service, UNLIMITED } from '../recovery/service.js';
import { World } from '../recovery/world.js';
import type { Guard } from './guards.js';

/** Times are milliseconds. */
export interface Traffic {
  /** The mean time of a call. */
  latency: number;
  /** The mean time between arrivals. Single calls come as a Poisson process, and batches on a schedule. */
  every: number;
  batch?: number;
}

/** What became of the calls that were made after the service was back. With no breaker, all would be served at once. */
export interface Harm {
  made: number;
  turnedAway: number;
  /** The time from the return until the last call that was turned away. */
  lastTurnedAway: number;
  /** The longest that a call was held before it was sent or refused. */
  longestWait: number;
}

/** Just before a whole minute, so that a scheduled batch meets the outage. */
const DOWN_AT = 59_900;
export const WATCHED_FOR = 180_000;

/** A healthy service, with room for any load, refuses connections for `downFor` and comes back at full strength. */
export async function restart(
  seed: number,
  { latency, every, batch }: Traffic,
  downFor: number,
  createGuard: (world: World) => Guard,
): Promise<Harm> {
  const world = new World(seed);
  const service = new Service(world, { ...UNLIMITED, latency, spread: 0.2 });
  const guard = createGuard(world);
  const upAt = DOWN_AT + downFor;
  const harm = { made: 0, turnedAway: 0, lastTurnedAway: 0, longestWait: 0 };
  let pending = 0;

  async function call(): Promise<void> {
    const madeAt = world.now;
    let sentAt: number | undefined;
    pending++;
    const [outcome] = await Promise.allSettled([
      guard.call((context) => {
        sentAt = world.now;
        return service.call(context);
      }),
    ]);
    pending--;
    if (madeAt <= upAt) return;
    harm.made++;
    harm.longestWait = Math.max(harm.longestWait, (sentAt ?? world.now) - madeAt);
    if (outcome.status === 'fulfilled') return;
    harm.turnedAway++;
    harm.lastTurnedAway = Math.max(harm.lastTurnedAway, madeAt - upAt);
  }

  // The arrivals have their own random numbers, so that every breaker meets the same ones.
  const random = seeded(-seed);
  const endAt = upAt + WATCHED_FOR;
  for (let at = 0; at < endAt; at += batch ? every : every * exponential(random)) {
    world.after(at, () => {
      for (let index = 0; index < (batch ?? 1); index++) void call();
    });
  }
  world.after(DOWN_AT, () => service.goDown('refused', downFor));
  await world.runFor(endAt);
  await world.runUntil(() => pending === 0);
  guard.dispose();
  return harm;
}
