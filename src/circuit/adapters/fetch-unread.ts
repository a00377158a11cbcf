import { Alarm } from '../../support/alarm.js';
import { type Clock, isRequestBound } from '../../support/clock.js';
import { type Link, LinkedList } from '../../support/linked-list.js';

/** A body that nobody has begun to read after this many milliseconds counts as abandoned. */
const LONGEST_UNREAD = 1_000;

interface Check extends Link<Check> {
  readonly at: number;
  run(): void;
}

const queues = new WeakMap<Clock, { readonly checks: LinkedList<Check>; readonly alarm: Alarm }>();

/**
 * Calls `run` once a new body has had its time to find a reader, unless the returned function is called first.
 * All bodies share one timer, since a timer for each would add a tenth to what a small request costs.
 */
export function whenDueToBeRead(clock: Clock, run: () => void): () => void {
  const { checks, alarm } = queues.get(clock) ?? startQueue(clock);
  const now = clock.now();
  const check = { at: now + LONGEST_UNREAD, run, previous: undefined, next: undefined };
  checks.push(check);
  alarm.set(check.at, now);
  return () => checks.remove(check);
}

function startQueue(clock: Clock): { checks: LinkedList<Check>; alarm: Alarm } {
  const checks = new LinkedList<Check>();
  const alarm = new Alarm(clock, (now) => {
    for (let check = checks.first; check; check = checks.first) {
      if (check.at > now) return alarm.set(check.at, now);
      checks.remove(check);
      check.run();
    }
  });
  alarm.keepAlive(false);
  if (!isRequestBound(clock)) queues.set(clock, { checks, alarm });
  return { checks, alarm };
}
