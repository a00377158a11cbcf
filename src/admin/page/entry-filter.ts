import type { EntryFilter } from '../../index.js';
import { button, element, handOverFocus } from './dom.js';
import type { View } from './keyed-list.js';

/** The fields for a key and a partition. `update` fills them in, and `apply` hears what the operator chose. */
export function entryFilter(isPartitioned: boolean, apply: (filter: EntryFilter) => void): View<EntryFilter> {
  const field = (name: string) =>
    element('input', { 'aria-label': name, placeholder: name, autocomplete: 'off', spellcheck: 'false' });
  const key = field('Key');
  const partition = field('Partition');
  partition.hidden = !isPartitioned;
  let cause: string | undefined;

  const clear = button('Show all', () => apply({}));
  const submit = element('button', {}, 'Filter');
  const root = element('form', { class: 'filter' }, partition, key, submit, clear);
  root.addEventListener('submit', (event) => {
    event.preventDefault();
    apply({ cause, key: key.value.trim() || undefined, partition: partition.value.trim() || undefined });
  });
  clear.hidden = true;
  return {
    root,
    update(filter) {
      cause = filter.cause;
      key.value = filter.key ?? '';
      partition.value = filter.partition ?? '';
      if (!isNarrowed(filter)) handOverFocus(clear, submit);
      clear.hidden = !isNarrowed(filter);
    },
  };
}

export function isNarrowed(filter: EntryFilter): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}
