import { describe, expect, test } from 'vitest';
import { ceilingAfter, ceilingAt } from '../../dist/pacer/ceiling.js';
import { Overload } from '../../dist/pacer/overload.js';
import { Search } from '../../dist/pacer/search.js';

const NOTHING_KNOWN = { peak: 0, latency: undefined, operations: new Map(), variance: 0, samples: 0 };
const newSearch = (usual = NOTHING_KNOWN) => new Search(usual, 0, undefined, 0);
const queueing = (workers, latency) => (level) => latency * Math.max(level / workers, 1);

/** Plays rounds against a service whose latency is a function of the calls in flight, and returns the limits. */
function play(search, latencyAt, rounds, { ceiling = 1_000, timeout = Infinity } = {}) {
  return Array.from({ length: rounds }, () => {
    const level = Math.floor(search.dip ?? search.limit);
    const reading = { samples: Math.max(level, 3), level, usualLatency: 1, slowdown: latencyAt(level), variance: 0 };
    search.endRound(reading, { ceiling, timeout }, 0);
    return search.limit;
  });
}

function settledOn(service) {
  const search = newSearch();
  play(search, service, 60);
  return search;
}

describe('the limit', () => {
  test('nearly doubles each round while latency shows no queue, up to the ceiling', () => {
    const limits = play(newSearch(), () => 50, 14, { ceiling: 300 });
    expect(limits[9]).toBeGreaterThan(150);
    expect(limits.at(-1)).toBe(300);
  });

  test('triples up to the remembered peak', () => {
    expect(play(newSearch({ ...NOTHING_KNOWN, peak: 50 }), () => 50, 3)).toEqual([6, 18, 50]);
  });

  test.each([4, 20, 300])('settles at a short queue on %i workers, and never floods them', (workers) => {
    const limits = play(newSearch(), queueing(workers, 50), 200);
    expect(Math.max(...limits)).toBeLessThan(2.5 * workers);
    expect(Math.min(...limits.slice(50))).toBeGreaterThan(1.2 * workers);
    expect(Math.max(...limits.slice(50))).toBeLessThan(1.7 * workers);
  });

  test.each([
    ['four times slower', 200],
    ['four times faster', 12.5],
  ])('finds the same workers again when they become %s', (_, latency) => {
    const limit = play(settledOn(queueing(40, 50)), queueing(40, latency), 80).at(-1);
    expect(limit).toBeGreaterThan(45);
    expect(limit).toBeLessThan(70);
  });

  test('climbs on after first calls that were quick by luck', () => {
    const search = newSearch();
    play(search, () => 10, 2);
    expect(play(search, () => 100, 16).at(-1)).toBeGreaterThan(100);
  });

  test('loses under a third to one spoilt round, and wins it back', () => {
    const search = settledOn(queueing(40, 50));
    while (search.dip) play(search, queueing(40, 50), 1);
    const before = search.limit;
    expect(play(search, () => 5_000, 1)[0]).toBeGreaterThan((2 * before) / 3);
    expect(play(search, queueing(40, 50), 10).at(-1)).toBeGreaterThan(50);
  });

  test('does not flood the service after a dip that a pause has spoilt', () => {
    const search = settledOn(queueing(40, 50));
    while (!search.dip) play(search, queueing(40, 50), 1);
    play(search, () => 500, 1);
    expect(Math.max(...play(search, queueing(40, 50), 20))).toBeLessThan(2.5 * 40);
  });

  test('does not flood the service after a spoilt dip that checks the end of the climb', () => {
    const search = newSearch();
    while (!search.dip) play(search, queueing(40, 50), 1);
    play(search, () => 150, 1);
    expect(search.baseline.slowdown).toBeLessThanOrEqual(1.5 * 50);
    expect(Math.max(...play(search, queueing(40, 50), 20))).toBeLessThan(3 * 40);
  });

  test('keeps the queue shorter when it could make calls time out', () => {
    const limits = play(newSearch(), queueing(100, 8_000), 60, { timeout: 10_000 });
    expect(Math.max(...limits)).toBeGreaterThan(100);
    expect(Math.max(...limits)).toBeLessThan(135);
  });
});

describe('the cap for a service that sheds load', () => {
  /** Counts calls one after the other with 50 in flight, of which those for which `isUnserved` holds are unserved. */
  function count(overload, calls, isUnserved, from = 0) {
    for (let order = from + 1; order <= from + calls; order++) {
      if (isUnserved(order)) overload.unserved(order, 50, 49);
      else overload.served();
    }
  }

  test('comes with the third rejection in a row, at the calls that the service still holds, and then lifts', () => {
    const overload = new Overload();
    count(overload, 2, () => true);
    expect(overload.cap).toBe(Infinity);
    count(overload, 1, () => true, 2);
    expect(overload.cap).toBe(49);
    count(overload, 60, () => false, 3);
    expect(overload.cap).toBe(53);
    count(overload, 240, () => false, 63);
    expect(overload.cap).toBe(149);
  });

  test('does not come with a steady 20% of failures, but with a run on top of them', () => {
    const overload = new Overload();
    count(overload, 5_000, (order) => order % 5 === 0);
    expect(overload.cap).toBe(Infinity);
    count(overload, 10, () => true, 5_000);
    expect(overload.cap).toBe(49);
  });

  test('does not come with scattered rejections of a burst, though they all arrive before any answer', () => {
    const overload = new Overload();
    for (let order = 20; order <= 400; order += 20) overload.unserved(order, order, 399);
    expect(overload.cap).toBe(Infinity);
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
