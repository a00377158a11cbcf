import { manualClock } from 'recloser/testing';
import { expect, test } from 'vitest';

test('timers fire in order, each at its own time, and those set together in the order they were set', () => {
  const clock = manualClock(100);
  const fired = [];
  for (const [name, ms] of [
    ['late', 30],
    ['first', 10],
    ['second', 10],
    ['not yet', 51],
  ] as const) {
    clock.setTimeout(() => fired.push([name, clock.now()]), ms);
  }
  clock.advance(50);
  expect(fired).toEqual([
    ['first', 110],
    ['second', 110],
    ['late', 130],
  ]);
  expect([clock.now(), clock.timers]).toEqual([150, 1]);
});

test('a timer set by another fires within the same advance, and a cleared one never does', () => {
  const clock = manualClock();
  const fired = [];
  const cleared = clock.setTimeout(() => fired.push('cleared'), 15);
  clock.setTimeout(() => {
    clock.clearTimeout(cleared);
    clock.setTimeout(() => fired.push(clock.now()), 10);
  }, 10);
  clock.advance(20);
  expect(fired).toEqual([20]);
});

test.each([-1, NaN, Infinity])('the clock cannot be advanced by %d', (ms) => {
  expect(() => manualClock().advance(ms)).toThrow(RangeError);
});

test('a clock without a seed leaves jitter to Math.random', () => {
  expect(manualClock().random).toBeUndefined();
});

test.each([-1, 0.5, NaN, 2 ** 32, '7'])('the seed %o is refused', (seed) => {
  expect(() => manualClock(0, { seed })).toThrow(/^seed is .*; give a whole number/);
});
