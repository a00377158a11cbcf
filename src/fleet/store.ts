// The contract between a fleet and its store. A store keeps one document for each circuit, and never looks inside it.

export interface FleetStorage {
  /** The records of these circuits, in this order. */
  read(names: readonly string[]): Promise<Reading>;

  /**
   * Stores `next` if the circuit's version is still `expected` (`undefined` for no record), atomically.
   * Either way it resolves with the one record that is there afterwards.
   * If it stored and `announce` is set, it tells the watchers.
   */
  compareAndSet(name: string, expected: string | undefined, next: FleetRecord, announce: boolean): Promise<Reading>;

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

export interface Reading {
  /** The store's own time, in milliseconds: the only clock that a fleet shares. */
  readonly now: number;
  readonly records: readonly (FleetRecord | undefined)[];
}
