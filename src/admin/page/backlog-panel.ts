import type { BacklogFigures, BacklogView } from '../backlog-views.js';
import { countdown, duration, figure, size } from '../wording.js';
import { element, showText } from './dom.js';
import { EntryBrowser } from './entry-browser.js';
import { EntryTracker } from './entry-tracker.js';
import { type Fact, factList } from './facts.js';
import type { View } from './keyed-list.js';

/** One backlog: how much it holds, when it will be empty, its entries, and what came of those that were retried. */
export function backlogPanel({ name, circuit, onlyStores, isPartitioned }: BacklogView): View<BacklogView> {
  const isUsed = circuit !== undefined || onlyStores === true;
  const heading = element('h3', { tabindex: '-1' }, 'Backlog ');
  if (name !== circuit) heading.append(element('span', { class: 'name' }, name));
  const problem = element('p', { class: 'problem' });
  const facts = factList();
  const followed = new EntryTracker('What came of it', heading);
  const entries = new EntryBrowser(
    { backlog: name, isUsed, follow: (id) => followed.add(id, name) },
    isPartitioned,
    heading,
  );
  return {
    root: element('section', { class: 'backlog' }, heading, problem, facts.root, followed.root, entries.root),
    update({ stats, problem: cause }) {
      showText(problem, stats ? undefined : `Its store cannot be read, so any figures here are old: ${cause}`);
      if (!stats) return;
      facts.update(backlogFacts(stats, isUsed));
      entries.update(stats);
    },
    dispose() {
      entries.dispose();
      followed.clear();
    },
  };
}

/** Writes that only pass through the store leave every figure as it is. */
function backlogFacts(stats: BacklogFigures, isUsed: boolean): Fact[] {
  const { waiting, scheduled, dead, bytes, oldestAge } = stats;
  return [
    { label: 'Pending', value: figure(waiting), isAlarming: !isUsed && waiting > 0 },
    { label: 'Time left', value: isUsed ? timeLeft(stats) : 'Not replayed' },
    { label: 'Oldest', value: waiting === 0 || oldestAge === undefined ? '–' : duration(oldestAge) },
    ...(bytes === undefined ? [] : [{ label: 'Size', value: size(waiting + scheduled + dead === 0 ? 0 : bytes) }]),
    ...(scheduled > 0 ? [{ label: 'Scheduled', value: figure(scheduled) }] : []),
    { label: 'Dead', value: figure(dead), isAlarming: dead > 0 },
  ];
}

function timeLeft({ waiting, paused, timeLeft }: BacklogFigures): string {
  if (paused) return 'Paused';
  if (waiting === 0) return 'Caught up';
  return timeLeft ? `About ${countdown(timeLeft)}` : 'Not draining';
}
