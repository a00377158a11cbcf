import type { EntryFilter } from '../../index.js';
import type { EntryRowView, EntryView } from '../backlog-views.js';
import { count, duration, size } from '../wording.js';
import { backlogApi } from './backlog-client.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import { actionsOf, changeEntry, type EntrySource, LABELS } from './entry-actions.js';
import type { View } from './keyed-list.js';

/**
 * One stored entry. `nextFocus` gets the focus if the row is removed while it has the focus.
 * With `narrow`, its key and its partition are buttons that filter the list.
 */
export function entryRow(
  source: EntrySource,
  first: EntryRowView,
  nextFocus: HTMLElement,
  narrow?: (filter: EntryFilter) => void,
): View<EntryRowView> {
  const { id } = first;
  let shown = first;
  const label = (filter: () => EntryFilter) => (narrow ? button('', () => narrow(filter()), 'link') : element('span'));
  const key = label(() => ({ key: shown.key, partition: shown.partition }));
  const partition = label(() => ({ partition: shown.partition }));
  const preview = element('p', { class: 'preview' });
  const error = element('span', { class: 'error' });
  const answer = element('samp');
  const history = element('span');
  const about = element('p', { class: 'about' }, element('code', {}, id), partition, key, history);

  const buttons = element('div', { class: 'buttons', role: 'group', 'aria-label': `Entry ${id}` });
  for (const action of actionsOf(source))
    buttons.append(button(LABELS[action], () => changeEntry(action, source, shown)));

  const text = element(
    'div',
    {},
    preview,
    element('p', { class: 'result' }, error, ' ', answer),
    about,
    details(source.backlog, id),
  );
  const root = element('li', { class: 'entry' }, text, buttons);
  return {
    root,
    update(entry) {
      shown = entry;
      root.dataset.entry = entry.state;
      showText(preview, entry.preview);
      setText(error, lastAttempt(entry));
      showText(answer, entry.answer);
      showText(key, entry.key && `key ${entry.key}`);
      showText(partition, entry.partition && `partition ${entry.partition}`);
      setText(history, `${entry.state}, ${count(entry.attempts, 'attempt')}, ${duration(entry.age)} old`);
    },
    dispose: () => handOverFocus(root, nextFocus),
  };
}

/** A retry clears the count of attempts, and keeps the last error. */
function lastAttempt({ state, attempts, lastError }: EntryRowView): string {
  if (lastError === undefined) return 'No attempt has ended yet';
  return state === 'pending' && attempts === 0 ? `Retried after ${lastError}` : lastError;
}

function details(backlog: string, id: string): HTMLElement {
  const text = element('pre', {}, 'Reading…');
  const root = element('details', {}, element('summary', {}, 'Details'), text);
  root.addEventListener('toggle', async () => {
    if (root.open) setText(text, await backlogApi.entry(backlog, id).then(describe, (error: Error) => error.message));
  });
  return root;
}

function describe(entry: EntryView): string {
  return describePayload(entry) + (entry.answer ? `\n\nThe service answered:\n${entry.answer}` : '');
}

function describePayload({ request, shown, notShown }: EntryView): string {
  if (!request) return notShown ?? (typeof shown === 'string' ? shown : JSON.stringify(shown, undefined, 2));
  const headers = request.headers.map(([name, value]) => `${name}: ${value}`);
  return [`${request.method} ${request.path}`, ...headers, '', `(a body of ${size(request.bodyBytes)})`].join('\n');
}
