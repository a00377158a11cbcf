import type { CircuitOptions } from 'recloser';
import { type Caller, type Mishap, Processes } from './fleet-processes.js';
import { exponential } from './random.js';
import { Sender } from './sender.js';
import { type Outage, Service, type Traits } from './service.js';
import { type Share, Tally } from './tally.js';
import { World } from './world.js';

/** A steady stream of events, an outage, and a cold restart. */
export interface Scenario extends Traits {
  seed: number;
  /** The traffic, as a share of what the warm service can take. */
  load: number;
  outage: Outage;
  outageLength: number;
  isPoisson?: boolean;
  timeout?: CircuitOptions['timeout'];
  /** The share of the traffic that is reads, which are never stored. */
  reads?: number;
  /** The callers' event loop stops for this long, every few seconds. */
  freeze?: number;
  /** It stops at random too, as on a crowded machine, for this long on average and a third of the time. */
  stutter?: number;
  /** So many processes share the circuit through a store, and the traffic evenly. One replays the backlog. */
  processes?: number;
  /** The last process makes this share of the fleet's live calls, and the others share the rest. */
  busiest?: number;
  /** It happens three seconds into the ramp. */
  mishap?: Mishap;
  /**
   * The process that replays has seen no healthy call. Either it starts halfway through the outage and finds the events
   * stored so far, or it joins a fleet when that fleet's circuit closes, and makes no live calls.
   */
  replayerStarts?: 'in the outage' | 'after the outage';
}

export interface Recovery {
  crashes: number;
  /** The time from the restart until it has caught up, over the ideal; `Infinity` if it never caught up. */
  vsIdeal: number;
  /** The share of the calls that reached the service after its return, and that it did not take. */
  turnedAway: number;
  /** How often the circuit opened again after it first closed. */
  reopenings: number;
  /** The reads made during the replay, once the service had the capacity for all live traffic. */
  reads: Share;
  /** The reads made during the replay, from a second after the circuit closed. With no reads, the new events count. */
  live: Share;
}

const FREEZE_EVERY = 3_000;
const MISHAP_AFTER = 3_000;
const STEP = 1;

export async function recover(scenario: Scenario): Promise<Recovery> {
  const { latency, outageLength, isPoisson = false, reads: readShare = 0, replayerStarts } = scenario;
  const world = new World(scenario.seed);
  const service = new Service(world, scenario);
  const sender = new Sender(service);
  const traffic = scenario.load * service.capacity(Infinity);
  const events = traffic * (1 - readShare);
  const downAt = Math.max(2_000, 5 * latency);
  const upAt = downAt + outageLength;
  const tally = new Tally(world, upAt);

  const { timeout, mishap, busiest } = scenario;
  const fleet = scenario.processes ? new Processes(world, { timeout }, mishap !== undefined) : undefined;
  const start = (): Caller => fleet?.start() ?? world.circuit({ timeout });
  if (mishap) void tally.closed.then(() => world.after(MISHAP_AFTER, () => fleet?.suffer(mishap)));
  const callers = (scenario.processes ?? 1) - (replayerStarts === 'after the outage' ? 1 : 0);
  const circuits: Caller[] = [];
  function startCallers(): void {
    for (let index = 0; index < callers; index++) circuits.push(start());
    const first = circuits[0] as Caller;
    tally.watch(first);
    if (replayerStarts === 'after the outage') void tally.closed.then(() => sender.replayFrom(start()));
    else sender.replayFrom(first);
  }
  if (replayerStarts === 'in the outage') world.after(downAt + outageLength / 2, startCallers);
  else startCallers();

  function send(from: Caller | undefined): void {
    // The process before this one delivered the events from before the outage.
    if (!from && world.now < downAt) return;
    const call = sender.send(from);
    if (call && !readShare) tally.follow(call);
  }
  let turn = 0;
  function read(): void {
    const operation = service.drawOperation();
    const call = circuits[turn++ % callers]?.run((context) => service.call(context, operation), operation.options);
    if (call) tally.follow(call);
  }
  for (let index = 0; index < callers; index++) {
    const uneven = busiest && (index === callers - 1 ? busiest : (1 - busiest) / (callers - 1));
    world.stream(uneven ? events * uneven : events / callers, isPoisson, () => send(circuits[index]));
  }
  if (readShare) world.stream(traffic * readShare, true, read);
  disturbCallers(world, scenario, upAt);
  world.after(downAt, () => service.goDown(scenario.outage, outageLength));

  // Some events are always on their way, and a hung one is so until it times out.
  const inTransit = events * (latency + (scenario.hanging ?? 0) * 10_000);
  const finishLine = 2 * inTransit + 10;
  // The ideal sender has the same finish line, and needs at least one call to get there.
  const backlog = events * outageLength - finishLine;
  const ideal = Math.max(timeToClear(service, backlog, events, traffic - events, upAt), latency);
  const hasCaughtUp = (): boolean => world.now > upAt && sender.owed <= finishLine;
  await world.runUntil(() => hasCaughtUp() || world.now > upAt + 5 * ideal + 60_000);
  const atFinish = {
    crashes: service.crashes,
    vsIdeal: hasCaughtUp() ? (world.now - upAt) / ideal : Infinity,
    turnedAway: service.sinceReturn.turnedAway / Math.max(service.sinceReturn.calls, 1),
    reopenings: tally.reopenings,
  };

  await tally.finish();
  const hadRoom = (at: number): boolean => at >= tally.closedAt && service.capacity(at - upAt) >= traffic;
  return {
    ...atFinish,
    reads: tally.share((at) => readShare > 0 && hadRoom(at)),
    live: tally.share((at) => at >= tally.closedAt + 1_000),
  };
}

function disturbCallers(world: World, { freeze, stutter }: Scenario, from: number): void {
  if (freeze) world.after(from, () => world.stream(1 / FREEZE_EVERY, false, () => world.freeze(freeze)));
  if (stutter) {
    world.after(from, () =>
      world.stream(1 / (3 * stutter), true, () => world.freeze(stutter * exponential(world.random))),
    );
  }
}

/**
 * How long a sender would take that knew the moment of the restart, and the capacity at every moment after.
 * It knows a quota too, and spends each burst or window as soon as it may.
 */
export function timeToClear(service: Service, backlog: number, events: number, reads: number, upAt = 0): number {
  const { quota } = service;
  let age = 0;
  if (quota) while (quota.allowance(upAt, age) < backlog + (events + reads) * age) age += STEP;
  else
    for (let owed = backlog; owed > 0; age += STEP)
      owed += (events - Math.max(service.capacity(age) - reads, 0)) * STEP;
  return age;
}
