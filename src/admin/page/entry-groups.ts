// The two summaries above a backlog's entries. A name in either is a button that narrows the list to its entries.
import type { PartitionStats } from '../../index.js';
import { duration, figure } from '../wording.js';
import { button, element, handOverFocus, setText } from './dom.js';
import { actionsOf, changeGroup, type DeadGroup, type EntrySource, LABELS } from './entry-actions.js';
import { KeyedList, type View } from './keyed-list.js';

export interface CauseGroup extends DeadGroup {
  readonly cause: string;
  readonly isChosen: boolean;
}

/** The dead entries by their cause, each with its own Retry and Drop. */
export function causeList(
  source: EntrySource,
  choose: (cause: string | undefined) => void,
  nextFocus: HTMLElement,
): View<readonly CauseGroup[]> {
  return summary<CauseGroup>(
    'By cause',
    nextFocus,
    ({ cause }) => cause,
    (first) => {
      let shown = first;
      const name = button(first.cause, () => choose(shown.isChosen ? undefined : shown.cause), 'link');
      const total = element('b');
      const buttons = element('div', { class: 'buttons', role: 'group', 'aria-label': `Cause ${first.cause}` });
      for (const action of actionsOf(source))
        buttons.append(button(LABELS[action], () => changeGroup(action, source, shown)));
      return {
        root: element('li', {}, name, total, buttons),
        update(group) {
          shown = group;
          name.ariaPressed = String(group.isChosen);
          setText(total, figure(group.count));
        },
      };
    },
  );
}

export function partitionList(
  choose: (partition: PartitionStats) => void,
  nextFocus: HTMLElement,
): View<readonly PartitionStats[]> {
  return summary<PartitionStats>(
    'Partitions furthest behind',
    nextFocus,
    ({ partition }) => partition,
    (first) => {
      let shown = first;
      const waiting = element('span');
      const dead = element('span', { class: 'error' });
      return {
        root: element(
          'li',
          {},
          button(first.partition, () => choose(shown), 'link'),
          waiting,
          dead,
        ),
        update(stats) {
          shown = stats;
          const oldest = stats.oldestAge === undefined ? '' : `, oldest ${duration(stats.oldestAge)}`;
          const facts = [
            stats.paused && 'paused',
            stats.pending > 0 && `${figure(stats.pending)} pending${oldest}`,
            stats.scheduled > 0 && `${figure(stats.scheduled)} scheduled`,
          ];
          setText(waiting, facts.filter(Boolean).join(', '));
          setText(dead, stats.dead > 0 ? `${figure(stats.dead)} dead` : '');
        },
      };
    },
  );
}

function summary<Item>(
  title: string,
  nextFocus: HTMLElement,
  keyOf: (item: Item) => string,
  create: (item: Item) => View<Item>,
): View<readonly Item[]> {
  const list = new KeyedList<Item>(element('ul'), keyOf, (item) => {
    const view = create(item);
    return { ...view, dispose: () => handOverFocus(view.root, nextFocus) };
  });
  const root = element('section', { 'aria-label': title, hidden: '' }, element('h4', {}, title), list.root);
  return {
    root,
    update(items) {
      list.update(items);
      root.hidden = items.length === 0;
    },
  };
}
