// The course of a soak: calm traffic, rest, the faults, settle, calm traffic, rest.
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../recovery/random.js';
import { deadWrites, unsettled } from './admin.js';
import { Clients } from './clients.js';
import { type Fault, inflictFaults } from './faults.js';
import { Buyers, type Committed, committedOrders, unsettledOutbox } from './outbox.js';
import { type Pause, pauseNowAndThen } from './pauses.js';
import type { Sample } from './probe.js';
import type { Arrival } from './protocol.js';
import type { Rig } from './rig.js';

export interface Evidence extends Pick<Clients, 'writes' | 'wrongAnswers' | 'counts'> {
  readonly faults: readonly Fault[];
  readonly journal: readonly Arrival[];
  readonly committed: readonly Committed[];
  readonly pauses: readonly Pause[];
  readonly rolledBack: number;
  readonly dead: readonly string[];
  readonly crashes: readonly string[];
  readonly missedInCalm: number;
  readonly unsettled: readonly string[];
  /** From the end of the last fault. */
  readonly settledAfter: number;
  readonly samples: { readonly before: Sample; readonly during: readonly Sample[]; readonly after: Sample };
}

const CALM = 3_000;
/** Long enough for a ramp to end. */
const RAMP = 10_000;
/** Long enough for kept-alive sockets to close, and for a sample after that. */
const REST = 12_000;
const SETTLE_WITHIN = 60_000;

export async function soak(rig: Rig, seed: number, duration: number): Promise<Evidence> {
  const clients = new Clients([rig.parts.steady.url, rig.parts.mortal.url], seeded(~seed));
  const buyers = new Buyers([rig.parts['shop-a'].url, rig.parts['shop-b'].url], seeded(~seed - 1));
  const missedAtFirst = await missedInCalm(clients);
  const before = await sampleAtRest(rig);

  const [reads, writes] = [new AbortController(), new AbortController()];
  const reading = clients.read(reads.signal);
  const writing = Promise.all([clients.write(writes.signal), buyers.buy(writes.signal)]);
  const pausing = pauseNowAndThen(rig.parts.postgres.url, seeded(~seed - 2), writes.signal);
  const start = Date.now();
  const faults = await inflictFaults(rig, seeded(seed), duration);
  const end = Date.now();
  writes.abort();
  const [pauses] = await Promise.all([pausing, writing]);
  // Reads go on, since a circuit without a backlog has no other probes.
  const problems = await settle(rig);
  const settledAfter = Date.now() - end;
  await sleep(RAMP);
  reads.abort();
  await reading;
  const missedAtLast = await missedInCalm(clients);
  const after = await sampleAtRest(rig);

  return {
    writes: clients.writes,
    wrongAnswers: clients.wrongAnswers,
    counts: clients.counts,
    faults,
    journal: rig.records('journal'),
    committed: await committedOrders(rig.parts.postgres.url),
    pauses,
    rolledBack: buyers.counts.rolledBack,
    dead: await deadWrites(rig.admins[0]),
    crashes: [
      ...rig.records<string>('steady.crashes'),
      ...rig.records<string>('mortal.crashes'),
      ...Object.entries(rig.parts).flatMap(([part, { isRunning }]) => (isRunning ? [] : [`${part} is not running`])),
      ...faults.filter(({ wasGone }) => wasGone).map(({ part }) => `${part} ended by itself`),
    ],
    missedInCalm: missedAtFirst + missedAtLast,
    unsettled: problems,
    settledAfter,
    samples: { before, during: rig.records<Sample>('steady').filter(({ at }) => at > start && at < end), after },
  };
}

/** Sends traffic while nothing is wrong, and gives the number of requests that were unserved or served stale. */
async function missedInCalm(clients: Clients): Promise<number> {
  const missed = (): number => clients.counts.unserved + clients.counts.stale;
  const before = missed();
  const stop = AbortSignal.timeout(CALM);
  await Promise.all([clients.read(stop), clients.write(stop)]);
  return missed() - before;
}

async function sampleAtRest(rig: Rig): Promise<Sample> {
  const start = Date.now();
  await sleep(REST);
  const sample = rig.records<Sample>('steady').at(-1);
  if (!sample || sample.at < start) throw new Error('The steady gateway has stopped giving samples; see its log.');
  return sample;
}

/** Gives what is still wrong when the time is up. */
async function settle(rig: Rig): Promise<string[]> {
  const deadline = Date.now() + SETTLE_WITHIN;
  for (;;) {
    const answers = [...rig.admins.map(unsettled), unsettledOutbox(rig.parts['shop-a'].url)];
    const problems = (await Promise.all(answers.map((answer) => answer.catch((error) => [String(error)])))).flat();
    if (problems.length === 0 || Date.now() > deadline) return problems;
    await sleep(500);
  }
}
