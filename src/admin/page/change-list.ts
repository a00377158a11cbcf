import type { Change } from '../views.js';
import { element } from './dom.js';
import { KeyedList, type View } from './keyed-list.js';
import { sentence, timeOfDay } from './wording.js';

/** A circuit's recent changes, the latest first. */
export function changeList(): View<readonly Change[]> {
  // It scrolls, so a keyboard must be able to reach it.
  const list = element('ol', { class: 'changes', tabindex: '0', 'aria-label': 'Recent changes' });
  const rows = new KeyedList<Change>(list, ({ at, from, to }) => `${at} ${from} ${to}`, row);
  const none = element('p', { class: 'quiet' }, 'None since the gateway started.');
  return {
    root: element('section', {}, element('h3', {}, 'Recent changes'), list, none),
    update(changes) {
      rows.update(changes);
      list.hidden = changes.length === 0;
      none.hidden = changes.length > 0;
    },
  };
}

function row({ at, to, reason }: Change): View<Change> {
  const time = element('time', { datetime: new Date(at).toISOString() }, timeOfDay(at));
  const state = element('span', { class: 'state', 'data-state': to }, sentence(to));
  return { root: element('li', {}, time, state, element('span', {}, reason)), update() {} };
}
