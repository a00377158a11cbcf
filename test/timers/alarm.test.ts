import { expect, test } from 'vitest';
import { Alarm } from '../../dist/support/alarm.js';
import { seededClock } from '../support/clock.js';

/** An alarm whose timers fire only when the test says so. */
function alarmWithLooseTimers() {
  const world = { now: 0, timers: [], rings: [] };
  const clock = {
    now: () => world.now,
    setTimeout: (callback, ms) => world.timers.push({ callback, ms }),
    clearTimeout() {},
  };
  return { world, alarm: new Alarm(clock, (now) => world.rings.push(now)) };
}

test('an alarm rings once, at the earliest time it was set for', () => {
  const clock = seededClock();
  const rings = [];
  const alarm = new Alarm(clock, (now) => rings.push(now));
  for (const at of [50, 20, 30]) alarm.set(at, 0);
  clock.advance(100);
  expect(rings).toEqual([20]);
});

test('a timer that fires early does not ring the alarm', () => {
  const { world, alarm } = alarmWithLooseTimers();
  alarm.set(10, 0);
  world.now = 9.5;
  world.timers[0].callback();
  expect(world.rings).toEqual([]);
  world.now = 10;
  world.timers[1].callback();
  expect(world.rings).toEqual([10]);
});

test('a time further off than a timer can hold is reached in steps', () => {
  const { world, alarm } = alarmWithLooseTimers();
  alarm.set(2 ** 32, 0);
  expect(world.timers[0].ms).toBe(2 ** 31 - 1);
});

test('an overdue timer is replaced, but not again by each of the calls that follow', () => {
  const { world, alarm } = alarmWithLooseTimers();
  alarm.set(10, 0);
  for (world.now = 11; world.now < 50; world.now++) alarm.set(world.now + 10, world.now);
  expect(world.timers.map(({ ms }) => ms)).toEqual([10, 0]);
});

test('an alarm rings on a clock whose offset makes the last of its wait too small to add', () => {
  const manual = seededClock(0.1);
  const clock = { ...manual, now: () => manual.now() - 1_234_567.7 };
  let rings = 0;
  for (let wait = 0.1; wait < 5; wait += 0.1) {
    new Alarm(clock, () => rings++).set(clock.now() + wait, clock.now());
    manual.advance(wait + 0.01);
  }
  expect([rings, manual.timers]).toEqual([50, 0]);
});
