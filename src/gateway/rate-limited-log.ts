import type { Level, Logger } from 'pino';

const WINDOW = 10_000;

/** A log for events that may come thousands of times a second. It writes `maxLines` every ten seconds, and counts the rest. */
export class RateLimitedLog {
  readonly #log: Logger;
  readonly #level: Level;
  readonly #maxLines: number;
  readonly #what: string;
  #count = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `what` ends the sentence "12 more …". */
  constructor(log: Logger, level: Level, maxLines: number, what: string) {
    this.#log = log;
    this.#level = level;
    this.#maxLines = maxLines;
    this.#what = what;
  }

  write(fields: object, message: string): void {
    this.#timer ??= setTimeout(() => this.flush(), WINDOW).unref();
    if (++this.#count <= this.#maxLines) this.#log[this.#level](fields, message);
  }

  /** Logs how many lines were left out, and starts a new window. */
  flush(): void {
    const more = this.#count - this.#maxLines;
    if (more > 0) this.#log[this.#level]({ more }, `${more} more ${this.#what}`);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#count = 0;
  }
}
