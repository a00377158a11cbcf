// Kills and freezes the parts of the rig, on a schedule that the seed decides.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ThrowawayServer } from '../../tools/throwaway-server.js';
import { type Random, uniform } from '../recovery/random.js';
import type { Part, Rig } from './rig.js';

type Harm = 'kill' | 'freeze';

export interface Fault {
  readonly part: Part;
  readonly harm: Harm;
  readonly from: number;
  readonly until: number;
  /** The part had already ended by itself. */
  readonly wasGone: boolean;
}

const KINDS: readonly (readonly [Part, Harm])[] = [
  ['service', 'kill'],
  ['service', 'freeze'],
  ['redis', 'kill'],
  ['redis', 'freeze'],
  ['postgres', 'kill'],
  ['postgres', 'freeze'],
  ['mortal', 'kill'],
  ['mortal', 'freeze'],
  ['steady', 'freeze'],
  ['shop-a', 'kill'],
  ['shop-a', 'freeze'],
  ['shop-b', 'kill'],
];

const RESTART_ATTEMPTS = 60;

/** Resolves once every part is back. Faults of different parts overlap; those of one part wait their turn. */
export async function inflictFaults(rig: Rig, random: Random, duration: number): Promise<Fault[]> {
  const start = Date.now();
  const faults: Fault[] = [];
  const lastOfPart = new Map<Part, Promise<void>>();
  const kinds = deal(random);
  for (let at = 0; at < duration; at += uniform(random, 1_000, 17_000)) {
    const [part, harm] = kinds.next().value;
    // On both sides of the call's timeout, the store's, and a lease.
    const length = uniform(random, 500, 15_000);
    await sleep(Math.max(start + at - Date.now(), 0));
    const inflictInTurn = async (previous: Promise<void> | undefined): Promise<void> => {
      await previous;
      const from = Date.now();
      console.log(`${((from - start) / 1_000).toFixed(0)} s: ${harm} ${part} for ${(length / 1_000).toFixed(1)} s`);
      const wasGone = !rig.parts[part].isRunning;
      await inflict(rig.parts[part], harm, length);
      faults.push({ part, harm, from, until: Date.now(), wasGone });
    };
    lastOfPart.set(part, inflictInTurn(lastOfPart.get(part)));
  }
  await Promise.all([...lastOfPart.values(), sleep(Math.max(start + duration - Date.now(), 0))]);
  return faults;
}

/** Shuffled like a pack of cards, so that even a short run meets every kind. */
function* deal(random: Random): Generator<readonly [Part, Harm], never> {
  for (;;) {
    const pack = [...KINDS];
    while (pack.length > 0) yield* pack.splice(Math.floor(random() * pack.length), 1);
  }
}

async function inflict(server: ThrowawayServer, harm: Harm, length: number): Promise<void> {
  if (harm === 'freeze') server.freeze();
  else await server.kill();
  await sleep(length);
  if (harm === 'freeze') server.thaw();
  else await restart(server);
}

/** A shop does not start while its backlog's store is away, so this tries again, as a supervisor would. */
async function restart(server: ThrowawayServer): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await server.restart();
    } catch (error) {
      if (attempt === RESTART_ATTEMPTS) throw error;
      await sleep(1_000);
    }
  }
}
