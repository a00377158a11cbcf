import { element, setText } from './dom.js';
import { KeyedList } from './keyed-list.js';

export interface Fact {
  readonly label: string;
  readonly value: string;
  readonly note?: string;
  readonly isAlarming?: boolean;
}

/** A row of labelled figures. */
export function factList(): KeyedList<Fact> {
  return new KeyedList<Fact>(
    element('dl', { class: 'facts' }),
    ({ label }) => label,
    ({ label }) => {
      const value = element('dd', { class: 'value' });
      const note = element('dd', { class: 'note' });
      const root = element('div', {}, element('dt', {}, label), value, note);
      return {
        root,
        update(fact) {
          setText(value, fact.value);
          setText(note, fact.note ?? '');
          root.classList.toggle('alarming', fact.isAlarming ?? false);
        },
      };
    },
  );
}
