// Delivers the entries that a commit has claimed. Mostly that is one entry for each permit.
//
// But a key with many entries would then wait for a remote store between any two of them. So the claim on its first
// entry may bring _followers_, which are the next few of that key. Together they are a _run_. Each follower gets a
// permit once the entry before it is delivered. If that fails or hangs, the followers are given back untried.
import type { AttemptPermit } from '../../circuit/contract.js';
import { type BacklogCore, settle } from '../core.js';
import type { Deliverer } from '../deliverer.js';
import { BacklogError } from '../errors.js';
import { type ReplayState, yieldLease } from '../policy/schedule.js';
import type { Claimed, Message } from '../store.js';
import { type HeldEntry, replayEntry } from './attempt.js';
import type { DenialEvidence } from './denial-evidence.js';

/** An entry that this program cannot read is due again after this long. */
const UNREADABLE_DELAY = 1_000;

/** Followers are given back if they have waited this long, as they do behind a delivery that hangs. */
const FOLLOWERS_WAIT = 1_000;

export type ClaimedEntry = Claimed & Message;

interface Run {
  /** The entries that have yet to start, in their order. */
  readonly waiting: HeldEntry[];
  readonly claimedAt: number;
}

/** What runs need of their replayer. */
interface Owner {
  readonly evidence: DenialEvidence;
  permitForFollower(): Promise<AttemptPermit | undefined>;
  /** A run has ended, and this is what became of its last attempt. */
  ended(isDelivered: boolean): void;
}

export class Runs {
  readonly #core: BacklogCore;
  readonly #deliverer: Deliverer;
  readonly #state: ReplayState;
  readonly #replayer: Owner;
  readonly #withFollowers = new Set<Run>();

  constructor(core: BacklogCore, deliverer: Deliverer, state: ReplayState, replayer: Owner) {
    this.#core = core;
    this.#deliverer = deliverer;
    this.#state = state;
    this.#replayer = replayer;
  }

  get hasFollowers(): boolean {
    return this.#withFollowers.size > 0;
  }

  /** Starts a run with each permit, and gives back the permits that are left over. */
  start(claimed: readonly ClaimedEntry[], permits: readonly AttemptPermit[], claimedAt: number): void {
    const runs = this.#hold(claimed, claimedAt);
    void this.#startRuns(runs, permits);
    for (const permit of permits.slice(runs.length)) permit.withdraw();
  }

  giveBackOverdue(now: number): void {
    for (const run of this.#withFollowers) if (now - run.claimedAt >= FOLLOWERS_WAIT) this.#giveBack(run);
  }

  #hold(claimed: readonly ClaimedEntry[], claimedAt: number): Run[] {
    const runs = new Map<string | number, Run>();
    for (const entry of claimed) {
      const run = runs.get(entry.key ?? entry.seq) ?? { waiting: [], claimedAt };
      runs.set(entry.key ?? entry.seq, run);
      run.waiting.push({
        entry,
        claim: this.#core.claims.hold(entry.seq, claimedAt),
        paceAtStart: this.#deliverer.pace,
      });
      if (run.waiting.length > 1) this.#withFollowers.add(run);
      this.#state.inFlight.bytes += entry.payload.bytes.length;
    }
    return [...runs.values()];
  }

  /**
   * Each starts a microtask after the last. Otherwise a quick delivery could not end until all had started, and the
   * pacer would take that wait for a queue at the service.
   */
  async #startRuns(runs: readonly Run[], permits: readonly AttemptPermit[]): Promise<void> {
    const { running } = this.#state;
    for (const permit of permits.slice(0, runs.length)) running.set(permit, Promise.resolve());
    for (const [index, run] of runs.entries()) {
      const permit = permits[index] as AttemptPermit;
      running.delete(permit);
      void this.#deliverRun(run, permit);
      await undefined;
    }
  }

  /** It is one loop, so that every delivery has the async context of the commit that claimed it. */
  async #deliverRun(run: Run, first: AttemptPermit): Promise<void> {
    const { clock } = this.#core;
    const state = this.#state;
    const hasKey = run.waiting[0]?.entry.key !== undefined;
    let startedAt = clock.now();
    let isDelivered = false;
    for (let permit: AttemptPermit | undefined = first; permit; permit = await this.#replayer.permitForFollower()) {
      const held = this.#takeNext(run, permit);
      if (!held) return this.#giveBack(run);
      const delivery = replayEntry(this.#core, this.#deliverer, this.#replayer.evidence, permit, held);
      state.running.set(permit, delivery);
      isDelivered = await delivery;
      state.running.delete(permit);
      state.inFlight.bytes -= held.entry.payload.bytes.length;
      if (hasKey) state.keyedDeliveryTime = isDelivered ? clock.now() - startedAt : Infinity;
      if (!isDelivered || run.waiting.length === 0) break;
      startedAt = clock.now();
    }
    this.#giveBack(run);
    // The key probably has a next entry. If a permit is ready for it, one commit both removes this and claims that.
    if (hasKey && isDelivered) state.ready++;
    this.#replayer.ended(isDelivered);
  }

  /** The run's next entry, if it may be delivered. If not, the permit is given back. */
  #takeNext({ waiting }: Run, permit: AttemptPermit): HeldEntry | undefined {
    const { claims, clock, settings } = this.#core;
    const [next] = waiting;
    // If this process froze after the claim, another may since have delivered the entry, and later ones of its key.
    const mayDeliver = next && !this.#state.isStopped && claims.isTrusted(next.claim, clock.now());
    if (mayDeliver && settings.canRead(next.entry.payload)) return waiting.shift();
    permit.withdraw();
    if (mayDeliver) this.#leaveUnreadable(next);
    return undefined;
  }

  /** Releases the entries of a run that have not started. */
  #giveBack(run: Run): void {
    this.#withFollowers.delete(run);
    for (const { entry, claim } of run.waiting.splice(0)) {
      this.#state.inFlight.bytes -= entry.payload.bytes.length;
      settle(this.#core, claim, { result: 'release' });
    }
  }

  /**
   * Leaves an entry to the kind of program that stored it. It keeps its key, and goes behind the entries that are due.
   */
  #leaveUnreadable({ entry, claim }: HeldEntry): void {
    const { clock, events, settings } = this.#core;
    const { streak, ownFailures } = entry.history;
    const error = 'UNKNOWN_FORMAT: it was left for the kind of program that stored it';
    const failure = { error, kind: 'unreadable', cause: 'UNKNOWN_FORMAT', streak, ownFailures } as const;
    settle(this.#core, claim, { result: { next: UNREADABLE_DELAY, failure } });
    if (this.#state.yieldedAt === -Infinity) {
      const problem =
        'holds entries that it cannot read, and leaves them pending. If a gateway and a program share this name, give each its own';
      events.emit('error', new BacklogError(settings.name, 'INVALID_PAYLOAD', problem));
    }
    this.#state.yieldedAt = yieldLease(this.#state, clock.now());
  }
}
