import { expect, test } from 'vitest';
import { fleet } from '../support/fleet.js';

/** A fleet in an outage that has just opened it. Nobody is calling, and the cooldown outlasts the news of the opening. */
async function opened(size, options = {}) {
  const world = fleet({ cooldown: { initial: 1_000 }, ...options });
  const [first] = await world.start(size);
  world.service.isUp = false;
  await world.result(Promise.all([1, 2, 3, 4, 5].map(() => first.call())));
  await world.pass(300);
  expect(world.states()).toEqual(['open']);
  return world;
}

test.each([true, false])('eight processes probe as often as one, and one at a time (watch: %s)', async (watch) => {
  const probesOf = async (size) => {
    const { processes, pass, probesSince } = await opened(size, { watch });
    for (const process of processes) process.callEvery(20);
    await pass(30_000);
    return probesSince(0);
  };
  const [one, eight] = [await probesOf(1), await probesOf(8)];
  expect(one.length).toBeGreaterThan(10);
  expect(Math.abs(eight.length - one.length)).toBeLessThanOrEqual(1);
  expect(eight.filter(({ beside }) => beside > 0)).toEqual([]);
  // After each failure, another goes next.
  expect(eight.filter(({ by }, index) => by === eight[index - 1]?.by)).toEqual([]);
});

test('three probes close the whole fleet, and each process ramps up', async () => {
  const { processes, service, pass, probesSince, states } = await opened(8);
  service.isUp = true;
  for (const process of processes) process.callEvery(20);
  await pass(1_100);
  expect(states()).toEqual(['closed']);
  expect(probesSince(0)).toHaveLength(3);
  expect(processes.map(({ circuit }) => circuit.snapshot().pacer?.ramping)).toEqual(Array(8).fill(true));
});

test('a burst from idle processes after the cooldown sends no more than the allowance', async () => {
  const { processes, service, pass, result, probesSince } = await opened(8);
  service.isUp = true;
  for (let burst = 0; burst < 3; burst++) {
    await pass(60_000);
    await result(Promise.all(processes.map((process) => process.call())));
  }
  expect(probesSince(0).filter(({ beside }) => beside > 0)).toEqual([]);
  expect(probesSince(0).length).toBeGreaterThan(0);
});

test.each([1, 2, 3])('%i processes that are called in turn, once a minute, still close', async (size) => {
  const { processes, service, pass, states } = await opened(size);
  service.isUp = true;
  for (let minute = 0; minute < 6 * size; minute++) {
    await pass(60_000);
    processes[minute % size].call();
  }
  await pass(100);
  expect(states()).toEqual(['closed']);
});

test('a process with no calls does not sit on the turn', async () => {
  const { processes, service, pass, states } = await opened(3);
  service.isUp = true;
  processes[1].call();
  await pass(5_000);
  processes[2].callEvery(20);
  await pass(300);
  expect(states()).toEqual(['closed']);
});

test('a waiting caller gets the turn with no further call', async () => {
  const { processes, service, result } = await opened(2);
  service.isUp = true;
  expect(await result(processes[1].call({ wait: true }))).toBe('ok');
});

test('when the prober is killed in mid-probe, another takes over within seconds', async () => {
  const { processes, service, pass, probesSince, states } = await opened(3, { timeout: false });
  service.isUp = true;
  for (const process of processes) process.callEvery(20);
  await pass(2_000, () => probesSince(0).length > 0);
  probesSince(0)[0].by.kill();
  await pass(4_200);
  expect(states()).toEqual(['closed']);
});

test('a probe that outlasts the lease keeps its turn', async () => {
  const { processes, service, pass, probesSince } = await opened(3, { timeout: 30_000 });
  service.latency = 20_000;
  for (const process of processes) process.callEvery(50);
  await pass(19_000);
  expect(probesSince(0)).toHaveLength(1);
});

test('the health check runs once for the fleet', async () => {
  let checks = 0;
  const { processes, service, pass, states } = await opened(4, { healthCheck: () => ++checks });
  service.isUp = true;
  for (const process of processes) process.callEvery(20);
  await pass(1_200);
  expect([checks, states()]).toEqual([1, ['closed']]);
});

test('short-lived processes add up: five failures open the circuit, and three probes close it', async () => {
  const { join, service, pass, result } = fleet({ cooldown: 60_000 });
  async function invoke() {
    const { circuit, call } = join();
    await result(circuit.ready());
    const answer = await result(call());
    await result(circuit.dispose());
    await pass(2_000);
    return answer;
  }
  const answers = [];
  service.isUp = false;
  for (let n = 0; n < 6; n++) answers.push(await invoke());
  expect(answers).toEqual([...Array(5).fill('failed'), 'CIRCUIT_OPEN']);

  service.isUp = true;
  await pass(60_000);
  expect([await invoke(), await invoke(), await invoke()]).toEqual(['ok', 'ok', 'ok']);
  const { circuit } = join();
  await result(circuit.ready());
  expect(circuit.state).toBe('closed');
});

test('a new process neither resets the state nor moves the cooldown', async () => {
  const { processes, store, start, pass } = await opened(2, { cooldown: 60_000 });
  await pass(20_000);
  const before = store.records.get('orders');
  const [newcomer] = await start(1);
  await pass(3_000);
  expect(store.records.get('orders')).toBe(before);
  expect(newcomer.circuit.snapshot().retryAfter).toBeCloseTo(processes[0].circuit.snapshot().retryAfter, -1.5);
});
