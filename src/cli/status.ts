import type { Command } from 'commander';
import type { BacklogView } from '../admin/backlog-views.js';
import { roleOf } from '../admin/circuits/hosts.js';
import { labelOf, worstFirst } from '../admin/concerns/concern.js';
import type { CircuitView, Concern, GroupView, Overview, Past } from '../admin/views.js';
import { count, failureInWords, shortDuration } from '../admin/wording.js';
import { stateInWords } from './change-circuit.js';
import { oneCircuit } from './operator/client.js';
import { type Advice, operate } from './operator/command.js';
import { table } from './operator/terminal.js';

/** Adds `recloser status`. */
export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description('show the circuits and backlogs, and why calls are being held back')
    .argument('[circuit]', 'show this circuit or group alone, with its recent changes')
    .option('--find <text>', "show only the hosts, or a group's keys, that have this text");

  operate<{ find?: string }>(command, async (admin, [name], { find }) => {
    const [{ now, circuits, groups }, { backlogs: stored }, overview] = await Promise.all([
      name === undefined ? admin.circuits({ find }) : oneCircuit(admin, name, find),
      admin.backlogs(),
      name === undefined ? admin.get<Overview>('api/overview', 'headlines') : undefined,
    ]);
    const backlogs = stored.filter(({ circuit }) => name === undefined || circuit === name);
    const [only, another] = [...circuits, ...groups];
    const notes = [...circuits.flatMap(circuitNotes), ...groups.flatMap(groupNotes), ...backlogs.flatMap(backlogNotes)];
    const concerns = [...circuits, ...groups, ...backlogs, overview].flatMap((view) => view?.concernDetails ?? []);
    const sections = [
      circuitTable(circuits),
      groupTable(groups),
      memberTable(groups),
      hostTable(circuits),
      operationTable(circuits),
      backlogTable(backlogs),
      only && !another ? changeTable(only, now) : [],
      concernTable(concerns),
      notes,
    ];
    const lines = sections.filter((section) => section.length > 0).flatMap((section) => ['', ...section]);
    return {
      json: { now, circuits, groups, backlogs, concerns },
      lines: lines.slice(1),
      advice: adviceToSeeDead(backlogs),
    };
  });
}

/** A table without rows is left out. */
function tableOf(header: readonly string[], rows: Parameters<typeof table>[0]): string[] {
  return rows.length === 0 ? [] : table([header, ...rows]);
}

function callCounts({ success, failure, throttled, refused }: CircuitView['totals']): number[] {
  return [success, failure + throttled, refused];
}

function concernTable(concerns: readonly Concern[]): string[] {
  const rows = worstFirst(concerns).map((concern) => [concern.subject, labelOf(concern), concern.cause]);
  return tableOf(['NEEDS A LOOK', 'WHAT', 'CAUSE'], rows);
}

function circuitTable(circuits: readonly CircuitView[]): string[] {
  const rows = circuits.map((circuit) => {
    const { name, lasted, why, totals } = circuit;
    return [name, stateInWords(circuit), shortDuration(lasted), ...callCounts(totals), why];
  });
  return tableOf(['CIRCUIT', 'STATE', 'SINCE', 'SUCCEEDED', 'FAILED', 'REFUSED', 'WHY'], rows);
}

function groupTable(groups: readonly GroupView[]): string[] {
  const rows = groups.map(({ name, states, totals }) => {
    return [name, states.closed, states['half-open'], states.open, ...callCounts(totals)];
  });
  return tableOf(['GROUP', 'CLOSED', 'HALF-OPEN', 'OPEN', 'SUCCEEDED', 'FAILED', 'REFUSED'], rows);
}

function memberTable(groups: readonly GroupView[]): string[] {
  const rows = groups
    .flatMap(({ members }) => members)
    .map(({ name, state, holdTag, concerns = [state], lasted, why, heldBack }) => {
      return [
        name,
        state === 'closed' || holdTag ? concerns.join(', ') : state,
        shortDuration(lasted),
        why,
        heldBack?.join(' '),
      ];
    });
  return tableOf(['CIRCUIT', 'STATE', 'SINCE', 'WHY', 'HELD BACK'], rows);
}

/** A service with one host has nothing to add to its circuit's row. */
function hostTable(circuits: readonly CircuitView[]): string[] {
  const rows = circuits.flatMap((circuit) =>
    (hostCount(circuit) > 1 ? (circuit.hosts ?? []) : []).map((host) => {
      const isFailing = host.concern?.kind === 'host-failing';
      const why = isFailing ? host.concern?.cause : host.reason === 'created' ? undefined : host.reason;
      return [
        host.host,
        circuit.name,
        isFailing ? 'failing' : roleOf(host),
        host.totals.success,
        host.totals.failure,
        why,
      ];
    }),
  );
  return tableOf(['HOST', 'CIRCUIT', 'STATE', 'SUCCEEDED', 'FAILED', 'WHY'], rows);
}

function hostCount({ hostCounts }: CircuitView): number {
  return Object.values(hostCounts ?? {}).reduce((sum, hosts) => sum + hosts, 0);
}

function operationTable(circuits: readonly CircuitView[]): string[] {
  const rows = circuits.flatMap(({ name, refusedOperations = [] }) =>
    refusedOperations.map(({ operation, retryAfter, reason }) => [operation, name, shortDuration(retryAfter), reason]),
  );
  return tableOf(['REFUSED OPERATION', 'CIRCUIT', 'NEXT PROBE', 'WHY'], rows);
}

function backlogTable(backlogs: readonly BacklogView[]): string[] {
  const optionalDuration = (milliseconds?: number) =>
    milliseconds === undefined ? undefined : shortDuration(milliseconds);
  const hasScheduled = backlogs.some(({ stats }) => stats?.scheduled);
  const rows = backlogs.map(({ name, circuit, stats }) => {
    const timeLeft = stats?.waiting ? stats.timeLeft : undefined;
    return [
      name,
      circuit,
      stats?.waiting,
      stats?.dead,
      optionalDuration(stats?.waiting ? stats.oldestAge : undefined),
      optionalDuration(timeLeft),
      ...(hasScheduled ? [stats?.scheduled] : []),
    ];
  });
  return tableOf(
    ['BACKLOG', 'CIRCUIT', 'PENDING', 'DEAD', 'OLDEST', 'TIME LEFT', ...(hasScheduled ? ['SCHEDULED'] : [])],
    rows,
  );
}

function changeTable({ changes, partChanges }: Past, now: number): string[] {
  const latest = [...changes, ...partChanges].sort((one, other) => other.at - one.at).slice(0, 10);
  const rows = latest.map(({ at, from, to, reason, isHeld, part }) => {
    return [`${shortDuration(now - at)} ago`, from, isHeld ? `held ${to}` : to, part ? `${part}: ${reason}` : reason];
  });
  return tableOf(['CHANGED', 'FROM', 'TO', 'WHY'], rows);
}

function circuitNotes(circuit: CircuitView): string[] {
  const { name, state, hold, outage, lastFailure, lastFailureAge, pacer, fleet, hosts = [], hostCounts } = circuit;
  const { concerns, heldBack = [] } = circuit;
  const notes: string[] = [];
  if (outage) notes.push(`it opened ${shortDuration(outage.age)} ago (${outage.reason})`);
  if ((concerns || state !== 'closed') && lastFailure) {
    const when = lastFailureAge === undefined ? '' : `, ${shortDuration(lastFailureAge)} ago`;
    notes.push(`the last failure was ${failureInWords(lastFailure)}${when}`);
  }
  if (hold && hold.overrides !== state) notes.push(`without the hold it would be ${hold.overrides}`);
  if (pacer?.ramping && heldBack.length === 0) notes.push(`it is ramping up, and allows ${pacer.limit} at a time`);
  if (hostCounts?.ejected) notes.push(`${hostCounts.ejected} of its ${hostCount(circuit)} hosts ejected`);
  if (hosts.length < hostCount(circuit)) notes.push(`${hosts.length} hosts are shown, and --find finds others`);
  if (fleet?.store === 'lost') notes.push(`its store is lost (${fleet.problem}), so this process decides alone`);
  const sentences = [...(notes.length === 0 ? [] : [`${notes.join('; ')}.`]), ...heldBack];
  return sentences.length === 0 ? [] : [`${name}: ${sentences.join(' ')}`];
}

function groupNotes({ name, members, hasMore }: GroupView): string[] {
  return hasMore ? [`${name}: only ${members.length} of its circuits are shown; --find finds others by key.`] : [];
}

function backlogNotes({ name, circuit, onlyStores, stats, problem }: BacklogView): string[] {
  const notes: string[] = [];
  if (problem) notes.push(`its store cannot be read (${problem})`);
  if (stats?.paused) notes.push('it is paused, so nothing is delivered until `recloser backlog resume`');
  if (stats?.pausedPartitions) {
    const paused = count(stats.pausedPartitions, 'paused partition');
    notes.push(`it has ${paused}, which \`recloser backlog partitions --paused\` lists`);
  }
  if (onlyStores) notes.push('this process only stores its entries, and others deliver them');
  else if (circuit === undefined) notes.push('no route uses it, so its entries are kept but not replayed');
  return notes.length === 0 ? [] : [`${name}: ${notes.join('; ')}.`];
}

function adviceToSeeDead(backlogs: readonly BacklogView[]): Advice | undefined {
  const commands = backlogs.filter(({ stats }) => stats?.dead).map(({ name }) => ['backlog', 'list', name, '--latest']);
  return commands.length === 0 ? undefined : { heading: 'To see the dead entries:', commands };
}
