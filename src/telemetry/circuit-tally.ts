import type { StateName } from '../breaker/state.js';
import type { CircuitGroup } from '../circuit/adapters/group.js';
import type { Circuit } from '../circuit/circuit.js';
import type { HostSnapshot } from '../circuit/host-link.js';
import type { CircuitSnapshot } from '../circuit/snapshot.js';

/** Each circuit has series for at most this many of its hosts. */
const MOST_HOSTS_WITH_SERIES = 50;

export function countByState(items: readonly { readonly state: StateName }[]): Record<StateName, number> {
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
  retries = 0;
  hedges = 0;
  readonly #source: Circuit | CircuitGroup;
  readonly #stops: (() => void)[];

  constructor(source: Circuit | CircuitGroup, onDuration: (milliseconds: number) => void) {
    const events: Pick<Circuit, 'on'> = source;
    this.#source = source;
    this.#stops = [
      events.on('state', ({ to }) => this.changes[to]++),
      events.on('call', ({ verdict, duration, broken }) => {
        this.calls[verdict]++;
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
