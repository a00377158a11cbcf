// What a store adds to a successful call, and what a busy circuit asks of the store.
import { alternate, inOwnProcess } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import type { CallCost } from './measure-calls.js';
import { onEachStore } from './places.js';

const ROUNDS = 5;

function measure(address: string, rate: number): Promise<CallCost> {
  return inOwnProcess(new URL('./measure-calls.ts', import.meta.url), [address, String(rate)]);
}

export async function run(): Promise<void> {
  await onEachStore(async (label, address) => {
    const { alone, shared } = await alternate(['alone', 'shared'], ROUNDS, async (name) => {
      return (await measure(name === 'alone' ? 'none' : address, Infinity)).nanoseconds;
    });
    const times = withSpread(ratios(shared, alone), 2);
    console.log(`${label}: a success takes ${format(median(shared))} ns, ${times} times as long as with no store`);
    for (const rate of [100, 100_000]) {
      const { callsASecond, requestsASecond } = await measure(address, rate);
      console.log(`  at ${format(callsASecond)} calls a second, ${format(requestsASecond, 1)} store requests a second`);
    }
  });
}
