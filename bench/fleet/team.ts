import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { machineTime } from '../machine.js';
import type { Account, Order, Part } from './member.js';

/** A part whose times count from its start. */
export type Role = Omit<Part, 'name' | 'until'>;

/** Plays one role in each process, on a new circuit. */
export type Play = (roles: readonly Role[], ms: number) => Promise<Account[]>;

/** Runs `use` with `size` processes on the store at `address`. */
export async function withTeam<T>(address: string, size: number, use: (play: Play) => Promise<T>): Promise<T> {
  const script = fileURLToPath(new URL('./member.ts', import.meta.url));
  const members = Array.from({ length: size }, () => fork(script, [address]));
  const exits = members.map((member) => once(member, 'exit'));
  const crash = Promise.race(exits).then(() => Promise.reject(new Error('a process of the fleet has exited')));
  try {
    return await Promise.race([use((roles, ms) => play(members, roles, ms)), crash]);
  } finally {
    for (const member of members) member.kill();
    await Promise.all(exits);
  }
}

async function play(members: readonly ChildProcess[], roles: readonly Role[], ms: number): Promise<Account[]> {
  const name = crypto.randomUUID();
  await Promise.all(members.map((member) => ask(member, { join: name })));
  const start = machineTime();
  return Promise.all(
    roles.map(({ failsFrom, ...role }, index) => {
      const part = {
        ...role,
        name,
        until: start + ms,
        ...(failsFrom !== undefined && { failsFrom: start + failsFrom }),
      };
      return ask<Account>(members[index] as ChildProcess, part);
    }),
  );
}

async function ask<Answer>(member: ChildProcess, order: Order): Promise<Answer> {
  member.send(order);
  const [answer] = await once(member, 'message');
  return answer as Answer;
}
