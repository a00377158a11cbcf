import { expect, test } from 'vitest';
import { MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { httpError } from '../support/circuit.js';

const DENIALS = [307, 308, 401, 403, 404, 405, 407, 421];

/** A backlog whose service throws the status that `statusOf` gives for a payload, and takes it if there is none. */
function setUp(statusOf, options = {}) {
  const rig = setUpBacklog(options);
  rig.service.answer = (payload) => {
    const status = statusOf(payload);
    return status ? Promise.reject(httpError(status)) : 'ok';
  };
  /** Sends another write each second. */
  async function busyFor(seconds) {
    for (const _ of range(seconds)) {
      await rig.backlog.send('other');
      await rig.pass(SECOND, { step: 100 });
    }
  }
  return { ...rig, busyFor };
}

test.each(DENIALS)('an entry that gets %i while others are accepted dies within 30 s, not at once', async (status) => {
  const { backlog, dead, busyFor } = setUp((payload) => payload === 'bad' && status);
  await backlog.send('bad', { id: 'bad' });
  await busyFor(19);
  expect(dead).toEqual([]);
  await busyFor(11);
  expect(dead).toMatchObject([{ id: 'bad', error: `HTTP ${status}` }]);
});

test('the rest of its own replay is evidence enough', async () => {
  const { circuit, service, stock, dead, sleep, pass } = setUpBacklog();
  service.answer = (n) => sleep(100).then(() => new Response(null, { status: n < 20 && n % 2 ? 404 : 200 }));
  await stock(range(100));
  circuit.release();
  await pass(30 * SECOND, { step: 100 });
  expect(dead).toHaveLength(10);
});

test('an ingress that denies everything, reads too, kills nothing however long it lasts', async () => {
  let isDeploying = false;
  const { backlog, circuit, service, stock, dead, pass } = setUp(() => isDeploying && 404, {
    deadAfter: { over: 20 * SECOND },
  });
  await backlog.send('accepted just before');
  isDeploying = true;
  await stock(range(30));
  circuit.release();
  for (const _ of range(60)) {
    await circuit.run(() => new Response(null, { status: 404 }));
    await pass(SECOND, { step: 100 });
  }
  isDeploying = false;
  await pass(6 * SECOND, { step: 100 });
  expect([dead, service.received.length]).toEqual([[], 31]);
});

test('a rolling deploy, in which some instances deny what others accept, kills nothing', async () => {
  // One entry gets through every two seconds, so some are denied for the whole minute.
  let acceptsAt = 0;
  const { circuit, clock, stock, dead, busyFor } = setUp((payload) => {
    if (payload === 'other') return undefined;
    if (clock.now() < acceptsAt) return 404;
    acceptsAt = clock.now() + 2 * SECOND;
  });
  await stock(range(40));
  circuit.release();
  await busyFor(60);
  expect(dead).toEqual([]);
});

test('with no other writes, it dies after deadAfter.over, and only if the service answers other calls', async () => {
  const { backlog, circuit, dead, pass } = setUp(() => 403, { deadAfter: { over: MINUTE }, maxGap: 5 * SECOND });
  await backlog.send('bad');
  await pass(3 * MINUTE, { step: SECOND });
  const readFor = async (seconds) => {
    for (const _ of range(seconds)) {
      await circuit.run(() => new Response('fine'));
      await pass(SECOND, { step: 100 });
    }
  };
  await readFor(59);
  expect(dead).toEqual([]);
  // The minute begins at one attempt, and the entry dies at another. Attempts are up to 5 s apart.
  await readFor(12);
  expect(dead).toHaveLength(1);
});

test('a call that is served in the very moment of a denial does not hide the calls after it', async () => {
  const { backlog, circuit, service, dead, pass, quiet } = setUp(() => 403, { deadAfter: { over: 0 } });
  const read = () => circuit.run(() => new Response('fine'));
  await backlog.send('bad');
  await pass(MINUTE, { until: () => service.attempts.length === 2 });
  await read();
  await quiet();
  await pass(1);
  await read();
  await pass(MINUTE, { until: () => service.attempts.length === 3 });
  expect(dead).toHaveLength(1);
});

test('an edit waits for as long as its create keeps failing', async () => {
  let canCreate = false;
  const { backlog, service, dead, busyFor } = setUp((payload) => {
    if (payload === 'create') return !canCreate && 500;
    return payload === 'edit' && !service.received.includes('create') && 404;
  });
  await backlog.send('create');
  await backlog.send('edit');
  await busyFor(70);
  canCreate = true;
  await busyFor(25);
  expect([dead, service.received.filter((payload) => payload !== 'other')]).toEqual([[], ['create', 'edit']]);
});

test('an older entry that waits behind a dead one is no reason to wait', async () => {
  const { circuit, backlog, stock, dead, busyFor } = setUp((payload) => ({ invalid: 400, gone: 404 })[payload]);
  await stock(['invalid', 'behind it'], (id) => ({ id, key: 'k' }));
  circuit.release();
  await backlog.send('gone', { id: 'gone' });
  await busyFor(30);
  expect(dead.map(({ id }) => id)).toEqual(['invalid', 'gone']);
});

test('many writes with an expired token hold their key for half a minute in all', async () => {
  const { circuit, service, stock, dead, busyFor } = setUp((payload) => payload.startsWith('old') && 401, {
    deadHoldsKey: false,
  });
  await stock([...range(6).map((n) => `old ${n}`), 'new'], (id) => ({ id, key: 'k' }));
  circuit.release();
  await busyFor(35);
  expect([dead.length, service.received.includes('new')]).toEqual([6, true]);
});
