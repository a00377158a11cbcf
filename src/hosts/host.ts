import type { Backoff } from '../breaker/backoff.js';
import { CLASSIFIED_AS_OUTAGE } from '../breaker/probes.js';
import { closed, initialState, type Opening, opened, type State, stateAt, tripped } from '../breaker/state.js';
import { countCall, createCounts, DEFAULT_RULES, evidenceOf, failureTrip } from '../breaker/trip.js';
import { type FailureSummary, grantedWait, type Judgement } from '../breaker/verdict.js';
import type { CircuitEvents } from '../circuit/events.js';
import type { HostSnapshot } from '../circuit/host-link.js';
import { Load } from './load.js';

/** It grows faster than a circuit's, since a failed probe costs a call that another host would have served. */
const COOLDOWN: Backoff = { initial: 1_000, factor: 1.5, max: 10_000, jitter: 0.1 };

/** A host that returns, or is added, takes this many milliseconds to reach its full share. */
const WARM_UP = 10_000;
const LEAST_WEIGHT = 0.05;

/** Each failure multiplies a host's cost by 4, up to eight times over. Each success takes a fifth off the exponent. */
const PENALTY = { base: 4, most: 8, keptBySuccess: 0.8 };

/** A host does clearly better than another if its penalty is this many times smaller. */
const CLEARLY_BETTER = 5;

/** The part of its full share that something may take, if it began to serve at `since`. */
export function warmth(since: number, now: number): number {
  return Math.min(1, Math.max(LEAST_WEIGHT, (now - since) / WARM_UP));
}

export type HostChange = CircuitEvents['host'];

/** What is known of one host: its breaker, its load and its recent failures. */
export class Host {
  readonly name: string;
  readonly load = new Load();
  /** Whether the last call that it answered was not served. */
  isFailing = false;
  #state: State;
  #counts = createCounts(DEFAULT_RULES);
  #penalty = 0;
  #servedAt: number;
  #failures: Omit<NonNullable<HostSnapshot['failures']>, 'sinceServed'> | undefined;
  readonly #totals = { success: 0, failure: 0 };
  readonly #changes: HostChange[];

  /** It adds each of its ejections and returns to `changes`. */
  constructor(name: string, since: number, changes: HostChange[]) {
    this.#changes = changes;
    this.name = name;
    this.#state = initialState(since);
    this.#servedAt = since;
  }

  get isEjected(): boolean {
    return this.#state.kind !== 'closed';
  }

  /** As in a circuit, a call that started in an earlier epoch cannot change the state. */
  get epoch(): number {
    return this.#state.epoch;
  }

  isDueForProbe(now: number): boolean {
    return stateAt(this.#state, now).kind === 'half-open';
  }

  weight(now: number): number {
    return this.isEjected ? 0 : warmth(this.#state.since, now);
  }

  /** Roughly how long one more call would take here, made worse by failures and useless answers. `tier` is its tier's load. */
  cost(tier: Load, now: number): number {
    const { load } = this;
    const wait = Math.max(load.expectedLatency(tier), load.silence(now)) * (load.inFlight + 1);
    // Squared, since a host that answers at once also has no calls in flight, and both make it look cheap.
    return wait * load.uselessness(tier) ** 2 * PENALTY.base ** this.#penalty;
  }

  doesBetterThan(other: Host): boolean {
    return !this.isFailing && this.#penalty * CLEARLY_BETTER < other.#penalty;
  }

  /** Hears that a call which started in `epoch` was served. If that was a probe, the host is no longer ejected. */
  served(epoch: number, now: number): void {
    this.#totals.success++;
    if (epoch !== this.epoch) return;
    this.isFailing = false;
    this.#servedAt = now;
    this.#failures = undefined;
    this.#penalty *= PENALTY.keptBySuccess;
    if (this.isEjected) {
      this.#state = closed(this.#state, 'a probe succeeded', now);
      this.#counts = createCounts(DEFAULT_RULES);
      this.#penalty = 0;
      this.#changes.push({ host: this.#shownName(), state: 'closed', reason: this.#state.reason });
    }
    countCall(this.#counts, DEFAULT_RULES, false, false, now);
  }

  /** Hears that a call failed or was throttled. That turns calls away from the host, but only `blame` ejects it. */
  unserved(): void {
    this.#totals.failure++;
    this.isFailing = true;
    this.#penalty = Math.min(this.#penalty + 1, PENALTY.most);
  }

  /** Keeps a failure for its snapshot. No decision depends on it. */
  noteFailure(last: FailureSummary, lastDuration: number): void {
    this.#failures = { streak: (this.#failures?.streak ?? 0) + 1, last, lastDuration };
  }

  /** Gives its breaker a failure that was the host's own. */
  blame(judgement: Judgement, random: number, now: number): void {
    countCall(this.#counts, DEFAULT_RULES, true, false, now);
    let reason = failureTrip(evidenceOf(this.#counts, DEFAULT_RULES, now), DEFAULT_RULES);
    if (judgement.trip) reason = CLASSIFIED_AS_OUTAGE;
    if (this.isEjected) reason = 'a probe failed';
    if (reason) this.eject(reason, random, now, grantedWait(judgement));
  }

  eject(reason: string, random: number, now: number, retryAfter = 0): void {
    const state = this.#state;
    const opening: Opening = { now, cooldown: COOLDOWN, random, retryAfter };
    this.#state =
      state.kind === 'closed'
        ? tripped(state, reason, this.#counts.successes > 0, opening)
        : opened(state, reason, opening);
    if (state.kind === 'closed') this.#changes.push({ host: this.#shownName(), state: 'open', reason });
    // It will be measured afresh. Timeouts would otherwise make it look slow long after it has returned.
    this.load.latency = undefined;
  }

  /** An outage of all hosts has ended, so this one is likely to be back too. It is probed or tried again soon. */
  forgive(now: number): void {
    if (!this.isEjected) this.#failures = undefined;
    this.#penalty = 0;
    if (this.#state.kind === 'open') this.#state = { ...this.#state, probeAt: now };
    else this.load.latency = undefined;
  }

  snapshot(standby: boolean, now: number): HostSnapshot {
    const { kind, reason } = stateAt(this.#state, now);
    const { inFlight, latency } = this.load;
    return {
      host: this.#shownName(),
      standby,
      state: kind,
      reason,
      weight: this.weight(now),
      inFlight,
      latency,
      totals: { ...this.#totals },
      ...(this.#failures && { failures: { ...this.#failures, sinceServed: now - this.#servedAt } }),
    };
  }

  /** Its name, without a URL's user name and password. */
  #shownName(): string {
    return this.name.replace(/\/\/[^/]*@/, '//');
  }
}
