// The contract between a fleet and its store. A store keeps one document for each circuit, and never looks inside it.

export interface FleetStorage {
  /** The records of these circuits, in this order. The caller has those in `known`, so they need not be sent again. */
  read(names: readonly string[], known?: readonly (FleetRecord | undefined)[]): Promise<Reading>;

  /**
   * Makes each write atomically, and all of them in one request. It resolves with the record that was there after each.
   * The writes succeed or lose their races one by one.
   */
  compareAndSet(writes: readonly Write[]): Promise<Reading>;

  /**
   * Calls `onChange` with the name in each announcement, from any process, until the returned function is called.
   * It is only a hint, so it may miss some, and it never throws or keeps the process alive.
   */
  watch?(onChange: (name: string) => void): () => void;
}

export interface FleetRecord {
  /** The writer chooses it at random. A counter would repeat old versions after the store was wiped. */
  readonly version: string;
  readonly document: string;
}

export interface Write {
  readonly name: string;
  /** `next` is stored only if this is still the version, or with `undefined`, if there is no record. */
  readonly expected: string | undefined;
  readonly next: FleetRecord;
  /** Whether to tell the watchers, if it is stored. */
  readonly announce: boolean;
}

export interface Reading {
  /** The store's own time, in milliseconds: the only clock that a fleet shares. */
  readonly now: number;
  readonly records: readonly (FleetRecord | undefined)[];
}
