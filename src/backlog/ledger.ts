import { BacklogError, storeFailed } from './errors.js';
import type { Added, Addition, BacklogStorage, Batch, Overview, Receipt, Settlement } from './store.js';

/** Sends that may wait in memory for the store. Past either limit, `send` is refused. */
const MOST_UNWRITTEN = 1_000_000;
const MOST_UNWRITTEN_BYTES = 512 * 2 ** 20;

/** One transaction stays short, so that claims are renewed in time and other processes get their turn. */
const BATCH_ENTRIES = 2_000;
const BATCH_BYTES = 16 * 2 ** 20;

/** What the rest of the backlog puts into one commit, and how it hears the result. */
export interface Turn {
  readonly batch: Omit<Batch, 'add' | 'settle'>;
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
export class Ledger {
  readonly #name: string;
  readonly #storage: BacklogStorage;
  readonly #nextTurn: () => Turn;
  readonly #unwritten: Unwritten[] = [];
  #unwrittenBytes = 0;
  #settlements: Settlement[] = [];
  #waiters: Waiter<Overview>[] = [];
  #isWanted = false;
  #wakeWriter = (): void => {};
  /** On a full disk, additions would fail every batch, and with it the replay that is to make room. */
  #skipsAdditions = false;

  constructor(name: string, storage: BacklogStorage, nextTurn: () => Turn) {
    this.#name = name;
    this.#storage = storage;
    this.#nextTurn = nextTurn;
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

  /** It goes with every batch until one is committed. */
  settle(settlement: Settlement): void {
    this.#settlements.push(settlement);
    this.commitSoon();
  }

  /** Resolves, with the state of the backlog, once every settlement so far is on disk. */
  sync(): Promise<Overview> {
    this.commitSoon();
    return new Promise((resolve, reject) => this.#waiters.push({ resolve, reject }));
  }

  commitSoon(): void {
    this.#isWanted = true;
    this.#wakeWriter();
  }

  /**
   * One loop for the ledger's whole life, since replays start from it and take on its async context.
   * Started by a send, it would replay other people's entries as that sender's user, trace or transaction.
   */
  async #write(): Promise<never> {
    for (;;) {
      // It goes on a microtask later, so the code that asked can first ask for more.
      await new Promise<void>((resolve) => {
        this.#wakeWriter = resolve;
        if (this.#isWanted || this.#unwritten.length > 0) resolve();
      });
      this.#isWanted = false;
      await this.#commit();
    }
  }

  async #commit(): Promise<void> {
    const additions = this.#skipsAdditions ? [] : this.#takeAdditions();
    const settle = this.#settlements;
    const waiters = this.#waiters;
    this.#settlements = [];
    this.#waiters = [];
    this.#skipsAdditions = false;
    const turn = this.#nextTurn();

    let receipt: Receipt;
    try {
      receipt = await this.#storage.commit({ ...turn.batch, settle, add: additions.map(({ addition }) => addition) });
    } catch (cause) {
      const error = storeFailed(this.#name, cause);
      this.#settlements = settle.concat(this.#settlements);
      this.#skipsAdditions = additions.length > 0;
      // The rest waits for the next poll. Back to back, slow failures would keep the process from ever exiting.
      this.#isWanted = this.#skipsAdditions || this.#waiters.length > 0;
      turn.failed(error);
      // Those behind the batch fail with it, or each would wait out a dead store in its turn.
      const behind = this.#unwritten.splice(0);
      this.#unwrittenBytes = 0;
      for (const waiter of [...additions, ...behind, ...waiters]) waiter.reject(error);
      return;
    }
    this.#forgetSuperseded(receipt);
    turn.committed(receipt);
    for (const [index, waiter] of additions.entries()) waiter.resolve(receipt.added[index] as Added);
    for (const waiter of waiters) waiter.resolve(receipt.overview);
  }

  /** A settlement made while its entry was being granted anew is of a lost claim, and would end the new one. */
  #forgetSuperseded({ added, claimed }: Receipt): void {
    if (this.#settlements.length === 0) return;
    const granted = new Set([...added.filter((entry) => 'seq' in entry), ...claimed].map(({ seq }) => seq));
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
