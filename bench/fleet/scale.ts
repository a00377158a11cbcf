// What a store bears from one circuit as its fleet grows. Simulated, so the machine's speed does not matter.
import { format, withSpread } from '../statistics.js';
import { type Load, SimulatedFleet } from './simulated-fleet.js';

const SEED = Number(process.env.SEED ?? 1);
const SIZES = [10, 100, 1_000];

export async function run(): Promise<void> {
  for (const size of SIZES) await simulate(size);
}

async function simulate(size: number): Promise<void> {
  const fleet = new SimulatedFleet(size, SEED);
  const states = (): string[] => fleet.circuits.map(({ state }) => state);
  const printSize = (): void => {
    console.log(`  fleet.size  ${withSpread(fleet.circuits.map((circuit) => circuit.snapshot().fleet?.size ?? 0))}`);
  };

  console.log(`\n${format(size)} processes`);
  print('starting', await fleet.pass(10_000));
  await fleet.pass(30_000);
  print('busy', await fleet.pass(20_000));
  printSize();

  fleet.isServiceUp = false;
  print('opening', await fleet.pass(30_000, () => !states().includes('closed')));
  print('outage', await fleet.pass(20_000));
  printSize();

  fleet.isServiceUp = true;
  print('closing', await fleet.pass(30_000, () => states().every((state) => state === 'closed')));
  print('recovered', await fleet.pass(10_000));
  printSize();
}

function print(phase: string, { ms, reads, writes, lostRaces, bytes, calls }: Load & { ms: number }): void {
  const rate = (count: number): string => format((count * 1_000) / ms);
  const load = `${rate(reads)} reads, ${rate(writes)} writes (${rate(lostRaces)} lost), ${rate(bytes / 1_000)} kB`;
  console.log(`  ${phase.padEnd(11)} ${format(ms)} ms, ${format(calls)} calls; each second ${load}`);
}
