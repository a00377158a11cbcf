import { describe, expect, test } from 'vitest';
import { ceilingAfter, ceilingAt } from '../../dist/pacer/ceiling.js';
import { addToStrain, createStrain } from '../../dist/pacer/overload.js';
import { createRound, dropSample, finishSample, readRound, takeSample } from '../../dist/pacer/round.js';
import { createSearch, endRound, shed } from '../../dist/pacer/search.js';

const queueing = (workers, latency) => (level) => latency * Math.max(level / workers, 1);

/** Plays rounds against a service whose latency is a function of the calls in flight, and returns the limits. */
function play(pacer, latencyAt, rounds, { isReached = true, ceiling = 1_000, timeout = Infinity } = {}) {
  return Array.from({ length: rounds }, () => {
    const { round } = pacer;
    const level = Math.floor(round.dip ?? pacer.limit);
    round.isReached = isReached;
    endRound(pacer, { samples: round.size, latency: latencyAt(level), variance: 0, level }, { ceiling, timeout }, 0);
    return pacer.limit;
  });
}

function settledOn(service) {
  const pacer = createSearch();
  play(pacer, service, 60);
  return pacer;
}

describe('the limit', () => {
  test('nearly doubles each round while latency shows no queue, up to the ceiling', () => {
    const limits = play(createSearch(), () => 50, 12, { ceiling: 300 });
    expect(limits[0]).toBe(4);
    expect(limits[6]).toBeGreaterThan(150);
    expect(limits.at(-1)).toBe(300);
  });

  test('does not grow while it holds nothing back', () => {
    expect(play(createSearch(), () => 50, 20, { isReached: false }).at(-1)).toBe(2);
  });

  test.each([4, 20, 300])('settles at a short queue on %i workers, and never floods them', (workers) => {
    const limits = play(createSearch(), queueing(workers, 50), 200);
    expect(Math.max(...limits)).toBeLessThan(3 * workers);
    expect(Math.min(...limits.slice(50))).toBeGreaterThan(1.2 * workers);
    expect(Math.max(...limits.slice(50))).toBeLessThan(1.9 * workers);
  });

  test.each([
    ['four times slower', 200],
    ['four times faster', 12.5],
  ])('finds the same workers again when they become %s', (_, latency) => {
    const limit = play(settledOn(queueing(40, 50)), queueing(40, latency), 60).at(-1);
    expect(limit).toBeGreaterThan(50);
    expect(limit).toBeLessThan(70);
  });

  test('climbs on after first calls that were quick by luck', () => {
    const pacer = createSearch();
    play(pacer, () => 10, 2);
    expect(play(pacer, () => 100, 12).at(-1)).toBeGreaterThan(100);
  });

  test('loses at most half to one spoilt round, and wins it back', () => {
    const pacer = settledOn(queueing(40, 50));
    while (pacer.round.dip) play(pacer, queueing(40, 50), 1);
    const before = pacer.limit;
    expect(play(pacer, () => 5_000, 1)[0]).toBeGreaterThanOrEqual(before / 2);
    expect(play(pacer, queueing(40, 50), 10).at(-1)).toBeGreaterThan(50);
  });

  test('does not flood the service after a dip that a pause has spoilt', () => {
    const pacer = settledOn(queueing(40, 50));
    while (!pacer.round.dip) play(pacer, queueing(40, 50), 1);
    play(pacer, () => 500, 1);
    expect(Math.max(...play(pacer, queueing(40, 50), 20))).toBeLessThan(2.2 * 40);
  });

  test('takes small steps when a large one could make calls time out', () => {
    const limits = play(createSearch(), queueing(100, 5_000), 60, { timeout: 10_000 });
    expect(Math.max(...limits)).toBeGreaterThan(100);
    expect(Math.max(...limits)).toBeLessThan(170);
  });

  test('falls to what a shedding service still holds, creeps up from there, and then gathers speed', () => {
    const pacer = settledOn(() => 50);
    shed(pacer, 100);
    expect(Math.floor(pacer.limit)).toBe(95);
    const limits = play(pacer, () => 50, 7);
    expect(limits[0]).toBeLessThan(100);
    expect(limits.at(-1)).toBeGreaterThan(300);
  });
});

describe('a round', () => {
  test('waits for its slow calls, but counts a last straggler as its age', () => {
    const round = createRound(10);
    const samples = Array.from({ length: 10 }, () => takeSample(round, 4, 0));
    for (const sample of samples.slice(0, 8)) finishSample(sample, 100);
    expect(readRound(round, 5_000)).toBeUndefined();
    finishSample(samples[8], 100);
    expect(readRound(round, 50)).toBeUndefined();
    expect(readRound(round, 102_400).latency).toBeCloseTo(200, -1);
  });

  test('takes another sample in place of a call that failed', () => {
    const round = createRound(1);
    const failed = takeSample(round, 9, 0);
    expect(takeSample(round, 2, 0)).toBeUndefined();
    dropSample(failed);
    finishSample(takeSample(round, 2, 10), 30);
    expect(readRound(round, 40).level).toBe(2);
  });

  test('in a dip samples only calls that start low enough', () => {
    const round = createRound(3, 5);
    expect([6, 5].map((level) => takeSample(round, level, 0)?.level)).toEqual([undefined, 5]);
  });
});

describe('strain', () => {
  test('shows at the third failure in a row', () => {
    const strain = createStrain();
    expect([1, 2, 3].map(() => addToStrain(strain, false, 4))).toEqual([false, false, true]);
  });

  test('does not show in a steady 20% of failures, but in a run on top of them', () => {
    const strain = createStrain();
    const alarms = Array.from({ length: 5_000 }, (_, call) => addToStrain(strain, call % 5 > 0, 10));
    expect(alarms).not.toContain(true);
    expect(Array.from({ length: 10 }, () => addToStrain(strain, false, 10))).toContain(true);
  });
});

describe('the ceiling', () => {
  test('starts at half the limit that the service went down under, and lifts from the closing on', () => {
    const ceiling = ceilingAfter(80, undefined, 0);
    expect(ceilingAt(ceiling, 60_000)).toBe(40);
    expect(ceilingAt({ ...ceiling, since: 60_000 }, 65_000)).toBe(80);
  });

  test('lifts more slowly after a second fall near the same limit, but not after one far above it', () => {
    const first = ceilingAfter(80, undefined, 0);
    expect([80, 500].map((limit) => ceilingAfter(limit, first, 0).doublingTime)).toEqual([20_000, 5_000]);
  });

  test('is not set by an outage in which the limit held nothing back', () => {
    expect(ceilingAt(ceilingAfter(0, undefined, 0), 0)).toBe(Infinity);
  });

  test('starts over after such an outage, unless the circuit had closed an hour before', () => {
    const old = { ...ceilingAfter(80, undefined, 0), since: 0 };
    expect([3_599_999, 3_600_000].map((now) => ceilingAt(ceilingAfter(0, old, now), now))).toEqual([40, Infinity]);
  });
});
