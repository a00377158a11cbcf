import { expect, test } from 'vitest';
import { range, world } from '../support/backlog.js';
import { fleet } from '../support/fleet.js';

/** Every attempt at a service that is down for ten seconds, while a backlog holds five entries for it. */
async function backlogRun(seed) {
  const { join, service, pass } = world({ seed });
  const { backlog } = join();
  service.stop();
  for (const payload of range(5)) await backlog.send(payload);
  await pass(10_000, { step: 10 });
  service.start();
  await pass(60_000, { step: 10, until: () => service.received.length === 5 });
  expect(service.received).toHaveLength(5);
  return service.attempts.map(({ payload, at }) => [payload, at]);
}

/** Every call of twelve processes through an outage. The traffic and the network are the same for every `clockSeed`. */
async function fleetRun(clockSeed) {
  const { start, service, pass, states } = fleet({ clockSeed });
  const processes = await start(12, 100);
  await pass(1_500);
  service.isUp = false;
  await pass(3_000);
  expect(states()).not.toContain('closed');
  service.isUp = true;
  await pass(3_000);
  expect(states()).toEqual(['closed']);
  return service.calls.map(({ by, at }) => [processes.indexOf(by), at]);
}

test.each([
  ['a circuit with a backlog', backlogRun],
  ['a fleet', fleetRun],
])('%s runs the same way twice with one seed, and another way with another', async (_, run) => {
  const first = await run(1);
  expect(await run(1)).toEqual(first);
  expect(await run(2)).not.toEqual(first);
});
