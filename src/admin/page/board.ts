import type { BacklogView } from '../backlog-views.js';
import type { CircuitsView } from '../views.js';
import { backlogPanel } from './backlog-panel.js';
import { CircuitCard, type Situation } from './circuit-card.js';
import { concerns } from './concerns.js';
import { button, element, setText } from './dom.js';
import { KeyedList, type View } from './keyed-list.js';

/** With more circuits than this, the healthy ones start folded. */
const MOST_UNFOLDED = 3;

const UNUSED = 'No route uses these any more. Their entries are kept, and are replayed if the route comes back.';

const nameOf = ({ circuit }: Situation) => circuit.name;

/** The circuits and backlogs. Cards keep their order, so that none moves under the pointer; shortcuts lead to trouble. */
export class Board {
  readonly #shortcuts = new KeyedList<Situation>(
    element('nav', { class: 'shortcuts', 'aria-label': 'Circuits that need a look' }),
    nameOf,
    (situation) => this.#shortcut(nameOf(situation)),
  );
  readonly #cards = new KeyedList<Situation, CircuitCard>(
    element('div', { class: 'cards' }),
    nameOf,
    (situation) => new CircuitCard(nameOf(situation), this.#count <= MOST_UNFOLDED || concerns(situation).length > 0),
  );
  readonly #unused = new KeyedList<BacklogView>(element('div'), ({ name }) => name, backlogPanel);
  readonly #unusedCard = element(
    'article',
    { class: 'card unused', 'aria-label': 'Unused backlogs', hidden: '' },
    element('h2', {}, 'Unused backlogs'),
    element('p', { class: 'quiet' }, UNUSED),
    this.#unused.root,
  );
  readonly root = element('div', { class: 'board' }, this.#shortcuts.root, this.#cards.root, this.#unusedCard);
  #count = 0;
  #knowsBacklogs = false;

  /** `backlogs` is missing until they have been read. */
  update({ circuits, now }: CircuitsView, backlogs: readonly BacklogView[] | undefined): void {
    const backlogsOf = (name: string | undefined) => backlogs?.filter(({ circuit }) => circuit === name) ?? [];
    const situations = circuits.map((circuit) => ({ circuit, backlogs: backlogsOf(circuit.name), now }));
    this.#count = circuits.length;
    this.#shortcuts.root.hidden = circuits.length < 2;
    const troubled = situations.filter((situation) => concerns(situation).length > 0);
    this.#shortcuts.update(troubled);
    this.#cards.update(situations);
    // A card that was made before its backlogs were read may have been folded as healthy.
    if (!this.#knowsBacklogs) for (const situation of troubled) this.#cards.views.get(nameOf(situation))?.fold(false);
    this.#knowsBacklogs = backlogs !== undefined;

    const unused = backlogsOf(undefined);
    this.#unusedCard.hidden = unused.length === 0;
    this.#unused.update(unused);
  }

  #shortcut(name: string): View<Situation> {
    const what = element('span');
    const root = button('', () => this.#cards.views.get(name)?.reveal(), 'state');
    root.append(element('b', {}, name), what);
    return {
      root,
      update(situation) {
        root.dataset.state = situation.circuit.state;
        setText(what, concerns(situation).join(', '));
      },
    };
  }
}
