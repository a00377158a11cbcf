// A person who drops dead entries without having listed them is first shown what they are.
import { createInterface } from 'node:readline';
import type { CausesView } from '../../admin/backlog-views.js';
import type { EntryFilter } from '../../index.js';
import type { AdminClient } from '../operator/client.js';
import { Failure } from '../operator/failure.js';
import { printable } from '../operator/terminal.js';
import { causeTable } from './causes.js';
import { filterOf, type Seen } from './filter.js';

/** Some CI runners give a job a terminal, at which nobody would answer. */
export function canAsk(): boolean {
  return [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY) && !process.env.CI;
}

/** Resolves with what the person has agreed to drop, and throws if they decline. */
export async function confirmDrop(admin: AdminClient, name: string, filter: EntryFilter): Promise<Seen> {
  const dead = await admin.get<CausesView>('api/backlogs/causes', 'causes', { name, ...filterOf(filter) });
  if (dead.count === 0) return dead;
  process.stderr.write(`${causeTable(dead).join('\n')}\n\n`);
  const subject = `${dead.count} dead ${dead.count === 1 ? 'entry' : 'entries'} of ${printable(name)}`;
  if (await isYes(`Drop ${subject} for good? [y/N] `)) return dead;
  throw new Failure('nothing was dropped');
}

async function isYes(question: string): Promise<boolean> {
  process.stderr.write(question);
  const lines = createInterface({ input: process.stdin });
  const { value: answer = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^y(es)?$/i.test(answer.trim());
}
