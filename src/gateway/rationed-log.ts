import type { Level, Logger } from 'pino';

const WINDOW = 10_000;

/** For what may happen thousands of times a second: logs the first few of every ten seconds, and counts the rest. */
export class RationedLog {
  readonly #log: Logger;
  readonly #level: Level;
  readonly #ration: number;
  readonly #what: string;
  #count = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `what` ends the sentence "12 more …". */
  constructor(log: Logger, level: Level, ration: number, what: string) {
    this.#log = log;
    this.#level = level;
    this.#ration = ration;
    this.#what = what;
  }

  write(fields: object, message: string): void {
    this.#timer ??= setTimeout(() => this.flush(), WINDOW).unref();
    if (++this.#count <= this.#ration) this.#log[this.#level](fields, message);
  }

  /** Says how many lines were left out, and starts afresh. */
  flush(): void {
    const more = this.#count - this.#ration;
    if (more > 0) this.#log[this.#level]({ more }, `${more} more ${this.#what}`);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#count = 0;
  }
}
