// The parts of a circuit or a group that have a state of their own: hosts, operations and members.
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import type { StateName } from '../../index.js';
import { roleOf } from '../circuits/hosts.js';
import type { CircuitView, Concern, GroupView, HostView } from '../views.js';
import { count, countdown, figure, sentence } from '../wording.js';
import { CircuitHeading } from './heading.js';
import { useSteadyOrder } from './keep-place.js';
import { rankOf } from './situation.js';
import { spellOutControls, UserText } from './user-text.js';

interface HostListProps {
  readonly circuit: CircuitView;
  readonly isFinding: boolean;
  readonly findBox: ComponentChildren;
}

export function HostList({ circuit: { hosts = [], hostCounts }, isFinding, findBox }: HostListProps) {
  const list = useRef<HTMLUListElement>(null);
  const ordered = useSteadyOrder(
    hosts,
    list,
    ({ host }) => host,
    ({ concern }) => rankOf([concern]),
  );
  const counts = Object.entries(hostCounts ?? {}).filter(([, amount]) => amount > 0);
  const total = counts.reduce((sum, [, amount]) => sum + amount, 0);
  // A single host has nothing to add to its circuit, unless it is checked.
  if (total < 2 && !hosts[0]?.check) return null;
  const roles = counts.map(([role, amount]) => `${figure(amount)} ${role === 'serving' ? 'in use' : role}`).join(', ');
  const isCut = hosts.length < total;
  return (
    <Parts
      title="Hosts"
      summary={isCut ? `${roles}; ${figure(hosts.length)} shown` : roles}
      control={(isCut || isFinding) && findBox}
    >
      <ul ref={list}>
        {ordered.map((host) => (
          <HostRow key={host.host} view={host} />
        ))}
      </ul>
    </Parts>
  );
}

const CHECKS = { ready: 'passes its health check', unready: 'fails its health check', unchecked: 'not checked yet' };

function HostRow({ view }: { readonly view: HostView }) {
  const { host, state, reason, weight, latency, totals, check, concern } = view;
  const role = roleOf(view);
  const isUnready = check?.state === 'unready';
  const status = role === 'ejected' ? 'Ejected' : isUnready ? 'Not ready' : concern ? 'Failing' : sentence(role);
  const notes = [
    // The reason of a host that is not ready only repeats its check.
    role === 'ejected' && !isUnready && reason,
    check && CHECKS[check.state],
    concern?.cause ?? check?.cause,
    status === 'Serving' && weight < 1 && `at ${Math.round(100 * weight)}% of its share`,
    `${figure(totals.success)} served, ${figure(totals.failure)} failed`,
    latency !== undefined && `${figure(latency)} ms`,
  ];
  return <PartRow name={host} state={state} severity={concern?.severity} status={status} notes={notes} />;
}

export function OperationList({ circuit: { refusedOperations = [] } }: { readonly circuit: CircuitView }) {
  if (refusedOperations.length === 0) return null;
  return (
    <Parts title="Refused operations">
      <ul>
        {refusedOperations.map(({ operation, state, reason, retryAfter }) => (
          <PartRow
            key={operation}
            name={operation}
            state={state}
            severity="failing"
            status="Refused"
            notes={[reason, state === 'open' ? `next probe in ${countdown(retryAfter)}` : 'due for a probe']}
          />
        ))}
      </ul>
    </Parts>
  );
}

interface MemberListProps {
  readonly group: GroupView;
  /** The text that the members were found by. If it is empty, they are those that need a look. */
  readonly found: string;
  readonly findBox: ComponentChildren;
}

export function MemberList({ group: { members, hasMore, troubled }, found, findBox }: MemberListProps) {
  const list = useRef<HTMLUListElement>(null);
  const ordered = useSteadyOrder(
    members,
    list,
    ({ name }) => name,
    ({ concernDetails }) => rankOf(concernDetails),
  );
  const what = found
    ? `${hasMore ? 'more keys have' : count(members.length, 'key has', 'keys have')} “${found}”`
    : `${troubled === 0 ? 'none needs' : count(troubled, 'needs', 'need')} a look`;
  return (
    <Parts title="Circuits" summary={hasMore ? `${figure(members.length)} shown; ${what}` : what} control={findBox}>
      <ul ref={list} class="members">
        {ordered.map((member) => (
          <li key={member.name} class="member" aria-label={spellOutControls(member.name)}>
            <CircuitHeading
              title={
                <h4>
                  <UserText>{member.name}</UserText>
                </h4>
              }
              headline={member}
              concerns={member.concernDetails ?? []}
            />
          </li>
        ))}
      </ul>
    </Parts>
  );
}

interface PartsProps {
  readonly title: string;
  readonly summary?: string;
  readonly control?: ComponentChildren;
  readonly children: ComponentChildren;
}

function Parts({ title, summary = '', control, children }: PartsProps) {
  return (
    <section class="parts" aria-label={title} tabIndex={-1}>
      <div class="top">
        <h3>
          {title}{' '}
          <span class="quiet">
            <UserText>{summary}</UserText>
          </span>
        </h3>
        {control}
      </div>
      {children}
    </section>
  );
}

interface PartRowProps {
  readonly name: string;
  readonly state: StateName;
  readonly severity: Concern['severity'] | undefined;
  readonly status: string;
  readonly notes: readonly (string | false | undefined)[];
}

function PartRow({ name, state, severity, status, notes }: PartRowProps) {
  return (
    <li class="part">
      <span class="state" data-state={state} data-severity={severity}>
        {status}
      </span>
      <code>
        <UserText>{name}</UserText>
      </code>
      <span class="quiet">
        <UserText>{[...new Set(notes)].filter(Boolean).join(' · ')}</UserText>
      </span>
    </li>
  );
}
