const PAUSE_MS = 1_000;

/** Reads one thing, again and again. Only the latest read is shown, so a slow answer never undoes a newer one. */
export class Poller<Data> {
  readonly #read: () => Promise<Data>;
  readonly #show: (data: Data) => void;
  readonly #fail: (error: Error) => void;
  #turn = 0;
  #timer: number | undefined;

  constructor(read: () => Promise<Data>, show: (data: Data) => void, fail: (error: Error) => void) {
    this.#read = read;
    this.#show = show;
    this.#fail = fail;
  }

  /** Reads at once, and keeps on until `stop`. */
  async refresh(): Promise<void> {
    this.stop();
    const turn = this.#turn;
    try {
      const data = await this.#read();
      if (turn === this.#turn) this.#show(data);
    } catch (error) {
      if (turn === this.#turn) this.#fail(error as Error);
    }
    if (turn === this.#turn) this.#timer = window.setTimeout(() => this.refresh(), PAUSE_MS);
  }

  stop(): void {
    this.#turn++;
    clearTimeout(this.#timer);
  }
}
