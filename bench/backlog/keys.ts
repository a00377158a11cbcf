/** One key holds six entries in ten, and a thousand others share the rest. */
export function skewedKey(n: number): string {
  return n % 10 < 6 ? 'hot' : `key-${Math.floor(n / 10) % 1_000}`;
}

/** Counts the deliveries that came after a later one of their key. */
export class OrderWatch {
  outOfOrder = 0;
  readonly #lastOfKey = new Map<string, number>();

  see(n: number, key: string | undefined): void {
    if (key === undefined) return;
    if (n <= (this.#lastOfKey.get(key) ?? -1)) this.outOfOrder++;
    this.#lastOfKey.set(key, n);
  }
}
