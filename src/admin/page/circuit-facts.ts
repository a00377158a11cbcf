// What is worth saying of a circuit just now, the most pressing first.

import type { CircuitView, GroupView } from '../views.js';
import { count, countdown, duration, explainFailure, figure, timeOfDay } from '../wording.js';
import type { Fact } from './facts.js';

export function circuitFacts(circuit: CircuitView): Fact[] {
  return [outlook, pause, pace, rate, load, lastFailure, store].flatMap((fact) => fact(circuit) ?? []);
}

export function groupFacts({ states }: GroupView): Fact[] {
  return [
    { label: 'Closed', value: figure(states.closed) },
    { label: 'Half-open', value: figure(states['half-open']) },
    { label: 'Open', value: figure(states.open), isAlarming: states.open > 0 },
  ];
}

function outlook({ state, hold, retryAfter, probes }: CircuitView): Fact | undefined {
  if (hold) {
    const value = hold.timeLeft === undefined ? 'On release' : `In ${countdown(hold.timeLeft)}`;
    return { label: 'Hold ends', value, note: `${hold.overrides} without it` };
  }
  if (state === 'open') return { label: 'Next probe', value: `In ${countdown(retryAfter)}` };
  return probes && { label: 'Probes', value: `${probes.passed} passed`, note: `${probes.failed} failed` };
}

function pause({ pacer }: CircuitView): Fact | undefined {
  if (!pacer?.pausedFor) return undefined;
  return { label: 'Pause ends', value: `In ${countdown(pacer.pausedFor)}`, note: 'asked for with Retry-After' };
}

function rate({ pacer }: CircuitView): Fact | undefined {
  return pacer?.rate ? { label: 'Learnt rate', value: `${figure(pacer.rate)} a second` } : undefined;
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
