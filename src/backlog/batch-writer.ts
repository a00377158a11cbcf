import { BacklogError, storeFailed } from './errors.js';
import type { StoringSettings } from './options.js';
import type { Added, Addition, BacklogStorage, Batch, KeptResult, Overview, Receipt, Settlement } from './store.js';

/** Sends that may wait in memory for the store. Past either limit, `send` is refused. */
const MOST_UNWRITTEN = 1_000_000;
const MOST_UNWRITTEN_BYTES = 512 * 2 ** 20;

/** One transaction stays short, so that claims are renewed in time and other processes get their turn. */
const BATCH_ENTRIES = 2_000;
const BATCH_BYTES = 16 * 2 ** 20;

/** What the rest of the backlog puts into one commit, and how it hears the result. */
export interface BatchPlan {
  readonly batch: Omit<Batch, 'add' | 'settle' | 'results' | 'wantsCounts'>;
  committed(receipt: Receipt): void;
  failed(error: BacklogError): void;
}

interface Waiter<T> {
  resolve(result: T): void;
  reject(error: BacklogError): void;
}

interface Unwritten extends Waiter<Added> {
  readonly addition: Addition;
}

/**
 * The one writer of a backlog in this process. While a commit is on its way to the disk, everything else gathers
 * for the next, so that many sends share one sync and are stored in the order they were made.
 */
export class BatchWriter {
  readonly #name: string;
  readonly #gather: StoringSettings['gather'];
  readonly #storage: BacklogStorage;
  readonly #planBatch: () => BatchPlan;
  readonly #unwritten: Unwritten[] = [];
  #unwrittenBytes = 0;
  #settlements: Settlement[] = [];
  #results: KeptResult[] = [];
  #waiters: Waiter<Overview>[] = [];
  #isCommitWanted = false;
  #wakeWriter = (): void => {};
  /**
   * After a batch with additions has failed, the next goes without any. On a full disk they would otherwise fail every
   * batch, and the replay could never remove entries to make room.
   */
  #skipsAdditions = false;

  constructor({ name, gather }: StoringSettings, storage: BacklogStorage, planBatch: () => BatchPlan) {
    this.#name = name;
    this.#gather = gather;
    this.#storage = storage;
    this.#planBatch = planBatch;
    void this.#write();
  }

  /** Resolves once the entry is on disk. */
  add(addition: Addition): Promise<Added> {
    const size = addition.payload.bytes.length;
    if (this.#unwritten.length >= MOST_UNWRITTEN || this.#unwrittenBytes + size > MOST_UNWRITTEN_BYTES) {
      throw new BacklogError(this.#name, 'BACKLOG_FULL', 'has too many sends waiting for its store');
    }
    this.#unwrittenBytes += size;
    this.commitSoon();
    return new Promise((resolve, reject) => this.#unwritten.push({ addition, resolve, reject }));
  }

  /** The settlement goes with every batch until one is committed. One that `canWait` asks for no commit itself. */
  settle(settlement: Settlement, canWait = false): void {
    this.#settlements.push(settlement);
    if (!canWait) this.commitSoon();
  }

  /** The result goes with the settlement that follows it. */
  keep(result: KeptResult): void {
    this.#results.push(result);
  }

  /** Resolves, with the state of the backlog, once every settlement so far is on disk. */
  sync(): Promise<Overview> {
    this.commitSoon();
    return new Promise((resolve, reject) => this.#waiters.push({ resolve, reject }));
  }

  commitSoon(): void {
    this.#isCommitWanted = true;
    this.#wakeWriter();
  }

  /**
   * One loop runs for the writer's whole life, since replays start from it and take on its async context.
   * If a send started the loop, other people's entries would be replayed as that sender's user, trace or transaction.
   */
  async #write(): Promise<never> {
    for (;;) {
      await new Promise<void>((resolve) => {
        this.#wakeWriter = resolve;
        if (this.#isCommitWanted || this.#unwritten.length > 0) resolve();
      });
      // The end of a delivery brings a settlement, and some microtasks later a permit for the next entry. If those two
      // went in separate commits, the replay would run at half the speed.
      await this.#gather();
      this.#isCommitWanted = false;
      await this.#commit();
    }
  }

  async #commit(): Promise<void> {
    const additions = this.#skipsAdditions ? [] : this.#takeAdditions();
    const settle = this.#settlements;
    const results = this.#results.splice(0);
    const waiters = this.#waiters;
    this.#settlements = [];
    this.#waiters = [];
    this.#skipsAdditions = false;
    const plan = this.#planBatch();

    let receipt: Receipt;
    try {
      const add = additions.map(({ addition }) => addition);
      const wantsCounts = waiters.length > 0;
      const skipsInbox = plan.batch.skipsInbox && add.length === 0 && !wantsCounts;
      receipt = await this.#storage.commit({ ...plan.batch, settle, results, add, wantsCounts, skipsInbox });
    } catch (cause) {
      const error = storeFailed(this.#name, cause);
      this.#settlements = settle.concat(this.#settlements);
      this.#results = results.concat(this.#results);
      this.#skipsAdditions = additions.length > 0;
      // Other work waits for the next poll. If slow failures followed each other at once, the process could never exit.
      this.#isCommitWanted = this.#skipsAdditions || this.#waiters.length > 0;
      plan.failed(error);
      // The sends that wait behind this batch fail with it. Otherwise each later batch would wait for a dead store too.
      const behind = this.#unwritten.splice(0);
      this.#unwrittenBytes = 0;
      for (const waiter of [...additions, ...behind, ...waiters]) waiter.reject(error);
      return;
    }
    this.#forgetSuperseded(receipt);
    plan.committed(receipt);
    for (const [index, waiter] of additions.entries()) waiter.resolve(receipt.added[index] as Added);
    for (const waiter of waiters) waiter.resolve(receipt.overview);
  }

  /**
   * This process can lose a claim, and be granted the same entry again by a commit. A settlement that was made during
   * that commit belongs to the lost claim. It is dropped, since the store would take it for the end of the new one.
   */
  #forgetSuperseded({ added, claimed, prefetched }: Receipt): void {
    if (this.#settlements.length === 0) return;
    const granted = new Set(
      [...added.filter((entry) => 'seq' in entry), ...claimed, ...prefetched].map(({ seq }) => seq),
    );
    this.#settlements = this.#settlements.filter(({ seq }) => !granted.has(seq));
  }

  #takeAdditions(): Unwritten[] {
    let count = 0;
    let bytes = 0;
    for (const { addition } of this.#unwritten) {
      if (count >= BATCH_ENTRIES || bytes >= BATCH_BYTES) break;
      count++;
      bytes += addition.payload.bytes.length;
    }
    this.#unwrittenBytes -= bytes;
    return this.#unwritten.splice(0, count);
  }
}
