// The course of a soak: warm up, rest, the faults, settle, rest.
import { setTimeout as sleep } from 'node:timers/promises';
import { seeded } from '../recovery/random.js';
import { deadWrites, unsettled } from './admin.js';
import { Clients } from './clients.js';
import { type Fault, inflictFaults } from './faults.js';
import type { Sample } from './probe.js';
import type { Arrival } from './protocol.js';
import type { Rig } from './rig.js';

export interface Evidence extends Pick<Clients, 'writes' | 'wrongAnswers' | 'counts'> {
  readonly faults: readonly Fault[];
  readonly journal: readonly Arrival[];
  readonly dead: readonly string[];
  readonly crashes: readonly string[];
  readonly unsettled: readonly string[];
  /** From the end of the last fault. */
  readonly settledAfter: number;
  readonly samples: { readonly before: Sample; readonly during: readonly Sample[]; readonly after: Sample };
}

const WARM_UP = 3_000;
/** Long enough for kept-alive sockets to close, and for a sample after that. */
const REST = 12_000;
const SETTLE_WITHIN = 60_000;

export async function soak(rig: Rig, seed: number, duration: number): Promise<Evidence> {
  const clients = new Clients([rig.parts.steady.url, rig.parts.mortal.url], seeded(~seed));
  const warm = AbortSignal.timeout(WARM_UP);
  await Promise.all([clients.read(warm), clients.write(warm)]);
  const before = await sampleAtRest(rig);

  const [reads, writes] = [new AbortController(), new AbortController()];
  const [reading, writing] = [clients.read(reads.signal), clients.write(writes.signal)];
  const start = Date.now();
  const faults = await inflictFaults(rig, seeded(seed), duration);
  const end = Date.now();
  writes.abort();
  await writing;
  // Reads go on, since a circuit without a backlog has no other probes.
  const problems = await settle(rig);
  const settledAfter = Date.now() - end;
  reads.abort();
  await reading;
  const after = await sampleAtRest(rig);

  return {
    writes: clients.writes,
    wrongAnswers: clients.wrongAnswers,
    counts: clients.counts,
    faults,
    journal: rig.records('journal'),
    dead: await deadWrites(rig.admins[0]),
    crashes: [...rig.records<string>('steady.crashes'), ...rig.records<string>('mortal.crashes')],
    unsettled: problems,
    settledAfter,
    samples: { before, during: rig.records<Sample>('steady').filter(({ at }) => at > start && at < end), after },
  };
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
    const answers = rig.admins.map((admin) => unsettled(admin).catch((error) => [`${admin}: ${error}`]));
    const problems = (await Promise.all(answers)).flat();
    if (problems.length === 0 || Date.now() > deadline) return problems;
    await sleep(500);
  }
}
