import type { BacklogView } from '../backlog-views.js';
import type { CircuitView, Sample } from '../views.js';
import { backlogPanel } from './backlog-panel.js';
import { badge } from './badge.js';
import { changeList } from './change-list.js';
import { chart } from './chart.js';
import { hold, release, reset } from './circuit-actions.js';
import { circuitFacts } from './circuit-facts.js';
import { button, element, handOverFocus, setText, showText } from './dom.js';
import { factList } from './facts.js';
import { KeyedList, type View } from './keyed-list.js';
import { CALLS, PENDING } from './series.js';
import { duration, timeOfDay } from './wording.js';

/** A circuit with its backlogs, at the gateway's time `now`. */
export interface Situation {
  readonly circuit: CircuitView;
  readonly backlogs: readonly BacklogView[];
  readonly now: number;
}

/** All about one circuit. Folded, it still has the state, the reason and the buttons. */
export class CircuitCard implements View<Situation> {
  readonly root: HTMLElement;
  readonly #toggle: HTMLButtonElement;
  readonly #hold: HTMLButtonElement;
  readonly #release: HTMLButtonElement;
  readonly #badge = badge();
  readonly #url = element('span', { class: 'url' });
  readonly #reason = element('span', { class: 'reason' });
  readonly #age = element('span');
  readonly #facts = factList();
  readonly #calls = chart("Calls a second and the pacer's limit, over the last minutes", CALLS);
  readonly #pending = chart('Pending entries, over the last minutes', PENDING);
  readonly #waiting = element('section', {}, element('h3', {}, 'Waiting for the service'), this.#pending.root);
  readonly #changes = changeList();
  readonly #backlogs = new KeyedList<BacklogView>(element('div'), ({ name }) => name, backlogPanel);
  readonly #body = element('div', { class: 'body' });

  constructor(name: string, isUnfolded: boolean) {
    this.#toggle = button(name, () => this.fold(!this.#body.hidden), 'toggle');
    this.#hold = button('Hold…', () => hold(name));
    this.#release = button('Release', () => release(name), 'primary');
    const resetButton = button('Reset…', () => reset(name));
    const header = element(
      'header',
      {},
      this.#badge.root,
      element('div', { class: 'title' }, element('h2', {}, this.#toggle), this.#url),
      element('p', { class: 'why' }, this.#reason, this.#age),
      element('div', { class: 'buttons' }, this.#release, this.#hold, resetButton),
    );
    const calls = element('section', {}, element('h3', {}, 'Calls a second'), this.#calls.root);
    this.#body.append(
      element(
        'div',
        { class: 'columns' },
        element('section', {}, element('h3', {}, 'Circuit'), this.#facts.root),
        this.#changes.root,
      ),
      element('div', { class: 'columns' }, calls, this.#waiting),
      this.#backlogs.root,
    );
    this.root = element('article', { class: 'card circuit', 'aria-label': name }, header, this.#body);
    this.fold(!isUnfolded);
  }

  update({ circuit, backlogs, now }: Situation): void {
    this.root.dataset.state = circuit.state;
    this.#badge.update(circuit);
    showText(this.#url, circuit.url === circuit.name ? undefined : circuit.url);
    const { reason, at } = (!circuit.hold && circuit.opening) || { reason: circuit.reason, at: now - circuit.age };
    setText(this.#reason, reason);
    setText(this.#age, `since ${timeOfDay(at)}, for ${duration(now - at)}`);
    if (!circuit.hold) handOverFocus(this.#release, this.#hold);
    this.#release.hidden = !circuit.hold;
    this.#facts.update(circuitFacts(circuit));
    this.#changes.update(circuit.changes);
    this.#waiting.hidden = backlogs.length === 0;
    this.#backlogs.update(backlogs);
    if (circuit.history) {
      this.#calls.update(circuit.history);
      this.#pending.update(upToDate(circuit.history, backlogs, now));
    }
  }

  /** Unfolds it, and takes the reader there. */
  reveal(): void {
    this.fold(false);
    this.#toggle.focus({ preventScroll: true });
    this.root.scrollIntoView();
  }

  dispose(): void {
    this.#calls.dispose?.();
    this.#pending.dispose?.();
    this.#backlogs.update([]);
  }

  fold(isFolded: boolean): void {
    this.#body.hidden = isFolded;
    this.#toggle.ariaExpanded = String(!isFolded);
  }
}

/** Samples lag by a second or two, and the chart should end on the figure that stands below it. */
function upToDate(history: readonly Sample[], backlogs: readonly BacklogView[], now: number): readonly Sample[] {
  const last = history.at(-1);
  if (!last || backlogs.some(({ stats }) => !stats)) return history;
  const pending = backlogs.reduce((sum, { stats }) => sum + (stats?.pending ?? 0), 0);
  return [...history.slice(0, -1), { ...last, at: now, pending }];
}
