import { expect, test } from 'vitest';
import { disorder, lostWrites, overtaken, wrongDeaths } from '../../bench/soak/delivery.js';
import { leftHandles, memoryGrowth } from '../../bench/soak/flatness.js';
import { misorderedOrders, unmatchedOrders } from '../../bench/soak/outbox.js';
import { earlyOrders } from '../../bench/soak/pauses.js';

const write = (id, fields = {}) => ({ id, key: 'k', sentAt: 0, sends: 1, status: 202, ...fields });
const journal = (...ids) => ids.map((id) => ({ id, at: 10_000, isIntact: true }));
const sample = (fields) => ({ at: 0, memory: 30e6, resident: 90e6, sockets: 26, timers: 12, ...fields });
const freeze = (part, until) => ({ part, harm: 'freeze', from: 1_000, until });

test('the soak misses a write only if it was acknowledged', () => {
  const writes = [write('good-1'), write('good-2'), write('good-3', { status: undefined })];
  expect(lostWrites(writes, journal('good-1', 'good-2'))).toEqual([]);
  expect(lostWrites(writes, journal('good-1'))).toEqual(['good-2 got 202, and never arrived']);
});

test('the soak fails a write whose body changed', () => {
  expect(lostWrites([write('good-1')], [{ id: 'good-1', at: 0, isIntact: false }])).toHaveLength(1);
});

test('the soak wants the queued writes that were rejected dead, and no others', () => {
  const writes = [write('good-1'), write('bad-2'), write('bad-3', { status: 400 })];
  expect(wrongDeaths(writes, ['bad-2'])).toEqual([]);
  expect(wrongDeaths(writes, ['good-1', 'bad-2'])).toEqual(['good-1 is dead']);
  expect(wrongDeaths(writes, [])).toEqual([expect.stringContaining('bad-2')]);
});

test('the soak allows repeats in place, and any order between keys', () => {
  const writes = [write('a'), write('b'), write('c', { key: 'other' })];
  expect(overtaken(writes, journal('c', 'a', 'a', 'b', 'b'))).toEqual([]);
});

test('nothing excuses a first arrival that was overtaken', () => {
  const late = overtaken([write('a', { sends: 2 }), write('b')], journal('b', 'a'));
  expect(disorder(late, [freeze('service', 9_000)])).toEqual(['a first came after a later write of its key']);
});

test('a late repeat is excused only by its client, or by the thaw of a process that could have held it', () => {
  const lateAfter = (sends) => overtaken([write('a', { sends }), write('b')], journal('a', 'b', 'a'));
  expect(disorder(lateAfter(2), [])).toEqual([]);
  expect(disorder(lateAfter(1), [freeze('steady', 9_000)])).toEqual([]);
  expect(disorder(lateAfter(1), [freeze('steady', 2_000), freeze('redis', 9_000)])).toHaveLength(1);
});

test('the soak fails memory that keeps growing, but not a warm-up or a burst', () => {
  const run = (...megabytes) => megabytes.map((size) => sample({ memory: size * 1e6 }));
  expect(memoryGrowth(run(20, 25, 28, 30, 30, 30, 30, 45, 30))).toEqual([]);
  expect(memoryGrowth(run(30, 30.5, 31, 31.5, 32, 32.5, 33, 33.5, 34))).toHaveLength(1);
  expect(memoryGrowth([])).toHaveLength(1);
});

test('the soak fails more sockets or timers at rest than a pool explains', () => {
  expect(leftHandles(sample({}), sample({ sockets: 30, timers: 16 }))).toEqual([]);
  expect(leftHandles(sample({}), sample({ sockets: 31, timers: 17 }))).toHaveLength(2);
});

const committed = [1, 2].map((place) => ({ id: `order-${place}`, account: 'a', place }));

test('the soak fails a committed order that never arrived, and one that arrived uncommitted', () => {
  expect(unmatchedOrders(committed, journal('order-1', 'good-1', 'order-2', 'order-2'))).toEqual([]);
  expect(unmatchedOrders(committed, journal('order-1', 'order-3'))).toEqual([
    'order-2 was committed, and never arrived',
    'order-3 arrived, and was never committed',
  ]);
});

test("the soak allows an account's events to be repeated, but not to pass each other", () => {
  expect(misorderedOrders(committed, journal('order-1', 'order-2', 'order-1'))).toEqual([]);
  expect(misorderedOrders(committed, journal('order-2', 'order-1'))).toHaveLength(1);
});

test('the soak fails an event that comes before its delay has ended, and lets a delayed one be passed', () => {
  const delayed = [{ ...committed[0], placedAt: 100, delay: 50 }, committed[1]];
  expect(earlyOrders(delayed, [{ id: 'order-1', at: 150 }], [])).toEqual([]);
  expect(earlyOrders(delayed, [{ id: 'order-1', at: 149 }], [])).toHaveLength(1);
  expect(misorderedOrders(delayed, journal('order-2', 'order-1'))).toEqual([]);
});

test('the soak fails an event that comes during the pause in which its order was placed', () => {
  const breaches = (pause, at = 150) =>
    earlyOrders(
      [{ id: 'order-1', account: '0', placedAt: 100, delay: 0 }],
      [{ id: 'order-1', at }],
      [{ from: 90, until: 200, ...pause }],
    ).length;
  expect([breaches({}), breaches({ customer: 'customer-0' })]).toEqual([1, 1]);
  expect([breaches({}, 200), breaches({ customer: 'customer-1' }), breaches({ from: 110 })]).toEqual([0, 0, 0]);
});
