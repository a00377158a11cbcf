// One process of a fleet, which plays each part that it is sent: member.ts ADDRESS
import { setTimeout as sleep } from 'node:timers/promises';
import { type Circuit, createCircuit } from 'recloser';
import { machineTime as now } from '../machine.js';
import { connect } from './places.js';

/** Times are the machine's. */
export interface Part {
  readonly name: string;
  /** Without it, the process makes no calls. */
  readonly callEvery?: number;
  /** When the service starts to fail for this process. */
  readonly failsFrom?: number;
  readonly until: number;
}

export interface Account {
  readonly openedAt: number | undefined;
  /** The calls that reached the service after that. */
  readonly probes: number;
  readonly refused: number;
}

export type Order = { readonly join: string } | Part;

const CALL_TAKES = 5;
const store = connect(process.argv[2] as string);
const circuits = new Map<string, Circuit>();

async function join(name: string): Promise<true> {
  const circuit = createCircuit({ name, store });
  circuits.set(name, circuit);
  while (!(await circuit.ready())) await sleep(100);
  return true;
}

async function play({ name, callEvery, failsFrom = Infinity, until }: Part): Promise<Account> {
  const circuit = circuits.get(name) as Circuit;
  let openedAt: number | undefined;
  let probes = 0;
  circuit.on('state', () => {
    openedAt ??= now();
  });
  async function callService(): Promise<void> {
    if (openedAt !== undefined) probes++;
    await sleep(CALL_TAKES);
    if (now() >= failsFrom) throw new Error('connection reset');
  }

  while (now() < until) {
    if (callEvery) circuit.run(callService).catch(() => {});
    await sleep(callEvery ? callEvery * (0.5 + Math.random()) : until - now());
  }
  const account = { openedAt, probes, refused: circuit.snapshot().totals.refused };
  await circuit.dispose();
  return account;
}

process.on('message', async (order: Order) => process.send?.(await ('join' in order ? join(order.join) : play(order))));
process.on('disconnect', () => process.exit());
