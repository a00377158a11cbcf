import { createCircuitGroup } from 'recloser';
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
