import { expect, test } from 'vitest';
import { MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { fail, TOUCHY } from '../support/circuit.js';

const poisons = (count) => range(count).map((n) => `poison-${n}`);
const openings = (states) => states.filter(({ to }) => to === 'open').length;

/** Makes a call every so often, and gives how each ended. */
async function every(interval, times, pass, call) {
  const results = [];
  for (const n of range(times)) {
    results.push(await call(n).catch(({ code }) => code));
    await pass(interval);
  }
  return results;
}

test('an entry that keeps failing while others are delivered dies after ten minutes, and no sooner', async () => {
  const { backlog, service, dead, states, pass } = setUpBacklog();
  service.start();
  await backlog.send('poison', { id: 'p', key: 'k' });
  await every(10 * SECOND, 60, pass, (n) => backlog.send(n));
  expect(dead).toEqual([]);
  await every(10 * SECOND, 5, pass, (n) => backlog.send(n));
  expect(dead).toEqual([{ id: 'p', key: 'k', error: 'HTTP 500' }]);
  expect(await backlog.get('p')).toMatchObject({ state: 'dead', payload: 'poison' });
  expect(states).toEqual([]);

  const times = service.attemptsAt('poison').map(({ at }) => at);
  const gaps = times.slice(1).map((at, index) => at - times[index]);
  expect(gaps[0]).toBeLessThanOrEqual(500);
  expect(gaps.at(-1)).toBeGreaterThanOrEqual(7_500);
  expect(Math.max(...gaps)).toBeLessThanOrEqual(15 * SECOND);
});

test('only a failure that follows the delivery of another counts towards deadAfter', async () => {
  const { backlog, service, dead, pass } = setUpBacklog({ deadAfter: { failures: 3, over: 0 } });
  service.start();
  await backlog.send('poison');
  await pass(MINUTE);
  await every(MINUTE, 2, pass, (n) => backlog.send(n));
  expect(dead).toEqual([]);
  await every(MINUTE, 1, pass, (n) => backlog.send(n));
  expect(dead).toHaveLength(1);
});

test.each([429, 503])('a %i never counts', async (status) => {
  const { backlog, service, dead, pass } = setUpBacklog({ deadAfter: { failures: 1, over: 0 } });
  service.start(status);
  await backlog.send('poison');
  await every(5 * SECOND, 12, pass, (n) => backlog.send(n));
  expect(service.attemptsAt('poison').length).toBeGreaterThan(5);
  expect(dead).toEqual([]);
});

test('an entry that stalls its process on every delivery dies, with no other process to see it', async () => {
  const { backlog, service, dead, sleep, jump, pass } = setUpBacklog({ deadAfter: { failures: 3, over: 0 } });
  service.answer = (payload) => (payload === 'stalls' ? sleep(10 * SECOND) : 'ok');
  void backlog.send('stalls', { id: 's', key: 'k' });
  for (const n of range(4)) {
    await pass(MINUTE, { until: () => service.attemptsAt('stalls').length > n });
    await backlog.send(n);
    jump(7 * SECOND);
    await pass(1);
    await backlog.send(n);
  }
  expect(dead).toMatchObject([{ id: 's', error: expect.stringContaining('claim could not be renewed') }]);
});

test('failing entries do not trip the circuit by being tried again', async () => {
  const { backlog, service, states, pass } = setUpBacklog();
  service.start();
  for (const poison of poisons(4)) await backlog.send(poison);
  await pass(5 * MINUTE);
  expect(service.attempts.length).toBeGreaterThan(50);
  expect(states).toEqual([]);
});

test.each([
  ['one entry', 1, TOUCHY],
  ['eight entries', 8, {}],
])('%s cannot trip the circuit again each time that live calls close it', async (_, count, circuitOptions) => {
  const { backlog, circuit, service, states, pass } = setUpBacklog({ circuitOptions });
  service.start();
  for (const poison of poisons(count)) await backlog.send(poison);
  const read = () => circuit.run(() => 'read');
  await every(2 * SECOND, 30, pass, read);
  const before = openings(states);
  expect(new Set(await every(2 * SECOND, 60, pass, read))).toEqual(new Set(['read']));
  expect([circuit.state, openings(states)]).toEqual(['closed', before]);
});

test('untried poison entries cannot keep live calls from closing the circuit', async () => {
  const { backlog, circuit, service, pass } = setUpBacklog();
  await fail(circuit, 5);
  service.start();
  for (const poison of poisons(30)) await backlog.send(poison);
  const reads = await every(100, 30, pass, () => circuit.run(() => 'read'));
  expect(reads.indexOf('read')).toBeGreaterThan(0);
  expect(reads.indexOf('read')).toBeLessThan(15);
});

test('with no live traffic, a poison entry at the head cannot keep the circuit open or block other keys', async () => {
  const { backlog, circuit, service, pass } = setUpBacklog();
  await fail(circuit, 5);
  service.start();
  await backlog.send('poison', { key: 'bad' });
  await backlog.send('behind the poison', { key: 'bad' });
  for (const n of range(20)) await backlog.send(n, { key: 'good' });
  await pass(3 * SECOND);
  expect([circuit.state, service.received]).toEqual(['closed', range(20)]);
});

test('with nothing else stored, a poison entry leaves the way clear for the next send', async () => {
  const { backlog, circuit, service, pass } = setUpBacklog();
  await fail(circuit, 5);
  service.start();
  await backlog.send('poison');
  await pass(5 * MINUTE);
  expect(service.attempts.length).toBeLessThan(50);
  for (const n of range(3)) expect((await backlog.send(n)).status).toBe('delivered');
  expect(circuit.state).toBe('closed');
});
