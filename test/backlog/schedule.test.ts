import { expect, test } from 'vitest';
import { FULL_PACE, paceAfter } from '../../dist/backlog/policy/pace.js';
import { claimRequest, keepsLease, nextStartAt, ReplayState } from '../../dist/backlog/policy/schedule.js';

const NOW = 100_000;
const CLOSED = { state: 'closed', isCutOff: false, isDisposed: false };
const OPEN = { ...CLOSED, state: 'open' };

const stateWith = (fields) => Object.assign(new ReplayState(), fields);
const paceAfterAll = (...meanings) =>
  meanings.reduce((pace, meaning) => paceAfter(pace, pace, meaning, NOW), FULL_PACE);

test.each([
  ['at once when an entry is ready', { ready: 1 }, CLOSED, NOW],
  ['not while another process has the lease', { ready: 1, lease: 'theirs' }, CLOSED, Infinity],
  ['not for an entry that is backing off', { isAnyBackingOff: true }, CLOSED, Infinity],
  ['for an entry that is backing off, if a probe is needed', { isAnyBackingOff: true }, OPEN, NOW],
  ['not in a cut-off process', { ready: 1, attendedAt: NOW - 2_999 }, { ...OPEN, isCutOff: true }, Infinity],
  ['in a cut-off process if nobody replays', { ready: 1, attendedAt: NOW - 3_000 }, { ...OPEN, isCutOff: true }, NOW],
])('a delivery starts %s', (_, fields, circuit, expected) => {
  expect(nextStartAt(stateWith(fields), FULL_PACE, circuit, NOW)).toBe(expected);
});

test('the third redirect in a row pauses the replay for 5 s, and a delivery ends the pause', () => {
  const startAfter = (...meanings) => nextStartAt(stateWith({ ready: 1 }), paceAfterAll(...meanings), CLOSED, NOW);

  expect(startAfter('redirected', 'redirected')).toBe(NOW);
  expect(startAfter('redirected', 'redirected', 'redirected')).toBe(NOW + 5_000);
  expect(startAfter('redirected', 'redirected', 'redirected', 'delivered')).toBe(NOW);
});

test('a probe claims the least tried entry, and a run of denials both ends of the queue in turn', () => {
  const orderAfter = (denials, isProbe = false) =>
    claimRequest(stateWith({ permits: [{ isProbe }] }), paceAfterAll(...Array(denials).fill('denied')), CLOSED).order;

  expect([2, 3, 4, 5].map((denials) => orderAfter(denials))).toEqual(['oldest', 'newest', 'oldest', 'newest']);
  expect(orderAfter(3, true)).toBe('least-tried');
});

test('the lease is kept only while there is work and the circuit is closed', () => {
  expect(keepsLease(stateWith({ lease: 'ours', ready: 1 }), CLOSED, NOW)).toBe(true);
  expect(keepsLease(stateWith({ lease: 'ours', ready: 0 }), CLOSED, NOW)).toBe(false);
  expect(keepsLease(stateWith({ lease: 'ours', ready: 1 }), OPEN, NOW)).toBe(false);
});
