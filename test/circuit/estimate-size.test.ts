import { Socket } from 'node:net';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { SizeEstimator } from '../../dist/support/estimate-size.js';
import { seededClock } from '../support/clock.js';

const estimateSize = (value) => new SizeEstimator(seededClock()).sizeOf(value);
const text = (bytes) => 'x'.repeat(bytes / 2);
const many = (length, make) => Array.from({ length }, (_, index) => make(index));

class Order {
  lines = [text(1e6)];
}

function cycle() {
  const parent = { text: text(1e6), children: [] };
  parent.children.push({ parent }, parent);
  return parent;
}

test.each([
  ['a string', text(1e6)],
  ['a slice of a buffer', Buffer.alloc(1e6).subarray(0, 1)],
  ['a Blob', new Blob([new Uint8Array(1e6)])],
  ['rows', { rows: many(2_000, (id) => ({ id, tags: [], body: { text: text(300) } })) }],
  ['rows of two kinds in turn', many(2_048, (id) => text(id % 2 ? 1_000 : 0))],
  ['one large field among many', { ...many(200, () => ({})), last: { text: text(1e6) } }],
  ['a wide object', Object.fromEntries(many(5_000, (id) => [`key${id}`, text(200)]))],
  ['a Map', new Map(many(5_000, (id) => [id, text(200)]))],
  ['a Set', new Set(many(1_000, () => new ArrayBuffer(1_000)))],
  ['a class instance', new Order()],
  ['a cycle', cycle()],
  ['a value from another realm', runInNewContext('new Map([[1, new ArrayBuffer(1e6)]])')],
  ['an answer with a socket', { data: text(1e6), socket: Object.assign(new Socket(), { pool: text(1e7) }) }],
  ['an answer that is a stream', Object.assign(new Socket(), { body: text(1e6) })],
])('%s of about 1 MB is estimated as that', (_, value) => {
  expect(estimateSize(value)).toBeGreaterThan(0.8e6);
  expect(estimateSize(value)).toBeLessThan(1.4e6);
});

test('no getter is called, and neither a revoked proxy nor a very deep value throws', () => {
  const get = vi.fn();
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const deep = many(100_000, () => 0).reduce((next) => ({ next }), {});
  const value = Object.defineProperty({ proxy, deep, text: text(1_000) }, 'lazy', { get, enumerable: true });
  expect(estimateSize(value)).toBeGreaterThan(1_000);
  expect(get).not.toHaveBeenCalled();
});

test('of a million rows, at most about a thousand are read, once samples have proved right', () => {
  let reads = 0;
  const rows = new Proxy(Array(1e6).fill('row'), {
    get(target, key) {
      reads++;
      return target[key];
    },
  });
  const sizes = new SizeEstimator({ ...seededClock(), random: () => 0.5 });
  for (let call = 0; call < 8; call++) sizes.sizeOf(rows);
  expect(reads).toBeLessThan(8 * 17_000);
  reads = 0;
  expect(sizes.sizeOf(rows)).toBeGreaterThan(2e7);
  expect(reads).toBeLessThan(1_100);
});

const rows = (make = () => '') => many(1_000, (id) => ({ id, lines: [{ note: make(id) }, { note: '' }] }));
const oneHuge = rows((id) => (id === 617 ? text(4e6) : ''));

test.each([
  ['one huge row', oneHuge, 4e6],
  ['one huge string', many(1_000, (id) => text(id === 617 ? 4e6 : 0)), 4e6],
  ['a few large rows', { page: { rows: rows((id) => text(id % 97 ? 0 : 4e5)) } }, 4.4e6],
  ['a Map whose last entry is huge', new Map(many(1_000, (id) => [id, text(id === 999 ? 4e6 : 0)])), 4e6],
  ['rows that share one large object', Array(1_000).fill({ text: text(4e6) }), 4e6],
])('a value with %s is sized right every time', (_, value, bytes) => {
  const sizes = new SizeEstimator(seededClock());
  const estimates = many(40, () => sizes.sizeOf(value));
  expect(Math.min(...estimates)).toBeGreaterThan(bytes);
  expect(Math.max(...estimates)).toBeLessThan(1.2 * bytes);
});

test('when even rows give way to uneven ones, a check finds that out, and no sample is scaled up from the huge row', () => {
  const sizes = new SizeEstimator(seededClock());
  const even = rows();
  for (let call = 0; call < 20; call++) sizes.sizeOf(even);
  let bytes = 0;
  for (let call = 0; bytes < 4e6 && call < 2_000; call++) bytes = sizes.sizeOf(oneHuge);
  const estimates = [bytes, ...many(40, () => sizes.sizeOf(oneHuge))];
  expect(Math.min(...estimates)).toBeGreaterThan(4e6);
  expect(Math.max(...estimates)).toBeLessThan(4.8e6);
});
