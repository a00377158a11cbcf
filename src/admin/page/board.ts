import type { BacklogView } from '../backlog-views.js';
import type { Overview } from '../views.js';
import { figure } from '../wording.js';
import { backlogPanel } from './backlog-panel.js';
import { Card } from './card.js';
import { button, element, searchBox, showText } from './dom.js';
import { KeyedList } from './keyed-list.js';
import { type Shortcut, shortcutList } from './shortcuts.js';
import { backlogConcerns, type Situation, severityOf, situationOf, stateOf } from './situation.js';
import { Steadier } from './steadier.js';

/** With more cards than this, the healthy ones start folded, and there is a filter. */
const FEW = 3;
/** So many cards are shown at first, and as many more at each request. */
const PAGE = 50;

/** The card of the backlogs that have no circuit here. A gateway's are of the first kind, and a program's of the second. */
const UNUSED = {
  title: 'Unused backlogs',
  note: 'No route uses these any more. Their entries are kept, and are replayed if the route comes back.',
};
const STORE_ONLY = { title: 'Backlogs that only store', note: 'Other processes deliver their entries.' };

const wordsFor = (backlogs: readonly BacklogView[]) => (backlogs[0]?.onlyStores ? STORE_ONLY : UNUSED);

const nameOf = ({ headline }: Situation) => headline.name;

/** The circuits, groups and backlogs, with those in trouble first. */
export class Board {
  readonly #shortcuts = shortcutList();
  readonly #filter = searchBox('Filter by name', () => this.#draw(true));
  readonly #cards = new KeyedList<Situation, Card>(
    element('div', { class: 'cards' }),
    nameOf,
    ({ headline }) => new Card(headline, this.#order.length <= FEW),
  );
  readonly #noMatch = element('p', { class: 'quiet', hidden: '' });
  readonly #more = button('', () => {
    this.#mostShown += PAGE;
    this.#draw();
  });
  readonly #unused = new KeyedList<BacklogView>(element('div'), ({ name }) => name, backlogPanel);
  readonly #unusedTitle = element('h2');
  readonly #unusedNote = element('p', { class: 'quiet' });
  readonly #unusedCard = element(
    'article',
    { class: 'card unused', tabindex: '-1', hidden: '' },
    this.#unusedTitle,
    this.#unusedNote,
    this.#unused.root,
  );
  readonly #top = element('div', { class: 'top' }, this.#shortcuts.root, this.#filter);
  /** It is hidden until there is something true to show. */
  readonly root = element(
    'section',
    { class: 'board', 'aria-label': 'Circuits', tabindex: '-1', hidden: '' },
    ...[this.#top, this.#cards.root, this.#noMatch, this.#more, this.#unusedCard],
  );
  readonly #steadier = new Steadier(this.#cards.root);
  #overview: Overview | undefined;
  #backlogs = new Map<string | undefined, BacklogView[]>();
  #areBacklogsFresh = false;
  #order: readonly string[] = [];
  #mostShown = PAGE;

  showCircuits(overview: Overview): void {
    this.#overview = overview;
    this.root.hidden = false;
    this.#draw();
    for (const card of this.#cards.views.values()) card.refresh();
  }

  showBacklogs(backlogs: readonly BacklogView[], areFresh: boolean): void {
    this.#backlogs = new Map();
    for (const backlog of backlogs)
      this.#backlogs.set(backlog.circuit, [...this.#backlogsOf(backlog.circuit), backlog]);
    this.#areBacklogsFresh = areFresh;
    this.#draw();
  }

  #backlogsOf(circuit: string | undefined): BacklogView[] {
    return this.#backlogs.get(circuit) ?? [];
  }

  #draw(mayReorder = !this.#steadier.isInUse): void {
    if (!this.#overview) return;
    const { headlines, now } = this.#overview;
    const situations = this.#inOrder(
      headlines.map((headline) => situationOf(headline, this.#backlogsOf(headline.name), now)),
      mayReorder,
    );
    const text = this.#filter.value.trim();
    const matching = situations.filter((situation) => nameOf(situation).toLowerCase().includes(text.toLowerCase()));
    const left = matching.length - this.#mostShown;
    this.#cards.update(matching.slice(0, this.#mostShown));
    showText(this.#more, left > 0 ? `Show more (${figure(left)} not shown)` : undefined);
    showText(this.#noMatch, text && matching.length === 0 ? `No name has “${text}” in it.` : undefined);

    const unused = this.#backlogsOf(undefined);
    this.#unusedCard.hidden = unused.length === 0;
    const { title, note } = wordsFor(unused);
    this.#unusedCard.setAttribute('aria-label', title);
    showText(this.#unusedTitle, title);
    showText(this.#unusedNote, note);
    this.#unused.update(unused);

    this.#filter.hidden = situations.length <= FEW && !text;
    this.#top.hidden = situations.length + unused.length < 2 && !text;
    const shortcuts = [...situations.map((each) => this.#shortcutTo(each)), this.#shortcutToUnused(unused)];
    this.#shortcuts.update({ shortcuts, isComplete: this.#areBacklogsFresh });
  }

  /** The worst come first. Apart from that, each keeps the place that it had. */
  #inOrder(situations: Situation[], mayReorder: boolean): Situation[] {
    const places = new Map(this.#order.map((name, place) => [name, place]));
    const placeOf = (situation: Situation) => places.get(nameOf(situation)) ?? places.size;
    const rankOf = (situation: Situation) => (mayReorder ? -severityOf(situation) : 0);
    situations.sort((one, other) => rankOf(one) - rankOf(other) || placeOf(one) - placeOf(other));
    this.#order = situations.map(nameOf);
    return situations;
  }

  #shortcutTo({ headline, concerns }: Situation): Shortcut {
    const { name } = headline;
    const follow = () => {
      if (!this.#cards.views.has(name)) {
        this.#filter.value = name;
        this.#draw(true);
      }
      this.#cards.views.get(name)?.reveal();
    };
    return { name, state: stateOf(headline), concerns, follow };
  }

  #shortcutToUnused(unused: readonly BacklogView[]): Shortcut {
    const follow = () => this.#unusedCard.focus();
    return { name: wordsFor(unused).title, state: 'closed', concerns: backlogConcerns(unused), follow };
  }
}
