// What hosts add to a call, and whether that grows with their number.
import { type Circuit, createCircuit, createHosts } from 'recloser';
import { alternate } from '../rounds.js';
import { ratios, withSpread } from '../statistics.js';

const CALLS = 50_000;
const ROUNDS = 15;

function circuitWith(count: number): Circuit {
  const names = Array.from({ length: count }, (_, index) => `http://host-${index}`);
  return createCircuit({ name: 'orders', hosts: count > 0 ? createHosts(names) : undefined });
}

/** It counts processor time, so that other programs on the machine disturb it less. */
async function nanosecondsPerCall(circuit: Circuit): Promise<number> {
  const start = process.cpuUsage();
  for (let call = 0; call < CALLS; call++) await circuit.run(async ({ host }) => host);
  const { user, system } = process.cpuUsage(start);
  return (1_000 * (user + system)) / CALLS;
}

export async function run(): Promise<void> {
  const circuits = { 'no hosts': circuitWith(0), '3 hosts': circuitWith(3), '300 hosts': circuitWith(300) };
  const names = Object.keys(circuits) as (keyof typeof circuits)[];
  const measure = (rounds: number) => alternate(names, rounds, (name) => nanosecondsPerCall(circuits[name]));
  // These rounds only warm the code up.
  await measure(2);
  const costs = await measure(ROUNDS);
  for (const name of names) console.log(`${name}: ${withSpread(costs[name])} ns a call`);
  console.log(`300 hosts over 3: ${withSpread(ratios(costs['300 hosts'], costs['3 hosts']), 2)}`);
}
