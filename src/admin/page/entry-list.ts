import type { EntriesView, EntryRowView } from '../backlog-views.js';
import { button, element, handOverFocus, setText } from './dom.js';
import { KeyedList, type View } from './keyed-list.js';

/** Entries, a page at a time. It calls `onTurn` when it wants the page that begins at `after`. */
export class EntryList implements View<EntriesView> {
  readonly root = element('div');
  readonly #rows: KeyedList<EntryRowView>;
  readonly #onTurn: () => void;
  readonly #nextFocus: HTMLElement;
  readonly #previous = button('Previous', () => this.#turnTo(this.#trail.slice(0, -1)));
  readonly #next = button('Next', () => this.#following && this.#turnTo([...this.#trail, this.#following]));
  readonly #place = element('span');
  readonly #pages = element('div', { class: 'pages', hidden: '' }, this.#previous, this.#place, this.#next);
  /** Where each page after the first begins, up to the one on show. */
  #trail: readonly string[] = [];
  #following: string | undefined;

  constructor(row: (entry: EntryRowView) => View<EntryRowView>, onTurn: () => void, nextFocus: HTMLElement) {
    this.#rows = new KeyedList(element('ul', { class: 'rows' }), ({ id }) => id, row);
    this.#onTurn = onTurn;
    this.#nextFocus = nextFocus;
    this.root.append(this.#rows.root, this.#pages);
  }

  get after(): string | undefined {
    return this.#trail.at(-1);
  }

  rewind(): void {
    this.#turnTo([]);
  }

  update({ entries, next }: EntriesView): void {
    const isFirst = this.#trail.length === 0;
    if (entries.length === 0 && !isFirst) {
      this.#turnTo(this.#trail.slice(0, -1));
      return;
    }
    this.#following = next;
    this.#rows.update(entries);
    setText(this.#place, `Page ${this.#trail.length + 1}`);
    // Not `disabled`, which would take the focus from the button just pressed.
    this.#previous.ariaDisabled = String(isFirst);
    this.#next.ariaDisabled = String(!next);
    if (isFirst && !next) handOverFocus(this.#pages, this.#nextFocus);
    this.#pages.hidden = isFirst && !next;
  }

  #turnTo(trail: readonly string[]): void {
    this.#trail = trail;
    this.#following = undefined;
    this.#onTurn();
  }
}
