import type { EntrySummary } from '../../index.js';
import type { BacklogFigures, EntriesView } from '../backlog-views.js';
import { backlogApi } from './backlog-client.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import { drop, retry } from './entry-actions.js';
import { type EntrySource, entryRow } from './entry-row.js';
import { KeyedList, type View } from './keyed-list.js';
import { actions } from './outcome.js';
import { Poller } from './poller.js';
import { figure } from './wording.js';

const PAGE_SIZE = 10;

/** The entries that need a person, a page at a time: the dead ones, or all those of a backlog that nothing replays. */
export class EntryList implements View<BacklogFigures> {
  readonly root = element('section', { class: 'entries' });
  readonly #source: EntrySource;
  readonly #nextFocus: HTMLElement;
  readonly #heading = element('h3', { tabindex: '-1' });
  readonly #allDead = element('div', { class: 'buttons' });
  readonly #problem = element('p', { class: 'problem', hidden: '' });
  readonly #rows: KeyedList<EntrySummary>;
  readonly #previous = button('Previous', () => this.#turnTo(this.#trail.slice(0, -1)));
  readonly #next = button('Next', () => this.#after && this.#turnTo([...this.#trail, this.#after]));
  readonly #place = element('span');
  readonly #pages = element('div', { class: 'pages' }, this.#previous, this.#place, this.#next);
  readonly #poller = new Poller(
    () => this.#read(),
    (page) => this.#show(page),
    (error) => showText(this.#problem, `This list may be out of date. ${error.message}`),
  );
  readonly #refresh = () => void (this.#isWatching && this.#poller.refresh());
  /** Where each page after the first begins, up to the one on show. */
  #trail: readonly string[] = [];
  #after: string | undefined;
  #isWatching = false;

  /** `nextFocus` takes the focus if the list has it when it empties. */
  constructor(source: EntrySource, nextFocus: HTMLElement) {
    this.#source = source;
    this.#nextFocus = nextFocus;
    const row = ({ id }: EntrySummary) => entryRow(source, id, this.#heading);
    this.#rows = new KeyedList(element('ul'), ({ id }) => id, row);
    if (source.isUsed) this.#allDead.append(button('Retry all dead', () => retry(source.backlog, { state: 'dead' })));
    this.#allDead.append(button('Drop all dead', () => drop(source.backlog, { state: 'dead' })));
    this.root.append(element('header', {}, this.#heading, this.#allDead), this.#problem, this.#rows.root, this.#pages);
    this.root.hidden = true;
    this.#pages.hidden = true;
    actions.addEventListener('change', this.#refresh);
  }

  update({ pending, dead }: BacklogFigures): void {
    const { isUsed } = this.#source;
    const total = isUsed ? dead : dead + pending;
    setText(this.#heading, `${isUsed ? 'Dead' : 'Stored'} entries (${figure(total)})`);
    if (total === 0) {
      handOverFocus(this.root, this.#nextFocus);
      this.#rows.update([]);
    }
    this.root.hidden = total === 0;
    this.#allDead.hidden = dead === 0;
    this.#watch(this.root.offsetParent !== null);
  }

  dispose(): void {
    this.#watch(false);
    actions.removeEventListener('change', this.#refresh);
  }

  /** The store is asked only for a list that can be seen. */
  #watch(isVisible: boolean): void {
    if (isVisible === this.#isWatching) return;
    this.#isWatching = isVisible;
    if (isVisible) this.#refresh();
    else this.#poller.stop();
  }

  #read(): Promise<EntriesView> {
    const { backlog, isUsed } = this.#source;
    const state = isUsed ? 'dead' : undefined;
    return backlogApi.entries(backlog, { state, limit: String(PAGE_SIZE), after: this.#trail.at(-1) });
  }

  #turnTo(trail: readonly string[]): void {
    this.#trail = trail;
    this.#after = undefined;
    this.#refresh();
  }

  #show({ entries, next }: EntriesView): void {
    const isFirst = this.#trail.length === 0;
    if (entries.length === 0 && !isFirst) {
      this.#turnTo(this.#trail.slice(0, -1));
      return;
    }
    this.#after = next;
    this.#rows.update(entries);
    showText(this.#problem, undefined);
    setText(this.#place, `Page ${this.#trail.length + 1}`);
    // Not `disabled`, which would take the focus from the button just pressed.
    this.#previous.ariaDisabled = String(isFirst);
    this.#next.ariaDisabled = String(!next);
    this.#pages.hidden = isFirst && !next;
  }
}
