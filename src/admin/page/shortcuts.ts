import type { StateName } from '../../index.js';
import { figure } from '../wording.js';
import { button, element, setText, showText } from './dom.js';
import { KeyedList, type View } from './keyed-list.js';

const MOST_SHOWN = 8;

export interface Shortcut {
  readonly name: string;
  readonly state: StateName;
  readonly concerns: readonly string[];
  follow(): void;
}

/** A button for each thing that needs a look. It says that nothing does only if all has been read: `isComplete`. */
export function shortcutList(): View<{ readonly shortcuts: readonly Shortcut[]; readonly isComplete: boolean }> {
  const buttons = new KeyedList<Shortcut>(element('div'), ({ name }) => name, shortcutButton);
  const note = element('p', { class: 'quiet' });
  return {
    root: element('nav', { class: 'shortcuts', 'aria-label': 'Circuits that need a look' }, buttons.root, note),
    update({ shortcuts, isComplete }) {
      const troubled = shortcuts.filter(({ concerns }) => concerns.length > 0);
      buttons.update(troubled.slice(0, MOST_SHOWN));
      if (troubled.length > MOST_SHOWN) showText(note, `and ${figure(troubled.length - MOST_SHOWN)} more below`);
      else showText(note, troubled.length === 0 && isComplete ? 'Nothing needs a look.' : undefined);
    },
  };
}

function shortcutButton({ name, follow }: Shortcut): View<Shortcut> {
  const what = element('span');
  const root = button('', follow, 'state troubled');
  root.append(element('b', { title: name }, name), what);
  return {
    root,
    update({ state, concerns }) {
      root.dataset.state = state;
      setText(what, concerns.join(', '));
    },
  };
}
