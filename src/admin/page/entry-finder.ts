import type { BacklogsView } from '../backlog-views.js';
import { element } from './dom.js';
import { EntryTracker } from './entry-tracker.js';
import type { View } from './keyed-list.js';

/** Looks up any entry by its id, in every backlog. It is hidden while there is no backlog. */
export function entryFinder(): View<BacklogsView | undefined> {
  const input = element('input', {
    type: 'search',
    'aria-label': "An entry's id",
    autocomplete: 'off',
    spellcheck: 'false',
  });
  const results = new EntryTracker('Looked up', input);
  const form = element('form', { role: 'search' }, input, element('button', {}, 'Find entry'));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    results.clear();
    if (input.value.trim()) results.add(input.value.trim());
  });
  const root = element('section', { class: 'finder', hidden: '' }, form, results.root);
  return {
    root,
    update(view) {
      root.hidden = !view?.backlogs.length;
      input.placeholder = view?.isGateway ? "An entry's id, or its 202's Location" : "An entry's id";
    },
  };
}
