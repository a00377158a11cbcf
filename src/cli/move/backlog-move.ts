// Moves one backlog, a batch at a time. Each step is one transaction, and the process may be killed after any of them:
//
//   1. The source claims the batch, so that nobody else delivers it.
//   2. The target stores the entries, and notes their arrival.
//   3. The source removes them.
//   4. The target forgets the arrivals.
//
// After a kill between 2 and 3, the next move offers the same entries again. The target knows them by their arrivals,
// even if it has delivered them since. The replay is paused in both stores, so that no entry passes one that is still
// on its way. The claims and the pauses run out by themselves.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLAIM_FOR } from '../../backlog/claims.js';
import { type Hold, type MoveStore, type MovingEntry, type Outcome, SECTIONS, type Section } from './move-store.js';

const RENEW_EVERY = 1_000;
const ASK_AGAIN_AFTER = 100;

/** How long a delivery in either store may hold up the move. A killed process's claim runs out much sooner. */
const LONGEST_WAIT = 30_000;

export const SAME_STORE = '--from and --to are the same store; give two different ones';

export interface MoveListener {
  settled(entry: MovingEntry, outcome: Outcome): void;
  /** A claim in this store has begun to hold up the move. */
  waiting(store: MoveStore): void;
}

export class BacklogMove {
  readonly #source: MoveStore;
  readonly #target: MoveStore;
  readonly #listener: MoveListener;
  /** What the owners of all moves to this target start with. */
  readonly #ownerPrefix: string;
  readonly #hold: Hold;
  #claimed: readonly MovingEntry[] = [];
  #stuck: MovingEntry | undefined;
  #waitingSince: number | undefined;

  constructor(name: string, source: MoveStore, target: MoveStore, listener: MoveListener) {
    this.#source = source;
    this.#target = target;
    this.#listener = listener;
    this.#ownerPrefix = `move to ${target.location} by `;
    this.#hold = { name, owner: this.#ownerPrefix + randomUUID(), claim_for: CLAIM_FOR };
  }

  async run(): Promise<void> {
    const ended = new AbortController();
    const renewing = this.#renewUntil(ended.signal);
    try {
      await this.#refuseSameStore();
      for (const section of SECTIONS) await this.#moveSection(section);
    } finally {
      ended.abort();
      await renewing;
      // After an error the claims are left to run out, since the target may have stored their entries.
      await this.#settleBoth({ ...this.#hold, claim_for: 0 }, []);
    }
  }

  /** Two URLs can name one store, where every entry would look as if it had been moved. Only a write can tell. */
  async #refuseSameStore(): Promise<void> {
    const marker = { id: randomUUID(), origin: 'marker' };
    await this.#target.mark(this.#hold.name, marker);
    const isSame = await this.#source.mark(this.#hold.name, marker);
    for (const store of [this.#source, this.#target]) await store.settle(this.#hold, { forgotten: [marker] });
    if (isSame) throw new Error(SAME_STORE);
  }

  async #moveSection(section: Section): Promise<void> {
    let last: MovingEntry | undefined;
    for (;;) {
      const batch = await this.#source.take(this.#hold, this.#ownerPrefix, section, last);
      if (batch.length === 0) return;
      const reached = batch === 'busy' ? undefined : await this.#moveBatch(batch);
      if (reached) {
        last = reached;
        this.#waitingSince = undefined;
      } else {
        await this.#waitFor(batch === 'busy' ? this.#source : this.#target);
      }
    }
  }

  /** Returns the last entry that the target has decided on. */
  async #moveBatch(batch: readonly MovingEntry[]): Promise<MovingEntry | undefined> {
    this.#claimed = batch;
    const outcomes = await this.#target.put(this.#hold, batch, this.#stuck);
    const hasArrived = (index: number) => outcomes[index] === 'moved' || outcomes[index] === 'present';
    const arrived = batch.filter((_, index) => hasArrived(index));
    await this.#source.settle(this.#hold, {
      removals: arrived,
      releases: batch.filter((_, index) => !hasArrived(index)),
    });
    this.#claimed = [];
    await this.#target.settle(this.#hold, { forgotten: arrived });

    for (const [index, outcome] of outcomes.entries()) {
      const entry = batch[index] as MovingEntry;
      if (outcome === 'conflict') this.#stuck = entry;
      this.#listener.settled(entry, outcome);
    }
    return batch[outcomes.length - 1];
  }

  async #waitFor(store: MoveStore): Promise<void> {
    if (this.#waitingSince === undefined) this.#listener.waiting(store);
    this.#waitingSince ??= performance.now();
    if (performance.now() - this.#waitingSince > LONGEST_WAIT) {
      throw new Error(`a running process keeps delivering from ${store.location}; stop it, and run this command again`);
    }
    await sleep(ASK_AGAIN_AFTER);
  }

  /** A large batch can take longer than a claim lasts. */
  async #renewUntil(signal: AbortSignal): Promise<void> {
    while (await sleep(RENEW_EVERY, true, { signal }).catch(() => false))
      await this.#settleBoth(this.#hold, this.#claimed);
  }

  /** A failure here loses nothing. If it lasts, the move's next step reports it. */
  async #settleBoth(hold: Hold, renewals: readonly MovingEntry[]): Promise<void> {
    await Promise.allSettled([this.#source.settle(hold, { renewals }), this.#target.settle(hold, {})]);
  }
}
