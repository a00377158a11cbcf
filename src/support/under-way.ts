/**
 * Counts unfinished work, so that its owner can wait for it. It does not keep the promises in a `Set`, because objects
 * that pass through a long-lived set survive minor garbage collections, which makes them costly to free.
 */
export class UnderWay {
  #count = 0;
  readonly #onIdle: (() => void)[] = [];

  readonly #end = (): void => {
    if (--this.#count === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
  };

  /** Counts `work` until it settles, and returns it. Its failure is the caller's to handle. */
  track<T>(work: Promise<T>): Promise<T> {
    this.#count++;
    work.then(this.#end, this.#end);
    return work;
  }

  async idle(): Promise<void> {
    if (this.#count > 0) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }
}
