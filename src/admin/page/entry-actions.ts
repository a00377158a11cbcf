import { backlogApi, type Selection } from './backlog-client.js';
import { confirmed } from './dialog.js';
import { element } from './dom.js';
import { perform } from './outcome.js';
import { count } from './wording.js';

export async function retry(backlog: string, which: Selection): Promise<void> {
  const effect = `This sends ${describe(which)} of ${backlog} to the service again.`;
  const title = 'id' in which ? 'Retry this entry?' : 'Retry all dead entries?';
  if (!(await confirmed({ title, content: [element('p', {}, effect)], verb: 'Retry' }))) return;
  await perform(async () => `${entries(await backlogApi.retry(backlog, which))} queued again.`);
}

export async function drop(backlog: string, which: Selection): Promise<void> {
  const effect = `This deletes ${describe(which)} from ${backlog}, undelivered. It cannot be undone.`;
  const title = 'id' in which ? 'Drop this entry?' : 'Drop all dead entries?';
  const content = [element('p', {}, effect)];
  if (!(await confirmed({ title, content, verb: 'Drop for good', isDestructive: true }))) return;
  await perform(async () => `${entries(await backlogApi.drop(backlog, which))} dropped.`);
}

function describe(which: Selection): string {
  return 'id' in which ? `the entry ${which.id}` : 'every dead entry';
}

function entries(changed: { readonly count: number }): string {
  return count(changed.count, 'entry', 'entries');
}
