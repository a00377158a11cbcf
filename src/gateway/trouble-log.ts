import type { Logger } from 'pino';
import { RateLimitedLog } from './rate-limited-log.js';

const MAX_LINES = 5;

/** Logs the requests that fail through no fault of the service or the client. No circuit counts or reports those. */
export class TroubleLog {
  readonly #faults: RateLimitedLog;
  readonly #refusals: RateLimitedLog;

  constructor(log: Logger) {
    this.#faults = new RateLimitedLog(log, 'error', MAX_LINES, "requests met an error in the gateway's own code");
    this.#refusals = new RateLimitedLog(log, 'warn', MAX_LINES, "requests were refused at the gateway's own limits");
  }

  /** The gateway's own code threw `error`. */
  fault(error: unknown): void {
    this.#faults.write({ code: 'GATEWAY_ERROR', err: error }, "A request met an error in the gateway's own code");
  }

  /** A request or a connection met one of the gateway's limits. `cause` says which. */
  refused(code: string, cause: string): void {
    this.#refusals.write({ code }, `A request was refused: ${cause}`);
  }

  /** Says how many lines were left out since the last such count. */
  flush(): void {
    this.#faults.flush();
    this.#refusals.flush();
  }
}
