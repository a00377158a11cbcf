import { expect, test } from 'vitest';
import { HOUR, MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { httpError } from '../support/circuit.js';

test('entries serve as probes, the least tried first, so the circuit closes with no live traffic', async () => {
  const { backlog, circuit, service, pass } = setUpBacklog();
  service.stop();
  for (const n of range(8)) await backlog.send(n);
  expect(circuit.state).toBe('open');
  await pass(MINUTE, { until: () => service.attempts.length === 9 });
  expect(service.attempts.map(({ payload }) => payload)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 0]);

  service.start();
  await pass(3 * SECOND);
  expect([circuit.state, service.received.toSorted()]).toEqual(['closed', range(8)]);
});

test.each([1, 30])('an outage of two days kills none of %i entries, and is probed rarely', async (count) => {
  const { backlog, service, dead, pass } = setUpBacklog();
  service.stop();
  for (const n of range(count)) await backlog.send(n, { key: `k${n % 10}` });
  await pass(10 * MINUTE);
  const early = service.attempts.length;
  await pass(10 * MINUTE);
  // A lone entry never trips the circuit, and goes by its own backoff.
  expect(service.attempts.length - early).toBeLessThanOrEqual(count === 1 ? 80 : 23);
  expect(service.attempts.length - early).toBeGreaterThanOrEqual(19);
  await pass(48 * HOUR, { step: 5 * MINUTE });

  service.start();
  await pass(31 * SECOND);
  expect([dead, service.received.length]).toEqual([[], count]);
});

test('an idle backlog asks its store once a second, whether it is empty or waits out an outage', async () => {
  const { link, stock, pass } = setUpBacklog();
  await pass(MINUTE);
  await stock(range(10));
  await pass(MINUTE);
  expect(link.requests).toBeLessThan(130);
});

test('the replay starts gently, and speeds up while the service keeps pace', async () => {
  const { backlog, circuit, service, stock, sleep, pass } = setUpBacklog();
  await stock(range(1_000));
  const levels = [];
  let running = 0;
  service.answer = async () => {
    levels.push(++running);
    await sleep(SECOND);
    running--;
  };
  circuit.release();
  await pass(3 * SECOND);
  expect((await backlog.stats()).timeLeft).toBeGreaterThan(0);
  await pass(3 * MINUTE, { step: 100 });
  expect(service.attempts.filter(({ at }) => at === 0).length).toBeLessThan(5);
  expect(Math.max(...levels)).toBeGreaterThan(10);
  expect(service.received).toHaveLength(1_000);
});

test('a service that falls again in mid-replay opens the circuit, however often the entries served as probes', async () => {
  const { backlog, circuit, service, states, pass } = setUpBacklog();
  service.stop();
  for (const n of range(30)) await backlog.send(n);
  await pass(HOUR, { step: 10 * SECOND });
  service.answer = () => (service.received.length < 5 ? 'ok' : Promise.reject(httpError(502)));
  await pass(MINUTE, { until: () => service.received.length >= 5 });
  await pass(10 * SECOND, { until: () => circuit.state === 'open' });
  expect(states.at(-1)).toMatchObject({ from: 'closed', to: 'open' });
});

test('closing the circuit ends the backoff of every entry', async () => {
  const { backlog, circuit, service, pass, quiet } = setUpBacklog();
  service.stop();
  await backlog.send('a');
  await pass(2 * MINUTE);
  service.start();
  circuit.hold('open');
  circuit.release();
  await quiet();
  expect(service.received).toEqual(['a']);
});

test('an entry expires in an outage, is not delivered after it, and starts afresh when retried', async () => {
  const { backlog, circuit, service, stock, dead, pass } = setUpBacklog({ expireAfter: MINUTE });
  await stock(['old']);
  await pass(MINUTE - SECOND);
  await stock(['young']);
  expect(dead).toEqual([]);
  await pass(SECOND);
  expect(dead).toEqual([{ id: 'old', key: undefined, error: 'expired' }]);
  circuit.release();
  await pass(SECOND);
  expect(service.received).toEqual(['young']);
  await backlog.retry('old');
  await pass(SECOND);
  expect(service.received).toEqual(['young', 'old']);
});

test('of thousands that expired while no process ran, none is delivered', async () => {
  const { backlog, service, stock, join, jump, quiet } = setUpBacklog();
  await stock(range(2_500));
  await backlog.dispose();
  jump(HOUR);
  const { dead } = join({ expireAfter: MINUTE });
  await quiet();
  expect([dead.length, service.attempts]).toEqual([2_500, []]);
});
