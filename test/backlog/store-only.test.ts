import { Registry } from 'prom-client';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { collectMetrics } from 'recloser/prometheus';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { cutOff, MINUTE, SECOND, setUpBacklog } from '../support/backlog.js';
import { STORE_ONLY, WORLDS } from '../support/backlog-worlds.js';
import { errorOf } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';
import { scratchPool, scratchSchema } from '../support/postgres.js';

describe.each(WORLDS)('on %s', (_, world) => {
  test('a backlog without a circuit stores, asks nothing while idle, and leaves the delivery to a worker', async () => {
    const { join, service, pass } = world();
    const web = join({ ...STORE_ONLY, partition: (payload) => payload[0] });
    for (const id of ['a1', 'a2']) await web.backlog.enqueue(id, { id, key: 'k' });
    const { requests } = web.link;
    await pass(MINUTE);
    expect(web.link.requests).toBe(requests);
    expect(await web.backlog.partitions()).toMatchObject([{ partition: 'a', pending: 2 }]);

    const drained = web.backlog.drained();
    join();
    await drained;
    expect(service.received).toEqual(['a1', 'a2']);
    expect(await web.backlog.result('a2')).toMatchObject({ state: 'delivered' });
  });

  test("it keeps to the worker's limits, and its own defaults replace none of them", async () => {
    const { join } = world();
    await join({ maxEntries: 1 }).stock(['a']);
    const web = join(STORE_ONLY).backlog;
    await web.stats();
    await expect(web.enqueue('b')).rejects.toMatchObject({ code: 'BACKLOG_FULL' });
    await join({ ...STORE_ONLY, maxEntries: 2 }).backlog.enqueue('b');
  });

  test("it leaves a dead worker's claims to the next worker", async () => {
    const { join, service, pass, quiet } = world();
    const [first, web] = [join(), join(STORE_ONLY).backlog];
    service.hang();
    await web.enqueue('a', { id: 'a' });
    await pass(2 * SECOND, { until: () => service.attempts.length > 0 });
    first.link.through = cutOff;
    await pass(7 * SECOND);
    expect(await web.get('a')).toMatchObject({ state: 'pending', attempts: 0 });
    service.start();
    join();
    await quiet();
    await pass(2 * SECOND);
    expect(service.received).toEqual(['a']);
  });

  test('what it retries is delivered by the worker', async () => {
    const { join, service, pass } = world();
    const [worker, web] = [join(), join(STORE_ONLY).backlog];
    service.start(400);
    await web.enqueue('poison');
    await pass(2 * SECOND);
    expect([worker.dead.length, await web.retry()]).toEqual([1, 1]);
    service.answer = () => 'ok';
    await pass(2 * SECOND);
    expect(service.received).toEqual(['poison']);
  });
});

test("on PostgreSQL it wakes the worker without the worker's poll, in a transaction or not", async () => {
  const schema = scratchSchema();
  const pool = scratchPool();
  const received = [];
  // This clock stands still, so the worker never polls.
  const circuit = createCircuit({ name: 'orders', clock: seededClock() });
  const store = postgresStore(scratchPool(), { schema });
  const worker = createBacklog({ name: 'events', circuit, store, deliver: (payload) => received.push(payload) });
  const web = createBacklog({ name: 'events', store: postgresStore(pool, { schema }) });
  onTestFinished(() => Promise.all([worker.dispose(), web.dispose()]));
  await worker.stats();

  // The worker may not be listening yet when the first is announced.
  await vi.waitFor(async () => {
    await web.enqueue('plain');
    expect(received).toContain('plain');
  }, 10_000);
  await worker.drained();
  await web.enqueue('joined', { transaction: (text, values) => pool.query(text, values) });
  await vi.waitFor(() => expect(received).toContain('joined'), 10_000);
});

test('it refuses send, and the options that only a worker could apply', async () => {
  const { backlog, join } = setUpBacklog(STORE_ONLY);
  await expect(backlog.send('a')).rejects.toMatchObject({ code: 'BACKLOG_STORE_ONLY' });
  expect(() => join({ ...STORE_ONLY, keepDead: 1 })).toThrow('keepDead has no effect without circuit and deliver');
  expect(() => join({ deliver: undefined })).toThrow('deliver is missing; give a function, or leave out both');
});

test('dispose waits for an enqueue, and ends the wait of drained', async () => {
  const { backlog, join } = setUpBacklog(STORE_ONLY);
  void backlog.enqueue('a');
  const drained = errorOf(backlog.drained());
  await backlog.dispose();
  expect(await join(STORE_ONLY).backlog.stats()).toMatchObject({ pending: 1 });
  expect(await drained).toMatchObject({ code: 'BACKLOG_DISPOSED' });
});

test('its metrics show what is scheduled, and a pause', async () => {
  const { backlog } = setUpBacklog(STORE_ONLY);
  const registry = new Registry();
  onTestFinished(collectMetrics(backlog, { registry }));
  await backlog.enqueue('a', { delay: MINUTE });
  await backlog.pause();
  expect((await registry.metrics()).split('\n')).toEqual(
    expect.arrayContaining([
      'recloser_backlog_pending_entries{backlog="events"} 0',
      'recloser_backlog_scheduled_entries{backlog="events"} 1',
      'recloser_backlog_paused{backlog="events"} 1',
      'recloser_backlog_queued_total{backlog="events"} 1',
    ]),
  );
});
