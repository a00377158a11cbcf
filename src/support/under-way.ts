/**
 * Counts unfinished work, so that its owner can wait for it. A `Set` of promises would do, but whatever passes through
 * a long-lived one outlasts the cheap collections of garbage.
 */
export class UnderWay {
  #count = 0;
  readonly #onIdle: (() => void)[] = [];

  /** Settles as `work` does, and counts it until then. */
  async track<T>(work: Promise<T>): Promise<T> {
    this.#count++;
    try {
      return await work;
    } finally {
      if (--this.#count === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
    }
  }

  async idle(): Promise<void> {
    if (this.#count > 0) await new Promise<void>((resolve) => this.#onIdle.push(resolve));
  }
}
