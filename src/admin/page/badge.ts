import type { CircuitView } from '../views.js';
import { element, setText } from './dom.js';
import type { View } from './keyed-list.js';
import { sentence } from './wording.js';

/** A circuit's state, in a word, a shape and a colour. */
export function badge(): View<CircuitView> {
  const root = element('span', { class: 'badge' });
  return {
    root,
    update({ state, hold }) {
      root.dataset.state = state;
      setText(root, hold ? `Held ${state}` : sentence(state));
    },
  };
}
