// The flags that narrow a command to some entries, and `--seen`, which ties a retry or a drop to an earlier listing.
import { type Command, InvalidArgumentError } from 'commander';
import type { EntryFilter } from '../../index.js';
import type { Advice } from '../operator/command.js';

/** How many entries a listing counted, and the highest of their revisions. */
export interface Seen {
  readonly count: number;
  readonly revision: number;
}

export function withFilterFlags(command: Command): Command {
  return command
    .option('--key <key>', 'only entries with this key, given in full or as a listing shows it')
    .option('--partition <name>', 'only entries of this partition')
    .option('--cause <cause>', 'only entries whose latest failure has this cause, such as "HTTP 422"');
}

export function filterOf({ key, partition, cause }: EntryFilter): Record<keyof EntryFilter, string | undefined> {
  return { key, partition, cause };
}

export function parseSeen(text: string): Seen {
  const [, count, revision] = /^(\d+)@(\d+)$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('Give the mark that `list`, `causes` or `show` printed.');
  return { count: Number(count), revision: Number(revision) };
}

export function seenMark({ count, revision }: Seen): string {
  return `${count}@${revision}`;
}

/** The commands that retry or drop these dead entries, and no others. */
export function adviceForDead(backlog: string, filter: EntryFilter, seen: Seen): Advice {
  const flags = Object.entries(filterOf(filter)).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
  const subject = seen.count === 1 ? 'this 1 dead entry' : `these ${seen.count} dead entries`;
  return adviceToChange(`To act on ${subject}, and on none that dies later:`, [backlog, '--all-dead', ...flags], seen);
}

export function adviceToChange(heading: string, words: readonly string[], seen: Seen): Advice {
  const commands = ['retry', 'drop'].map((action) => ['backlog', action, ...words, '--seen', seenMark(seen)]);
  return { heading, commands };
}
