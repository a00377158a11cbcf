import { createCircuit, createCircuitGroup } from 'recloser';
import { expect, test } from 'vitest';
import { HOUR, SECOND, setUpBacklog, world } from '../support/backlog.js';
import { errorOf, httpError, record } from '../support/circuit.js';

test.each([undefined, 'k'])('each attempt has an event, live or replayed (key %s)', async (key) => {
  const { backlog, service, sleep, pass, quiet } = setUpBacklog();
  const attempts = record(backlog, 'attempt');
  await quiet();
  service.answer = (_, { replay }) => sleep(30).then(() => new Response(null, { status: replay ? 201 : 500 }));
  void backlog.send('a', { id: 'a', key });
  await pass(2 * SECOND);
  const same = { id: 'a', key, duration: 30, failingFor: 0 };
  expect(attempts).toEqual([
    { ...same, attempt: 1, replay: false, fate: 'retry', status: 500, error: 'HTTP 500' },
    { ...same, attempt: 2, replay: true, fate: 'delivered', status: 201, error: undefined },
  ]);
});

test('a rejection is the end of a send and the death of a stored entry, and a send that is not tried has no event', async () => {
  const { backlog, service, stock, quiet } = setUpBacklog();
  const attempts = record(backlog, 'attempt');
  service.start(410);
  await errorOf(backlog.send('poison'));
  await backlog.enqueue('poison');
  await quiet();
  await stock(['untried']);
  expect(attempts).toMatchObject([
    { fate: 'rejected', status: 410 },
    { fate: 'dead', status: 410 },
  ]);
});

test.each([404, 500])("failingFor spans a partition's %i answers through new entries and a restart", async (status) => {
  const { join, clock, service, pass } = world();
  const attempts = [];
  function start() {
    const { backlog } = join({
      circuit: createCircuitGroup({ name: 'customers', clock }),
      partition: ([name]) => name,
    });
    backlog.on('attempt', (attempt) => attempts.push({ ...attempt, at: clock.now() }));
    return backlog;
  }
  service.answer = ([name]) => (name === 'a' ? Promise.reject(httpError(status)) : 'ok');
  const first = start();
  await first.enqueue('a1');
  await pass(HOUR, { step: 60 * SECOND });
  for (const payload of ['a2', 'a3', 'a4', 'b1']) await first.enqueue(payload);
  await pass(HOUR, { step: 60 * SECOND });
  await first.dispose();
  start();
  await pass(HOUR, { step: 60 * SECOND });

  const failures = attempts.filter(({ partition }) => partition === 'a');
  expect(failures.at(-1).at).toBeGreaterThan(2 * HOUR);
  for (const { failingFor, at } of failures) expect(failingFor).toBeCloseTo(at - failures[0].at, -2);
  expect(attempts.filter(({ partition }) => partition === 'b')).toMatchObject([{ failingFor: 0 }]);
});

test('failingFor goes on when a 404 closes the circuit, and starts again with a delivery or an empty backlog', async () => {
  const { join, clock, service, pass } = world();
  const circuit = createCircuit({ name: 'customer', clock });
  const { backlog } = join({ circuit });
  const [states, attempts] = [record(circuit, 'state'), record(backlog, 'attempt')];
  const answerFor = (time, status) => {
    service.answer = () => new Response(null, { status });
    return pass(time, { step: SECOND });
  };
  await answerFor(0, 503);
  for (let n = 0; n < 30; n++) await backlog.enqueue(n);
  for (const status of [503, 404, 503, 404]) await answerFor(100 * SECOND, status);
  expect(states.map(({ to }) => to)).toContain('closed');
  const times = attempts.map(({ failingFor }) => failingFor);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(times.at(-1)).toBeGreaterThan(360 * SECOND);

  for (const end of [() => answerFor(60 * SECOND, 200), () => backlog.erase({ key: 'k' })]) {
    await end();
    await answerFor(10 * SECOND, 404);
    attempts.length = 0;
    await backlog.enqueue('next', { key: 'k' });
    await pass(5 * SECOND);
    expect(attempts[0].failingFor).toBe(0);
  }
});

test('a customer that was paused for a 410 gets all its entries in order after retry and resume', async () => {
  const { join, clock, service, pass } = world();
  const { backlog } = join({ circuit: createCircuitGroup({ name: 'customers', clock }), partition: ([name]) => name });
  backlog.on('attempt', ({ partition, status }) => status === 410 && backlog.pause({ partition }));
  service.answer = () => new Response(null, { status: 410 });
  for (const payload of ['a1', 'a2']) await backlog.enqueue(payload, { key: 'k' });
  await pass(5 * SECOND);
  service.answer = () => 'ok';
  await backlog.retry({ state: 'dead', partition: 'a', cause: 'HTTP 410' });
  await pass(5 * SECOND);
  expect(await backlog.stats()).toMatchObject({ pending: 2, dead: 0 });
  await backlog.resume({ partition: 'a' });
  await pass(5 * SECOND);
  expect(service.received.slice(-2)).toEqual(['a1', 'a2']);
});
