// How long after one process trips all eight are open, and that they refuse nothing while the other seven succeed.
import assert from 'node:assert/strict';
import { withSpread } from '../statistics.js';
import { onEachStore } from './places.js';
import { type Play, type Role, withTeam } from './team.js';

const SIZE = 8;
const ROUNDS = 7;
const ROUND_TAKES = 2_000;
const CALL_EVERY = 20;

const roles = (first: Role, others: Role): Role[] => [first, ...Array<Role>(SIZE - 1).fill(others)];

export async function run(): Promise<void> {
  await onEachStore((label, address) =>
    withTeam(address, SIZE, async (play) => {
      console.log(label);
      console.log(`  the others idle: all are open after ${withSpread(await spreads(play, 'idle'))} ms`);
      console.log(`  the others failing: all are open after ${withSpread(await spreads(play, 'failing'))} ms`);

      const cutOff = { callEvery: CALL_EVERY, failsFrom: 1_000 };
      const [first, ...others] = await play(roles(cutOff, { callEvery: CALL_EVERY }), 5_000);
      const refused = others.reduce((sum, account) => sum + account.refused, 0);
      console.log(`  the others succeeding: they refuse ${refused} calls, and the one that fails ${first?.refused}`);
    }),
  );
}

async function spreads(play: Play, others: 'idle' | 'failing'): Promise<number[]> {
  const samples: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    // At random, so that the outage keeps no step with the polls and tallies.
    const failing = { callEvery: CALL_EVERY, failsFrom: 200 + 500 * Math.random() };
    const accounts = await play(roles(failing, others === 'idle' ? {} : failing), ROUND_TAKES);
    const times = accounts.map(({ openedAt = Infinity }) => openedAt);
    assert.ok(times.every(Number.isFinite), 'a process never opened');
    samples.push(Math.max(...times) - Math.min(...times));
  }
  return samples;
}
