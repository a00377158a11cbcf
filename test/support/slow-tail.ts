import { createCircuit } from 'recloser';
import { manualClock } from 'recloser/testing';
import { quantile } from '../../bench/statistics.js';

export interface Tail {
  readonly hedge: boolean;
  readonly seed: number;
  readonly calls: number;
  /** The share of the attempts that take 50 times as long. */
  readonly slowShare: number;
}

/** Makes a call each millisecond, in virtual time. An attempt's usual latency is log-normal, with a median of 10 ms. */
export async function simulateTail({ hedge, seed, calls, slowShare }: Tail): Promise<{ p99: number; extra: number }> {
  const clock = manualClock(0, { seed });
  const random = clock.random as () => number;
  const circuit = createCircuit({ name: 'tail', clock, hedge });
  const latencies: number[] = [];
  let attempts = 0;

  const serve = (): Promise<void> => {
    attempts++;
    const normal = Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
    const latency = 10 * Math.exp(0.3 * normal) * (random() < slowShare ? 50 : 1);
    return new Promise((resolve) => clock.setTimeout(resolve, latency));
  };
  while (latencies.length < calls) {
    const start = clock.now();
    if (start < calls) void circuit.run(serve).then(() => latencies.push(clock.now() - start));
    clock.advance(1);
    await new Promise(setImmediate);
  }
  return { p99: quantile(latencies, 0.99), extra: attempts / calls - 1 };
}
