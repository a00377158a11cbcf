import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ThrowawayServer } from '../../tools/throwaway-server.js';
import type { Share } from '../recovery/tally.js';
import { scratchFolder } from '../scratch.js';
import { AccessLog } from './access-log.js';
import { type Gateway, startGateway } from './gateway.js';
import type { RealServer } from './servers.js';
import { type Sent, startTraffic } from './traffic.js';

/** Times are milliseconds from the server's return, and counts are up to the moment of catching up. */
export interface Outcome {
  /** `Infinity` if it never caught up. */
  time: number;
  ideal: number;
  firstClosed: number;
  /** The share of the requests in the server's log that it did not serve. */
  turnedAway: number;
  reopenings: number;
  /** The reads made from a second after the circuit closed. */
  reads: Share;
  /** The events that were still in the backlog when the run ended. */
  pending: number;
  /** The events that were neither there nor in the server's log. */
  lost: number;
}

/** Both are shares of the server's capacity. */
const EVENTS = 0.4;
const READS = 0.1;
const HEALTHY_FOR = 5_000;
const DRAIN_FOR = 15_000;
const POLL_EVERY = 25;

/** Kills a server behind the gateway, under steady events and reads, and starts it again after `length`. */
export async function surviveOutage(server: RealServer, length: number): Promise<Outcome> {
  const folder = resolve(scratchFolder());
  const log = new AccessLog(join(folder, 'access.log'));
  const running = await server.start(join(folder, 'access.log'));
  try {
    const gateway = await startGateway(running.url, folder);
    return await measure(server, running, gateway, log, length).finally(gateway.stop);
  } finally {
    await running.stop();
    log.close();
  }
}

async function measure(
  server: RealServer,
  running: ThrowawayServer,
  gateway: Gateway,
  log: AccessLog,
  length: number,
): Promise<Outcome> {
  const events = startTraffic(gateway.url, server, 'events', EVENTS * server.perSecond);
  const reads = startTraffic(gateway.url, server, 'reads', READS * server.perSecond);
  async function owedFallsTo(most: number, within: number): Promise<boolean> {
    for (const deadline = Date.now() + within; Date.now() < deadline; await sleep(POLL_EVERY)) {
      log.update();
      if (events.sent.length - log.delivered.size <= most) return true;
    }
    return false;
  }

  await sleep(HEALTHY_FOR);
  await running.kill();
  await sleep(length);
  log.update();
  const before = { answered: log.answered, turnedAway: log.turnedAway, delivered: new Set(log.delivered) };
  await running.restart();
  const upAt = Date.now();

  // The finish line is the simulation's: twice the events that are always on their way, and ten more.
  const finishLine = (2 * EVENTS * server.perSecond * server.latency) / 1_000 + 10;
  const hasCaughtUp = await owedFallsTo(finishLine, 5 * length + 15_000);
  const endAt = Date.now();
  const turnedAway = (log.turnedAway - before.turnedAway) / Math.max(log.answered - before.answered, 1);
  const changes = gateway.changes.filter(({ at }) => at >= upAt);
  const closedAt = changes.find(({ to }) => to === 'closed')?.at ?? Infinity;
  events.stop();
  reads.stop();

  const counted = await Promise.all(reads.sent.filter(({ at }) => at >= closedAt + 1_000).map((read) => read.isServed));
  await Promise.all(events.sent.map((event) => event.isServed));
  await owedFallsTo(0, DRAIN_FOR);
  const pending = await gateway.pending();
  // An event that is delivered just now counts both as pending and as delivered, and so is never taken for lost.
  log.update();
  const work = [
    ...events.sent.filter((_, number) => !before.delivered.has(number)),
    ...reads.sent.filter(({ at }) => at >= upAt),
  ];
  return {
    time: hasCaughtUp ? endAt - upAt : Infinity,
    ideal: idealTime(server, work, upAt, finishLine),
    firstClosed: closedAt - upAt,
    turnedAway,
    reopenings: changes.filter(({ at, from }) => from === 'closed' && at >= closedAt).length,
    reads: { made: counted.length, served: counted.filter(Boolean).length },
    pending,
    lost: Math.max(events.sent.length - log.delivered.size - pending, 0),
  };
}

/** How long a sender would take that kept the server full from the moment of its return, with the very same requests. */
function idealTime({ perSecond, burst }: RealServer, work: readonly Sent[], upAt: number, finishLine: number): number {
  let time = 0;
  let owed = -burst - finishLine;
  for (const { at, cost } of work.toSorted((a, b) => a.at - b.at)) {
    if (at > upAt + time) break;
    owed += cost;
    time = Math.max((1_000 * owed) / perSecond, 0);
  }
  return time;
}
