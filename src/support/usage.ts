/** Past this many entries, an amount joins the latest entry, which then counts for longer than it had to. */
const MOST_ENTRIES = 1_000_000;

/** The sum of the amounts that were added within the last `period` milliseconds. */
export class Usage {
  readonly period: number;
  /** When each amount was added, and the running total with it. The entries before `#first` have expired. */
  #times: number[] = [];
  #totals: number[] = [];
  #first = 0;

  constructor(period: number) {
    this.period = period;
  }

  used(now: number): number {
    const times = this.#times;
    while (this.#first < times.length && (times[this.#first] as number) + this.period <= now) this.#first++;
    if (this.#first > times.length / 2) this.#dropExpired();
    return this.#totalBefore(this.#times.length) - this.#totalBefore(this.#first);
  }

  /** The earliest time, from `now` on, at which the sum is `level` or less. `level` must not be negative. */
  fallsTo(level: number, now: number): number {
    if (this.used(now) <= level) return now;
    const total = this.#totalBefore(this.#times.length);
    let low = this.#first;
    for (let high = this.#times.length - 1; low < high; ) {
      const middle = (low + high) >> 1;
      if (total - (this.#totals[middle] as number) <= level) high = middle;
      else low = middle + 1;
    }
    return (this.#times[low] as number) + this.period;
  }

  /** When the sum next falls. */
  nextExpiry(now: number): number {
    this.used(now);
    return (this.#times[this.#first] ?? Infinity) + this.period;
  }

  add(amount: number, now: number): void {
    if (amount === 0) return;
    const { length } = this.#times;
    const index = length - this.#first < MOST_ENTRIES ? length : length - 1;
    this.#totals[index] = this.#totalBefore(length) + amount;
    this.#times[index] = now;
  }

  /** Takes back an amount that was added at the time `at`. */
  remove(amount: number, at: number): void {
    const index = this.#times.lastIndexOf(at);
    if (index < this.#first) return;
    const totals = this.#totals;
    const removed = Math.min(amount, (totals[index] as number) - this.#totalBefore(index));
    for (let later = index; later < totals.length; later++) (totals[later] as number) -= removed;
    if (totals[index] !== this.#totalBefore(index)) return;
    this.#times.splice(index, 1);
    totals.splice(index, 1);
  }

  copy(period: number): Usage {
    const copy = new Usage(period);
    copy.#times = [...this.#times];
    copy.#totals = [...this.#totals];
    copy.#first = this.#first;
    return copy;
  }

  #totalBefore(index: number): number {
    return index === 0 ? 0 : (this.#totals[index - 1] as number);
  }

  #dropExpired(): void {
    const expired = this.#totalBefore(this.#first);
    this.#times = this.#times.slice(this.#first);
    this.#totals = this.#totals.slice(this.#first).map((total) => total - expired);
    this.#first = 0;
  }
}
