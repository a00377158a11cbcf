/** A map of limited size. A key that `use` adds past that replaces the one that was used longest ago. */
export class LruMap<Key, Value> extends Map<Key, Value> {
  readonly #most: number;

  constructor(most: number) {
    super();
    this.#most = most;
  }

  /** Gives the key's value, which `create` makes if there is none, and counts that as a use. */
  use(key: Key, create: () => Value): Value {
    const value = this.get(key) ?? create();
    this.delete(key);
    if (this.size >= this.#most) this.delete(this.keys().next().value as Key);
    this.set(key, value);
    return value;
  }
}
