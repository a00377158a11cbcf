import { format } from '../statistics.js';
import { disorder, lostWrites, overtaken, wrongDeaths } from './delivery.js';
import { byThirds, isLongEnough, leftHandles, memoryGrowth } from './flatness.js';
import { misorderedOrders, unmatchedOrders } from './outbox.js';
import { earlyOrders, pauseOf } from './pauses.js';
import type { Evidence } from './soak.js';

const BREACHES_SHOWN = 5;

/** Prints the figures and each check's verdict, and says whether all held. */
export function report(evidence: Evidence): boolean {
  const { writes, journal, faults, dead, committed, pauses, samples } = evidence;
  const late = overtaken(writes, journal);
  const work = workDone(evidence);
  for (const [name, count] of Object.entries(work)) console.log(`${name}: ${format(count)}`);
  console.log(`repeats: ${format(journal.length - new Set(journal.map(({ id }) => id)).size)}`);
  console.log(`arrivals after a later write of their key: ${format(late.length)}`);
  console.log(
    `of those, sent only once by the client: ${format(late.filter(({ write }) => write.sends === 1).length)}`,
  );
  console.log(`settled after: ${format(evidence.settledAfter / 1_000, 1)} s`);
  printSamples(samples);

  const checks = Object.entries({
    'nothing acknowledged is lost': lostWrites(writes, journal),
    'keyed order holds': disorder(late, faults),
    "an order's event arrives if it was committed, and only then": unmatchedOrders(committed, journal),
    "an account's events first arrive in the order of their commits": misorderedOrders(committed, journal),
    'no event arrives before its delay or its pause has ended': earlyOrders(committed, journal, pauses),
    'only rejected writes die': wrongDeaths(writes, dead),
    'every answer is right, or tells of an outage': evidence.wrongAnswers,
    'before and after the faults, all is served': evidence.missedInCalm > 0 ? [`${evidence.missedInCalm} missed`] : [],
    'no process crashes': evidence.crashes,
    'every circuit ends closed, and every backlog empty': evidence.unsettled,
    ...(isLongEnough(samples.during) && { 'memory is flat': memoryGrowth(samples.during) }),
    'sockets and timers are flat': leftHandles(samples.before, samples.after),
    'every kind of work was done': Object.entries(work).flatMap(([name, count]) => (count > 0 ? [] : [`no ${name}`])),
  });
  for (const [claim, breaches] of checks) {
    console.log(breaches.length === 0 ? `ok      ${claim}` : `FAILED  ${claim} (${format(breaches.length)})`);
    for (const breach of breaches.slice(0, BREACHES_SHOWN)) console.log(`          ${breach}`);
  }
  if (!isLongEnough(samples.during)) console.log('Memory was not judged: that takes a run of over nine minutes.');
  return checks.every(([, breaches]) => breaches.length === 0);
}

function workDone({ faults, counts, writes, dead, committed, pauses, rolledBack }: Evidence): Record<string, number> {
  const answered = (wanted: number) => writes.filter(({ status }) => status === wanted);
  return {
    faults: faults.length,
    requests: counts.requests,
    'requests whose client left': counts.left,
    'requests not served': counts.unserved,
    'stale answers': counts.stale,
    'whole streams': counts.streams,
    'writes delivered at once': answered(200).length,
    'writes rejected at once': answered(400).length,
    'unkeyed writes queued': answered(202).filter(({ key }) => key === undefined).length,
    'keyed writes queued': answered(202).filter(({ key }) => key !== undefined).length,
    'dead entries': dead.length,
    'orders committed': committed.length,
    'orders with a delay': committed.filter(({ delay }) => delay > 0).length,
    'orders placed during a pause': committed.filter((order) => pauseOf(order, pauses)).length,
    'orders rolled back': rolledBack,
  };
}

function printSamples({ before, during, after }: Evidence['samples']): void {
  console.log('\nthe steady gateway: at rest before | the median of each third | at rest after');
  for (const measure of ['memory', 'resident', 'sockets', 'timers'] as const) {
    const thirds = byThirds(during, measure).map((value) => format(value));
    console.log(`${measure}: ${format(before[measure])} | ${thirds.join('  ')} | ${format(after[measure])}`);
  }
  console.log();
}
