import { expect, test, vi } from 'vitest';
import { errorOf, fail, setUp, succeed, TOUCHY } from '../support/circuit.js';

/** Fails that many probes, and gives the cooldown that came before each. */
async function failProbes({ circuit, clock }, times) {
  const cooldowns = [];
  for (let probe = 0; probe < times; probe++) {
    cooldowns.push(circuit.snapshot().retryAfter);
    clock.advance(cooldowns.at(-1));
    await fail(circuit);
  }
  return cooldowns;
}

const DOUBLING = { trip: { consecutive: 1 }, cooldown: { initial: 1_000, factor: 2, max: 8_000, jitter: 0 } };

test('an open circuit calls nothing until its cooldown ends, at its deadline and with no timer', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, timeout: false });
  await fail(circuit);
  clock.advance(999);
  expect(clock.timers).toBe(0);
  const action = vi.fn();
  await expect(circuit.run(action)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN', retryAfter: 1 });
  expect(action).not.toHaveBeenCalled();

  clock.advance(1);
  expect(circuit.state).toBe('half-open');
});

test('a number is a fixed cooldown with no jitter', async () => {
  const made = setUp(TOUCHY);
  await fail(made.circuit);
  expect(await failProbes(made, 4)).toEqual([1_000, 1_000, 1_000, 1_000]);
});

test.each([
  [0, [200, 220, 242], 30_000],
  [0.999_999, [180, 198, 218], 27_000],
])('the default grows by a tenth from 200 ms to 30 s, less a jitter drawn as %d', async (random, first, last) => {
  const made = setUp();
  made.clock.random = () => random;
  await fail(made.circuit, 5);
  const cooldowns = await failProbes(made, 60);
  expect([cooldowns.slice(0, 3), cooldowns.at(-1)]).toEqual([first, last]);
});

test('when probes fail for hours, the cooldown stops growing at max', async () => {
  const made = setUp(DOUBLING);
  await fail(made.circuit);
  expect(await failProbes(made, 2_000)).toEqual([1_000, 2_000, 4_000, ...Array(1_997).fill(8_000)]);
});

test.each([
  [30_000, 1, 1_000],
  [29_999, 1, 8_000],
  [30_000, 0, 8_000],
])('closed for %d ms with %d successes, the next outage starts from %d ms', async (closedFor, successes, cooldown) => {
  const made = setUp(DOUBLING);
  const { circuit, clock } = made;
  await fail(circuit);
  await failProbes(made, 5);
  clock.advance(8_000);
  await succeed(circuit, 3 + successes);
  clock.advance(closedFor);
  await fail(circuit);
  expect(circuit.snapshot().retryAfter).toBe(cooldown);
});

test('no probe goes before the retryAfter of the failure that opened the circuit', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, classify: () => ({ verdict: 'failure', retryAfter: 20_000 }) });
  await fail(circuit);
  const refusal = await errorOf(succeed(circuit));
  expect(refusal.retryAfter).toBe(20_000);
  clock.advance(19_999);
  expect([circuit.state, refusal.retryAfter]).toEqual(['open', 1]);
  clock.advance(1);
  expect(circuit.state).toBe('half-open');
});
