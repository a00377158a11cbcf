import { monotonicClock } from '../support/clock.js';
import { within } from '../support/within.js';

/** Well inside the 10 s that Prometheus gives a scrape, and short enough for a live page. */
const READ_TIMEOUT = 2_000;

/** A backlog's figures, or why there are none. */
export type Reading<Stats> =
  { readonly stats: Stats; readonly problem?: undefined } | { readonly stats?: undefined; readonly problem: string };

/** Reads a backlog's figures for metrics and the admin port. A failing or frozen store gives a `problem`, in bounded time. */
export class StatsReader<Stats> {
  /** What the last read gave. */
  latest: Reading<Stats> | undefined;
  readonly #ask: () => Promise<Stats>;
  #reading: Promise<Reading<Stats>> | undefined;

  constructor(ask: () => Promise<Stats>) {
    this.#ask = ask;
  }

  /** Never rejects. Callers share the read in flight, so a frozen store is never sent a second one. */
  read(): Promise<Reading<Stats>> {
    this.#reading ??= this.#readAfresh();
    return this.#reading;
  }

  async #readAfresh(): Promise<Reading<Stats>> {
    const answer = this.#ask()
      .then(
        (stats): Reading<Stats> => ({ stats }),
        (error): Reading<Stats> => ({ problem: error instanceof Error ? error.message : String(error) }),
      )
      .finally(() => {
        this.#reading = undefined;
      });
    const late = () => ({ problem: `The store has not answered within ${READ_TIMEOUT / 1_000} s` });
    this.latest = await within(monotonicClock, READ_TIMEOUT, answer, late, { keepsAlive: false });
    return this.latest;
  }
}
