import type { Change } from '../views.js';
import { sentence, timeOfDay } from '../wording.js';
import { element } from './dom.js';
import { KeyedList, type View } from './keyed-list.js';

/** A circuit's recent changes, the latest first. */
export function changeList(): View<readonly Change[]> {
  // It scrolls, so a keyboard must be able to reach it.
  const list = element('ol', { class: 'changes', tabindex: '0', 'aria-label': 'Recent changes' });
  const rows = new KeyedList<Change>(list, (change) => JSON.stringify(change), row);
  const none = element('p', { class: 'quiet', hidden: '' }, 'This process has seen none.');
  return {
    root: element('section', {}, element('h3', {}, 'Recent changes'), list, none),
    update(changes) {
      rows.update(changes);
      list.hidden = changes.length === 0;
      none.hidden = changes.length > 0;
    },
  };
}

function row({ at, to, reason, isHeld, part }: Change): View<Change> {
  const time = element('time', { datetime: new Date(at).toISOString() }, timeOfDay(at));
  const state = element(
    'span',
    { class: isHeld ? 'state troubled' : 'state', 'data-state': to },
    sentence(isHeld ? `held ${to}` : to),
  );
  const what = part === undefined ? [reason] : [element('code', {}, part), ': ', reason];
  return { root: element('li', {}, time, state, element('span', {}, ...what)), update() {} };
}
