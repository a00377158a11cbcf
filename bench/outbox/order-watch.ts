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
