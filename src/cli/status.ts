import type { Command } from 'commander';
import type { BacklogView } from '../admin/backlog-views.js';
import { failureInWords } from '../admin/failure-words.js';
import type { CircuitView } from '../admin/views.js';
import { stateInWords } from './operator/circuit-change.js';
import { operate } from './operator/command.js';
import { choose } from './operator/names.js';
import { shellWord, span, table } from './operator/terminal.js';

/** Adds `recloser status`. */
export function addStatusCommand(program: Command): void {
  const command = program
    .command('status')
    .description("show a gateway's circuits and backlogs")
    .argument('[circuit]', 'show this one alone, with its recent changes');

  operate(command, async (admin, [name]) => {
    const [{ now, circuits: all }, { backlogs: stored }] = await Promise.all([admin.circuits(), admin.backlogs()]);
    const circuits = name === undefined ? all : [choose('circuit', all, name)];
    const backlogs = stored.filter(({ circuit }) => name === undefined || circuit === name);
    const [only, another] = circuits;
    const sections = [
      circuitTable(circuits),
      hostTable(circuits),
      backlogTable(backlogs),
      only && !another ? changeTable(only, now) : [],
      [...circuits.flatMap((circuit) => circuitNotes(circuit, now)), ...backlogs.flatMap(backlogNotes)],
    ];
    const lines = sections.filter((section) => section.length > 0).flatMap((section) => ['', ...section]);
    return { json: { now, circuits, backlogs }, lines: lines.slice(1) };
  });
}

function circuitTable(circuits: readonly CircuitView[]): string[] {
  const rows = circuits.map((circuit) => {
    const { name, age, reason, totals } = circuit;
    const failed = totals.failure + totals.throttled;
    return [name, stateInWords(circuit), span(age), totals.success, failed, totals.refused, reason];
  });
  return table([['CIRCUIT', 'STATE', 'SINCE', 'SUCCEEDED', 'FAILED', 'REFUSED', 'WHY'], ...rows]);
}

/** A service with one host has nothing to add to its circuit's row. */
function hostTable(circuits: readonly CircuitView[]): string[] {
  const rows = circuits.flatMap(({ name, hosts = [] }) =>
    (hosts.length > 1 ? hosts : []).map(({ host, standby, state, totals, reason }) => {
      const role = state !== 'closed' ? 'ejected' : standby ? 'standby' : 'serving';
      return [host, name, role, totals.success, totals.failure, reason];
    }),
  );
  return rows.length === 0 ? [] : table([['HOST', 'CIRCUIT', 'STATE', 'SUCCEEDED', 'FAILED', 'WHY'], ...rows]);
}

function backlogTable(backlogs: readonly BacklogView[]): string[] {
  const optionalSpan = (milliseconds?: number) => (milliseconds === undefined ? undefined : span(milliseconds));
  const rows = backlogs.map(({ name, circuit, stats }) => {
    const timeLeft = stats?.pending ? stats.timeLeft : undefined;
    return [name, circuit, stats?.pending, stats?.dead, optionalSpan(stats?.oldestAge), optionalSpan(timeLeft)];
  });
  return rows.length === 0 ? [] : table([['BACKLOG', 'CIRCUIT', 'PENDING', 'DEAD', 'OLDEST', 'TIME LEFT'], ...rows]);
}

function changeTable({ changes }: CircuitView, now: number): string[] {
  const rows = changes.slice(0, 10).map(({ at, from, to, reason }) => [`${span(now - at)} ago`, from, to, reason]);
  return rows.length === 0 ? [] : table([['CHANGED', 'FROM', 'TO', 'WHY'], ...rows]);
}

function circuitNotes(circuit: CircuitView, now: number): string[] {
  const { name, state, hold, retryAfter, lastFailure, pacer, fleet, opening } = circuit;
  const notes: string[] = [];
  if (opening && !hold) notes.push(`it opened ${span(now - opening.at)} ago (${opening.reason})`);
  if (state !== 'closed' && lastFailure) notes.push(`the last failure was ${failureInWords(lastFailure)}`);
  if (state === 'open' && !hold) notes.push(`it probes again in ${span(Math.max(1_000, retryAfter))}`);
  if (hold && hold.overrides !== state) notes.push(`without the hold it would be ${hold.overrides}`);
  if (pacer?.ramping) notes.push(`it is ramping up, and allows ${pacer.limit} at a time`);
  if (fleet?.store === 'lost') notes.push(`its store is lost (${fleet.problem}), so this gateway decides alone`);
  if (fleet?.isApart) notes.push('only this gateway cannot reach the service');
  return notes.length === 0 ? [] : [`${name}: ${notes.join('; ')}.`];
}

function backlogNotes({ name, circuit, stats, problem }: BacklogView): string[] {
  const notes: string[] = [];
  if (problem) notes.push(`its store cannot be read (${problem})`);
  if (circuit === undefined) notes.push('no route uses it, so its entries are kept but not replayed');
  if (stats?.dead) notes.push(`see its dead entries with \`recloser backlog list ${shellWord(name)} --state dead\``);
  return notes.length === 0 ? [] : [`${name}: ${notes.join('; ')}.`];
}
