// CASE=hot npm run bench -- outbox
import { loadavg } from 'node:os';
import { format } from '../statistics.js';
import { enqueue } from './enqueue.js';
import { idle } from './idle.js';
import { latency } from './latency.js';
import { partitions } from './partitions.js';
import { replayByFetch, replayHotKey, replayWithoutKeys } from './replay.js';
import { DELAYS, Rig, type Table } from './rig.js';
import { slowCommits } from './slow-commits.js';
import { takeover } from './takeover.js';

const CASES: Record<string, (rig: Rig) => Promise<Table>> = {
  'enqueue: transactions a second': enqueue,
  'slow commits: 32 callers, and 12 ms for each commit': slowCommits,
  'latency: milliseconds from the commit to deliver': latency,
  'replay without keys: entries a second': replayWithoutKeys,
  'replay by fetch to a server on loopback: entries a second': (rig) => replayByFetch(rig, 0),
  'replay to a server that answers in 20 ms: entries a second': (rig) => replayByFetch(rig, 20),
  'replay of one hot key: entries a second': replayHotKey,
  'partitions: the healthy ones beside those that hang or are behind': partitions,
  'idle: store requests a second': idle,
  'takeover: four processes, of which one is killed': takeover,
};

export async function run(): Promise<void> {
  const wanted = process.env.CASE ?? '';
  const chosen = Object.entries(CASES).filter(([title]) => title.includes(wanted));
  if (chosen.length === 0) throw new Error(`No case has "${wanted}" in its title:\n${Object.keys(CASES).join('\n')}`);

  const rig = await Rig.start();
  try {
    for (const delay of DELAYS)
      console.log(`At +${delay} ms, a query takes ${format(await rig.roundTrip(delay), 2)} ms.`);
    for (const [title, measure] of chosen) {
      const start = performance.now();
      const table = await measure(rig);
      console.log(
        `\n${title} (${format((performance.now() - start) / 1_000)} s, load ${format(loadavg()[0] ?? 0, 1)})`,
      );
      console.table(table);
    }
  } finally {
    await rig.stop();
  }
}
