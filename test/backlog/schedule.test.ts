import { expect, test } from 'vitest';
import { claimRequest, keepsLease, nextStartAt, ReplayState } from '../../dist/backlog/policy/schedule.js';

const NOW = 100_000;
const CLOSED = { state: 'closed', isCutOff: false, isDisposed: false };
const OPEN = { ...CLOSED, state: 'open' };
const NO_GAP = { gap: undefined, endsAt: -Infinity };

const stateWith = (fields) => Object.assign(new ReplayState(), fields);

test.each([
  ['at once when an entry is ready', { ready: 1 }, CLOSED, NOW],
  ['not while another process has the lease', { ready: 1, lease: 'theirs' }, CLOSED, Infinity],
  ['not for an entry that is backing off', { isAnyBackingOff: true }, CLOSED, Infinity],
  ['not for such an entry as a probe either', { isAnyBackingOff: true }, OPEN, Infinity],
  ['not in a cut-off process', { ready: 1, attendedAt: NOW - 2_999 }, { ...OPEN, isCutOff: true }, Infinity],
  ['in a cut-off process if nobody replays', { ready: 1, attendedAt: NOW - 3_000 }, { ...OPEN, isCutOff: true }, NOW],
])('a delivery starts %s', (_, fields, circuit, expected) => {
  expect(nextStartAt(stateWith(fields), NO_GAP, circuit, NOW)).toBe(expected);
});

test('a probe claims the least tried entry', () => {
  const orderFor = (isProbe) => claimRequest(stateWith({ permits: [{ isProbe }] }), NO_GAP, CLOSED).order;
  expect([orderFor(false), orderFor(true)]).toEqual(['oldest', 'least-tried']);
});

test('the lease is kept only while there is work, the circuit is closed and no gap is running', () => {
  expect(keepsLease(stateWith({ lease: 'ours', ready: 1 }), NO_GAP, CLOSED, NOW)).toBe(true);
  expect(keepsLease(stateWith({ lease: 'ours', ready: 0 }), NO_GAP, CLOSED, NOW)).toBe(false);
  expect(keepsLease(stateWith({ lease: 'ours', ready: 1 }), NO_GAP, OPEN, NOW)).toBe(false);
  expect(keepsLease(stateWith({ lease: 'ours', ready: 1 }), { endsAt: NOW + 1 }, CLOSED, NOW)).toBe(false);
});
