// The parts of a circuit or a group that have a state of their own: hosts, operations and members.
import type { StateName } from '../../index.js';
import { roleOf } from '../circuits/hosts.js';
import type { CircuitView, GroupView, Headline } from '../views.js';
import { count, countdown, figure, sentence } from '../wording.js';
import { element, setText, showText } from './dom.js';
import { circuitHeading } from './heading.js';
import { KeyedList, type View } from './keyed-list.js';

interface Part {
  readonly name: string;
  readonly state: StateName;
  readonly status: string;
  readonly notes: readonly (string | false)[];
}

export function hostList(find: HTMLInputElement): View<CircuitView> {
  const rows = partRows();
  const { root, summary } = section('Hosts', rows.root, find);
  return {
    root,
    update({ hosts = [], hostCounts }) {
      const counts = Object.entries(hostCounts ?? {}).filter(([, amount]) => amount > 0);
      const total = counts.reduce((sum, [, amount]) => sum + amount, 0);
      // A single host has nothing to add to its circuit.
      root.hidden = total < 2;
      find.hidden = total === hosts.length && !find.value;
      const roles = counts.map(([role, amount]) => `${figure(amount)} ${role}`).join(', ');
      setText(summary, total === hosts.length ? roles : `${roles}; ${figure(hosts.length)} shown`);
      rows.update(hosts.map(hostAsPart));
    },
  };
}

function hostAsPart(snapshot: NonNullable<CircuitView['hosts']>[number]): Part {
  const { host, state, reason, weight, latency, totals } = snapshot;
  const role = roleOf(snapshot);
  const notes = [
    role === 'ejected' && reason,
    role === 'serving' && weight < 1 && `at ${Math.round(100 * weight)}% of its share`,
    `${figure(totals.success)} served, ${figure(totals.failure)} failed`,
    latency !== undefined && `${figure(latency)} ms`,
  ];
  return { name: host, state, status: sentence(role), notes };
}

export function operationList(): View<CircuitView> {
  const rows = partRows();
  const { root } = section('Refused operations', rows.root);
  return {
    root,
    update({ refusedOperations = [] }) {
      root.hidden = refusedOperations.length === 0;
      rows.update(
        refusedOperations.map(({ operation, state, reason, retryAfter }) => {
          const probe = state === 'open' ? `next probe in ${countdown(retryAfter)}` : 'due for a probe';
          return { name: operation, state, status: 'Refused', notes: [reason, probe] };
        }),
      );
    },
  };
}

export function memberList(findBox: HTMLInputElement): View<{ readonly group: GroupView; readonly find: string }> {
  const rows = new KeyedList<Headline>(element('ul', { class: 'members' }), ({ name }) => name, memberRow);
  const { root, summary } = section('Circuits', rows.root, findBox);
  return {
    root,
    update({ group: { members, hasMore, troubled }, find }) {
      root.hidden = false;
      const found = hasMore ? 'more match' : `${count(members.length, 'matches', 'match')}`;
      const what = find ? found : `${troubled === 0 ? 'none needs' : count(troubled, 'needs', 'need')} a look`;
      setText(summary, hasMore ? `${figure(members.length)} shown; ${what}` : what);
      rows.update(members);
    },
  };
}

function memberRow(first: Headline): View<Headline> {
  const heading = circuitHeading(element('h4', {}, first.name), first);
  return {
    root: element('li', { class: 'member', 'aria-label': first.name }, heading.root),
    update: (headline) => heading.update({ headline, concerns: headline.concerns ?? [] }),
  };
}

function section(title: string, list: HTMLElement, ...controls: HTMLElement[]) {
  const summary = element('span', { class: 'quiet' });
  const top = element('div', { class: 'top' }, element('h3', {}, title, ' ', summary), ...controls);
  return { root: element('section', { class: 'parts', 'aria-label': title, hidden: '' }, top, list), summary };
}

function partRows(): KeyedList<Part> {
  return new KeyedList<Part>(
    element('ul'),
    ({ name }) => name,
    ({ name }) => {
      const status = element('span', { class: 'state' });
      const notes = element('span', { class: 'quiet' });
      return {
        root: element('li', { class: 'part' }, status, element('code', {}, name), notes),
        update(part) {
          status.dataset.state = part.state;
          setText(status, part.status);
          showText(notes, part.notes.filter(Boolean).join(' · '));
        },
      };
    },
  );
}
