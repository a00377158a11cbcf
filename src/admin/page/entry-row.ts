import type { EntrySummary } from '../../index.js';
import { backlogApi } from './backlog-client.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import { drop, retry } from './entry-actions.js';
import type { View } from './keyed-list.js';
import { count, duration, size } from './wording.js';

export interface EntrySource {
  readonly backlog: string;
  /** Whether a route replays it. If none does, there is nothing to retry with. */
  readonly isUsed: boolean;
}

/** One stored entry. `nextFocus` gets the focus if the row is removed while it has the focus. */
export function entryRow({ backlog, isUsed }: EntrySource, id: string, nextFocus: HTMLElement): View<EntrySummary> {
  const error = element('p', { class: 'error' });
  const key = element('span');
  const history = element('span');
  const about = element('p', { class: 'about' }, element('code', {}, id), key, history);

  const buttons = element('div', { class: 'buttons', role: 'group', 'aria-label': `Entry ${id}` });
  if (isUsed) buttons.append(button('Retry', () => retry(backlog, { id })));
  buttons.append(button('Drop', () => drop(backlog, { id })));

  const root = element('li', {}, element('div', {}, error, about, storedRequest(backlog, id)), buttons);
  return {
    root,
    update(entry) {
      setText(error, entry.lastError ?? 'Not tried yet');
      showText(key, entry.key && `key ${entry.key}`);
      setText(history, `${entry.state}, ${count(entry.attempts, 'attempt')}, ${duration(entry.age)} old`);
    },
    dispose: () => handOverFocus(root, nextFocus),
  };
}

function storedRequest(backlog: string, id: string): HTMLElement {
  const text = element('pre', {}, 'Reading…');
  const root = element('details', {}, element('summary', {}, 'Request'), text);
  root.addEventListener('toggle', async () => {
    if (root.open) setText(text, await describeRequest(backlog, id).catch((error: Error) => error.message));
  });
  return root;
}

async function describeRequest(backlog: string, id: string): Promise<string> {
  const { request } = await backlogApi.entry(backlog, id);
  if (!request) return 'It is in a format that this gateway cannot read.';
  const headers = request.headers.map(([name, value]) => `${name}: ${value}`);
  return [`${request.method} ${request.path}`, ...headers, '', `(a body of ${size(request.bodyBytes)})`].join('\n');
}
