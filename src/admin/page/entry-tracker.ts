import type { FoundEntry, FoundView } from '../backlog-views.js';
import { count, sentence, timeOfDay } from '../wording.js';
import { backlogApi } from './backlog-client.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import { entryRow } from './entry-row.js';
import { KeyedList, type View } from './keyed-list.js';
import { actions } from './outcome.js';
import { Poller } from './poller.js';

const MOST_FOLLOWED = 5;

interface Sought {
  readonly id: string;
  /** Missing if it may be in any backlog. */
  readonly backlog: string | undefined;
}

/** Follows a few entries by their ids, whatever becomes of them, until they are dismissed. */
export class EntryTracker {
  readonly root: HTMLElement;
  readonly #items: KeyedList<Sought>;
  readonly #nextFocus: HTMLElement;
  #sought: readonly Sought[] = [];

  /** `nextFocus` takes the focus if the tracker has it when it is dismissed. */
  constructor(title: string, nextFocus: HTMLElement) {
    const heading = element('h3', { tabindex: '-1' }, title);
    this.#nextFocus = nextFocus;
    this.#items = new KeyedList<Sought>(
      element('div'),
      ({ id }) => id,
      (sought) => followed(sought, heading),
    );
    const header = element(
      'header',
      {},
      heading,
      button('Close', () => this.clear()),
    );
    this.root = element('section', { class: 'followed', 'aria-label': title, hidden: '' }, header, this.#items.root);
  }

  add(id: string, backlog?: string): void {
    this.#show([{ id, backlog }, ...this.#sought.filter((known) => known.id !== id)].slice(0, MOST_FOLLOWED));
  }

  clear(): void {
    handOverFocus(this.root, this.#nextFocus);
    this.#show([]);
  }

  #show(sought: readonly Sought[]): void {
    this.#sought = sought;
    this.#items.update(sought);
    this.root.hidden = sought.length === 0;
  }
}

function followed({ id, backlog }: Sought, nextFocus: HTMLElement): View<Sought> {
  const note = element('p', { class: 'note', 'aria-live': 'polite' }, 'Looking…');
  const outcomes = new KeyedList<FoundEntry>(
    element('div'),
    (entry) => entry.backlog,
    () => outcome(nextFocus),
  );
  let where = backlog;
  const show = (view: FoundView): void => {
    outcomes.update(view.found);
    showText(note, view.note);
    // Only the first read searches every backlog, and an entry that is delivered or gone is not read again.
    if (view.found.length === 1) where = view.found[0]?.backlog;
    if (view.found.every(({ state }) => state === 'delivered')) poller.stop();
  };
  const poller = new Poller(
    () => backlogApi.find(id, where),
    show,
    (error) => showText(note, error.message),
  );
  const refresh = () => void poller.refresh();
  actions.addEventListener('change', refresh);
  refresh();
  return {
    root: element('div', {}, outcomes.root, note),
    update() {},
    dispose() {
      poller.stop();
      actions.removeEventListener('change', refresh);
    },
  };
}

/** An entry's state and times, and its row for as long as it is stored. */
function outcome(nextFocus: HTMLElement): View<FoundEntry> {
  const state = element('b', { class: 'verdict', 'aria-live': 'polite' });
  const story = element('span');
  const rows = new KeyedList<Exclude<FoundEntry, { state: 'delivered' }>>(
    element('ul'),
    ({ id }) => id,
    (entry) => entryRow(entry, entry, nextFocus),
  );
  return {
    root: element('div', { class: 'found' }, element('p', {}, state, ' ', story), rows.root),
    update(entry) {
      state.dataset.entry = entry.state;
      setText(state, sentence(entry.state));
      setText(story, storyOf(entry));
      rows.update(entry.state === 'delivered' ? [] : [entry]);
    },
  };
}

function storyOf(entry: FoundEntry): string {
  const stored = `Stored in ${entry.backlog} at ${timeOfDay(entry.queuedAt)}.`;
  if (entry.state !== 'delivered') {
    const retried =
      entry.retriedAt && `Retried at ${timeOfDay(entry.retriedAt)}; its attempts and age count from then.`;
    const unused = !entry.isUsed && 'No route uses that backlog, so it is not replayed.';
    return [stored, retried, unused].filter(Boolean).join(' ');
  }
  const { id, deliveredAt = entry.queuedAt, attempts, status } = entry;
  const answer = status ? `, and the service answered ${status}` : '';
  return `${stored} The entry ${id} arrived at ${timeOfDay(deliveredAt)} after ${count(attempts, 'attempt')}${answer}.`;
}
