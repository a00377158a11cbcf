// What is worth saying of a circuit just now, the most pressing first.

import type { CircuitView, GroupView } from '../views.js';
import { count, countdown, duration, explainFailure, figure, timeOfDay } from '../wording.js';
import type { Fact } from './fact-list.js';

export function circuitFacts(circuit: CircuitView): Fact[] {
  return [outlook, pause, pace, rate, rateLimits, load, lastFailure, store, leader].flatMap(
    (fact) => fact(circuit) ?? [],
  );
}

export function groupFacts({ states }: GroupView): Fact[] {
  return [
    { label: 'Closed', value: figure(states.closed) },
    { label: 'Half-open', value: figure(states['half-open']) },
    { label: 'Open', value: figure(states.open), isAlarming: states.open > 0 },
  ];
}

function outlook({ state, hold, retryAfter, probes, hasHealthCheck }: CircuitView): Fact | undefined {
  if (hold) {
    const value = hold.timeLeft === undefined ? 'On release' : `In ${countdown(hold.timeLeft)}`;
    return { label: 'Hold ends', value, note: `${hold.overrides} without it` };
  }
  const note = hasHealthCheck && 'after a health check passes';
  if (state === 'open') return { label: 'Next probe', value: `In ${countdown(retryAfter)}`, note };
  if (!probes) return undefined;
  if (probes.passed + probes.failed === 0)
    return { label: 'Next probe', value: 'Due now', note: note ?? 'no result yet' };
  return { label: 'Probes', value: `${probes.passed} passed`, note: `${probes.failed} failed` };
}

function pause({ pacer }: CircuitView): Fact | undefined {
  if (!pacer?.pausedFor) return undefined;
  return { label: 'Pause ends', value: `In ${countdown(pacer.pausedFor)}`, note: 'asked for with Retry-After' };
}

function rate({ pacer }: CircuitView): Fact | undefined {
  return pacer?.rate ? { label: 'Learnt rate', value: `${figure(pacer.rate)} a second` } : undefined;
}

function rateLimits({ rates = [] }: CircuitView): Fact[] {
  return rates.map(({ unit, limit, per, used, shared }) => ({
    label: `${shared ? 'Shared rate' : 'Rate'}: ${unit} in ${per < 1_000 ? `${figure(per)} ms` : duration(per)}`,
    value: `${figure(shared?.used ?? used)} of ${figure(limit)}`,
    note:
      shared &&
      `${count(shared.processes, 'process', 'processes')}; this one used ${figure(used)} of ${figure(shared.part)}`,
  }));
}

function pace({ pacer }: CircuitView): Fact | undefined {
  // In a pause, the limit may be only the setting.
  if (!pacer || pacer.pausedFor) return undefined;
  const note = pacer.ramping ? 'ramping up' : 'pacing';
  return { label: "Pacer's limit", value: `${figure(pacer.limit)} at once`, note };
}

function load({ inFlight, waiting }: CircuitView): Fact {
  return { label: 'In flight', value: figure(inFlight), note: waiting > 0 ? `${figure(waiting)} waiting` : undefined };
}

function lastFailure(circuit: CircuitView): Fact | undefined {
  const { lastFailure, counts, isInOutage } = circuit;
  if (!lastFailure) return undefined;
  const { label: value, meaning } = explainFailure(lastFailure);
  // Failed probes do not add to the streak, so in an outage it would be too low.
  const streak = !isInOutage && counts.streak > 1 && `${figure(counts.streak)} in a row`;
  return { label: 'Last failure', value, note: [meaning, streak, failureTime(circuit)].filter(Boolean).join('; ') };
}

function failureTime({ lastFailureAge: age, since, lasted }: CircuitView): string | undefined {
  if (age === undefined) return undefined;
  const ago = age < 1_000 ? 'just now' : `${duration(age)} ago`;
  return since === undefined ? ago : `at ${timeOfDay(since + lasted - age)}, ${ago}`;
}

function store({ fleet }: CircuitView): Fact | undefined {
  if (!fleet) return undefined;
  const label = 'State store';
  if (fleet.store === 'connecting') return { label, value: 'Connecting' };
  if (fleet.store === 'lost') {
    return { label, value: 'Lost', note: `deciding alone: ${fleet.problem ?? 'no answer'}`, isAlarming: true };
  }
  const note = fleet.isApart ? 'open in this process only' : `${count(fleet.size, 'process', 'processes')} calling`;
  return { label, value: 'Connected', note };
}

function leader({ fleet }: CircuitView): Fact | undefined {
  if (!fleet?.leader) return undefined;
  const { id, limit } = fleet.leader;
  const value = id === fleet.id ? 'This process' : 'Another process';
  return { label: "Fleet's leader", value, note: `allows the fleet ${figure(limit)} at once` };
}
