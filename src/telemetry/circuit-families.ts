// A circuit's metrics, defined once for Prometheus and OpenTelemetry, and the tally that they are read from.
import type { StateName } from '../breaker/state.js';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import type { HostSnapshot } from '../circuit/host-link.js';
import type { CircuitSnapshot } from '../circuit/snapshot.js';
import { defaulted, integer } from '../support/readers.js';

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
  // It is no label of the calls, since that would split a series that users' rules select.
  recloser_timeouts_total: {
    help: "Failed attempts that got no answer in time, by the circuit's timeout or their client's.",
    read: (tally) => tally.timeouts,
  },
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
  recloser_member_open: {
    help: '1 while a member of a group is open or half-open. Only the members that fail most have series.',
    aggregator: 'max',
    by: 'member',
    read: (tally) => tally.byMember(({ state }) => Number(state !== 'closed')),
  },
  recloser_member_failures_total: {
    help: 'Failed attempts of a member of a group. Only the members that fail most have series.',
    by: 'member',
    read: (tally) => tally.byMember(({ totals }) => totals.failure),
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

/** Each circuit has series for at most this many of its hosts. */
const MOST_HOSTS_WITH_SERIES = 50;

/** How many members of a group have series at one time, unless the option `members` says otherwise. */
export const DEFAULT_MEMBERS = 20;

/** A member that failed within this many milliseconds gets series before one that failed more often, but earlier. */
const RECENT_FAILURE = 300_000;

export const readMembers = defaulted(integer(0, 1_000), DEFAULT_MEMBERS);

function countByState(items: readonly { readonly state: StateName }[]): Record<StateName, number> {
  const counts = { closed: 0, open: 0, 'half-open': 0 };
  for (const { state } of items) counts[state]++;
  return counts;
}

/** Counts the events of a circuit, or of a whole group. Each count starts at 0, so that `increase` sees the first. */
export class CircuitTally {
  readonly changes = { closed: 0, open: 0, 'half-open': 0 };
  readonly calls = { success: 0, failure: 0, throttled: 0, ignore: 0 };
  readonly refusals = { open: 0, busy: 0 };
  readonly fallbacks = { fallback: 0, stale: 0 };
  timeouts = 0;
  retries = 0;
  hedges = 0;
  readonly #source: Circuit | CircuitGroup;
  readonly #members: number;
  readonly #stops: (() => void)[];

  constructor(source: Circuit | CircuitGroup, members: number, onDuration: (milliseconds: number) => void) {
    const events: Pick<Circuit, 'on'> = source;
    this.#source = source;
    this.#members = members;
    this.#stops = [
      events.on('state', ({ to }) => this.changes[to]++),
      events.on('call', ({ verdict, duration, broken, timedOut }) => {
        this.calls[verdict]++;
        if (timedOut) this.timeouts++;
        // The time to its answer was recorded when that began.
        if (!broken) onDuration(duration);
      }),
      events.on('refusal', ({ code }) => this.refusals[code === 'CIRCUIT_OPEN' ? 'open' : 'busy']++),
      events.on('fallback', (fallback) => this.fallbacks[fallback.source]++),
      events.on('retry', () => this.retries++),
      events.on('hedge', () => this.hedges++),
    ];
  }

  countByState(): Record<StateName, number> {
    return countByState(this.#circuits());
  }

  get hosts(): CircuitSnapshot['hosts'] {
    return 'entries' in this.#source ? undefined : this.#source.snapshot().hosts;
  }

  /** A figure for each host that has series of its own. Standby hosts come first, so that a long list cannot hide them. */
  byHost(figure: (host: HostSnapshot) => number): Record<string, number> {
    const hosts = [...(this.hosts ?? [])].sort((a, b) => Number(b.standby) - Number(a.standby));
    return Object.fromEntries(hosts.slice(0, MOST_HOSTS_WITH_SERIES).map((one) => [one.host, figure(one)]));
  }

  /** A figure for each member of a group that has series of its own. One that has recovered is the first to lose them. */
  byMember(figure: (member: CircuitSnapshot) => number): Record<string, number> {
    if (!('entries' in this.#source) || this.#members === 0) return {};
    const failing = [...this.#source.entries()]
      .map(([key, circuit]) => ({ key, member: circuit.snapshot() }))
      .filter(({ member }) => member.state !== 'closed' || member.totals.failure > 0)
      .sort((a, b) => urgency(b.member) - urgency(a.member) || b.member.totals.failure - a.member.totals.failure);
    return Object.fromEntries(failing.slice(0, this.#members).map(({ key, member }) => [key, figure(member)]));
  }

  /** A figure added up over the circuits that have it. Missing if none has. */
  sum(figure: (snapshot: CircuitSnapshot) => number | undefined): number | undefined {
    const figures = this.#circuits().flatMap((circuit) => figure(circuit.snapshot()) ?? []);
    return figures.length === 0 ? undefined : figures.reduce((sum, one) => sum + one);
  }

  stop(): void {
    for (const stop of this.#stops) stop();
  }

  #circuits(): Circuit[] {
    return 'entries' in this.#source ? [...this.#source.entries()].map(([, circuit]) => circuit) : [this.#source];
  }
}

function urgency({ state, lastFailureAge = Infinity }: CircuitSnapshot): number {
  if (state !== 'closed') return 2;
  return lastFailureAge < RECENT_FAILURE ? 1 : 0;
}
