import type { Command } from 'commander';
import type { EntryView } from '../../admin/backlog-views.js';
import { operate } from '../operator/command.js';
import { span, table } from '../operator/terminal.js';
import { oneEntry, withEntryArguments } from './selection.js';

/** Adds `recloser backlog show`. */
export function addShowCommand(backlog: Command): void {
  const command = backlog.command('show').description('show an entry and its request, without credentials or body');

  operate(withEntryArguments(command), async (admin, words) => {
    const entry = await admin.get<EntryView>('api/backlogs/entry', 'attempts', await oneEntry(admin, words));
    const summary = table([
      ['Id', entry.id],
      ['State', entry.state],
      ['Age', span(entry.age)],
      ['Attempts', entry.attempts],
      ['Key', entry.key],
      ['Last error', entry.lastError],
    ]);
    return { json: entry, lines: [...summary, '', ...requestLines(entry)] };
  });
}

function requestLines({ request }: EntryView): string[] {
  if (!request) return ['Its request is in a format that this gateway cannot read.'];
  const { method, path, headers, bodyBytes } = request;
  const headerLines = headers.map(([name, value]) => `${name}: ${value}`);
  return [`${method} ${path}`, ...headerLines, '', `(a ${bodyBytes}-byte body, not shown)`];
}
