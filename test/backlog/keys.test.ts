import { expect, test } from 'vitest';
import { MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { outage } from '../support/circuit.js';

test('entries of a key arrive in order and one at a time, from two processes, through failures', async () => {
  const { backlog, service, join, sleep, pass } = setUpBacklog();
  const senders = [backlog, join().backlog];
  const busy = new Set();
  const overlaps = [];
  service.answer = async (n, { key }) => {
    const fails = service.attempts.length % 7 === 0;
    if (busy.has(key)) overlaps.push(n);
    busy.add(key);
    await sleep(10 + ((n * 37) % 90));
    busy.delete(key);
    if (fails) throw outage;
  };
  for (const n of range(90)) {
    void senders[n % 2].send(n, { key: `k${n % 3}` });
    await pass(20);
  }
  await pass(MINUTE);
  expect(overlaps).toEqual([]);
  for (const key of range(3))
    expect(service.received.filter((n) => n % 3 === key)).toEqual(range(30).map((n) => 3 * n + key));
  expect(new Set(service.attempts.map(({ by }) => by)).size).toBe(2);
});

test('a keyed entry is stored before its first attempt, and a send behind it is queued', async () => {
  const { backlog, service, join, sleep, quiet, pass } = setUpBacklog();
  const other = join().backlog;
  service.answer = () => sleep(100);
  const first = backlog.send('a', { id: 'a', key: 'k' });
  await quiet();
  expect(await other.get('a')).toMatchObject({ state: 'pending' });
  expect((await other.send('b', { key: 'k' })).status).toBe('queued');
  await pass(200);
  expect([(await first).status, service.received]).toEqual(['delivered', ['a', 'b']]);
});

test('sends of a key that wait for each other are all delivered at once, through whichever process', async () => {
  const { backlog, join } = setUpBacklog();
  const senders = [backlog, join().backlog];
  for (const n of range(6)) expect((await senders[n % 2].send(n, { key: 'k' })).status).toBe('delivered');
});

/** A key whose first entry is dead, beside another key. */
async function setUpDeadHead(options = {}) {
  const setUp = setUpBacklog(options);
  setUp.service.start(400);
  await setUp.stock(['poison', 'a', 'b', 'other'], (id) => ({ id, key: id === 'other' ? id : 'k' }));
  setUp.circuit.release();
  await setUp.pass(5 * SECOND);
  return setUp;
}

test.each([
  ['retry', ['poison', 'a', 'b', 'c']],
  ['drop', ['a', 'b', 'c']],
])('a dead entry holds its key, and no other, until a %s', async (action, expected) => {
  const { backlog, service, quiet } = await setUpDeadHead();
  expect((await backlog.send('c', { key: 'k' })).status).toBe('queued');
  await backlog.drained();
  expect(await backlog.stats()).toMatchObject({ pending: 3, dead: 1 });

  service.answer = () => 'ok';
  expect(await backlog[action]('poison')).toBe(1);
  await quiet();
  expect(service.received).toEqual(['other', ...expected]);
});

test('with deadHoldsKey: false, later entries go past a dead one', async () => {
  const { service, dead } = await setUpDeadHead({ deadHoldsKey: false });
  expect(service.received).toEqual(['other', 'a', 'b']);
  expect(dead).toEqual([{ id: 'poison', key: 'k', error: 'HTTP 400' }]);
});
