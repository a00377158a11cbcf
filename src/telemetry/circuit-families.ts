// A circuit's metrics, defined once for Prometheus and OpenTelemetry.
import { type CircuitTally, countByState } from './circuit-tally.js';

/** What a circuit adds to a metric: one value, a value for each of a second label's, or nothing. */
type Values = number | Readonly<Record<string, number>> | undefined;

/**
 * How a prom-client cluster combines its workers' values. What each worker has for itself is added up, which is the
 * default. A figure that all of them report, or a state, takes the worst of their values.
 */
export type Aggregator = 'sum' | 'min' | 'max';

export interface CircuitFamily {
  readonly help: string;
  readonly aggregator?: Aggregator;
  /** The name of the second label, if `read` gives a value for each of its values. */
  readonly by?: string;
  read(tally: CircuitTally): Values;
}

export const CIRCUIT_FAMILIES: Record<string, CircuitFamily> = {
  recloser_circuit_state: {
    help: '1 for the state that the circuit is in; for a group, how many of its circuits are in it.',
    aggregator: 'max',
    by: 'state',
    read: (tally) => tally.countByState(),
  },
  recloser_circuit_held: {
    help: "1 while an operator's hold is in force; for a group, how many of its circuits are held.",
    aggregator: 'max',
    read: (tally) => tally.sum(({ hold }) => (hold ? 1 : 0)) ?? 0,
  },
  // An operation's name is no label, since the gateway's clients choose their paths.
  recloser_operations_refused: {
    help: 'Operations that are refused by themselves, because they keep failing while others succeed.',
    aggregator: 'max',
    read: (tally) => tally.sum(({ refusedOperations }) => refusedOperations?.length) ?? 0,
  },
  recloser_circuit_state_changes_total: {
    help: 'Changes of state, by the state entered.',
    by: 'state',
    read: (tally) => tally.changes,
  },
  recloser_calls_total: { help: 'Attempts, by verdict.', by: 'verdict', read: (tally) => tally.calls },
  recloser_refusals_total: {
    help: 'Calls not let through, because the circuit was open or busy.',
    by: 'reason',
    read: (tally) => tally.refusals,
  },
  recloser_retries_total: { help: 'Attempts after the first.', read: (tally) => tally.retries },
  recloser_hedges_total: { help: 'Attempts started beside one that was late.', read: (tally) => tally.hedges },
  recloser_fallbacks_total: {
    help: 'Failures and refusals that a fallback or a stale answer stood in for.',
    by: 'source',
    read: (tally) => tally.fallbacks,
  },
  recloser_calls_in_flight: { help: 'Calls under way.', read: (tally) => tally.sum(({ inFlight }) => inFlight) ?? 0 },
  recloser_calls_waiting: {
    help: 'Callers waiting to be let through.',
    read: (tally) => tally.sum(({ waiting }) => waiting) ?? 0,
  },
  recloser_pacer_limit: {
    help: 'The calls in flight that the pacer allows. Absent unless it is at work.',
    read: (tally) => tally.sum(({ pacer }) => pacer?.limit),
  },
  recloser_hosts: {
    help: 'How many of its hosts are in each state: closed ones serve, and the others are ejected. Absent without hosts.',
    aggregator: 'max',
    by: 'state',
    read: ({ hosts }) => hosts && countByState(hosts),
  },
  recloser_host_weight: {
    help: 'The part of its full share that a host may take: 0 while it is ejected, and rising to 1 after it returns.',
    aggregator: 'min',
    by: 'host',
    read: (tally) => tally.byHost(({ weight }) => weight),
  },
  recloser_host_calls_in_flight: {
    help: "Calls that wait for a host's answer.",
    by: 'host',
    read: (tally) => tally.byHost(({ inFlight }) => inFlight),
  },
  recloser_host_successes_total: {
    help: 'Calls that a host served.',
    by: 'host',
    read: (tally) => tally.byHost(({ totals }) => totals.success),
  },
  recloser_host_failures_total: {
    help: 'Calls that a host failed or throttled, including those that another host then served.',
    by: 'host',
    read: (tally) => tally.byHost(({ totals }) => totals.failure),
  },
  recloser_fleet_store_up: {
    help: "1 while the circuit is in touch with its fleet's store. Absent without a store.",
    aggregator: 'min',
    read: (tally) => tally.sum(({ fleet }) => fleet && Number(fleet.store === 'connected')),
  },
};

export const DURATION = {
  name: 'recloser_call_duration_seconds',
  help: 'How long attempts took, whatever their verdict.',
  buckets: [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
};

/** One value of a metric, with its labels. */
export type Series = readonly [labels: Record<string, string>, value: number];

export function seriesOf({ by = '', read }: CircuitFamily, circuit: string, tally: CircuitTally): Series[] {
  const values = read(tally);
  if (values === undefined) return [];
  if (typeof values === 'number') return [[{ circuit }, values]];
  return Object.entries(values).map(([label, value]) => [{ circuit, [by]: label }, value]);
}
