import type { BacklogFigures, BacklogView } from '../backlog-views.js';
import { element, showText } from './dom.js';
import { EntryList } from './entry-list.js';
import { type Fact, factList } from './facts.js';
import type { View } from './keyed-list.js';
import { countdown, duration, figure, size } from './wording.js';

/** One backlog: how much it holds, when it will be empty, and the entries that need a person. */
export function backlogPanel({ name, circuit }: BacklogView): View<BacklogView> {
  const isUsed = circuit !== undefined;
  const heading = element('h3', { tabindex: '-1' }, 'Backlog ');
  if (name !== circuit) heading.append(element('span', { class: 'name' }, name));
  const problem = element('p', { class: 'problem' });
  const facts = factList();
  const entries = new EntryList({ backlog: name, isUsed }, heading);
  return {
    root: element('section', { class: 'backlog' }, heading, problem, facts.root, entries.root),
    update({ stats, problem: cause }) {
      showText(problem, stats ? undefined : `Its store cannot be read, so any figures here are old: ${cause}`);
      if (!stats) return;
      facts.update(backlogFacts(stats, isUsed));
      entries.update(stats);
    },
    dispose: () => entries.dispose(),
  };
}

function backlogFacts(stats: BacklogFigures, isUsed: boolean): Fact[] {
  const { pending, dead, bytes, oldestAge } = stats;
  return [
    { label: 'Pending', value: figure(pending) },
    { label: 'Time left', value: isUsed ? timeLeft(stats) : 'Not replayed' },
    { label: 'Oldest', value: oldestAge === undefined ? '–' : duration(oldestAge) },
    ...(bytes === undefined ? [] : [{ label: 'Size', value: size(bytes) }]),
    { label: 'Dead', value: figure(dead), isAlarming: dead > 0 },
  ];
}

function timeLeft({ pending, timeLeft }: BacklogFigures): string {
  if (pending === 0) return 'Caught up';
  return timeLeft === undefined ? 'Not draining' : `About ${countdown(timeLeft)}`;
}
