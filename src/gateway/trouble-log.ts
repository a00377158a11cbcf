import type { Logger } from 'pino';
import { BacklogError } from '../index.js';
import { RequestError } from './errors.js';
import { RateLimitedLog } from './rate-limited-log.js';

const MAX_LINES = 5;

/** The limits that can refuse a client, each with the code of its log lines and the way out. */
const LIMITS = {
  connections: ['TOO_MANY_CONNECTIONS', 'Raise limits.connections, and with it the limit on open files (ulimit -n)'],
  streams: ['TOO_MANY_STREAMS', 'Raise limits.streams'],
  bodies: ['GATEWAY_BUSY', 'Raise limits.bodies'],
  maxBody: ['BODY_TOO_LARGE', "Raise the backlog's maxBody, or --backlog-max-body"],
  backlog: ['BACKLOG_FULL', "Raise the backlog's maxEntries or maxBytes"],
  headersTimeout: ['HEADERS_TOO_SLOW', 'Raise limits.headersTimeout'],
  idleTimeout: ['STOOD_STILL', 'Raise limits.idleTimeout'],
  headerSize: ['HEADERS_TOO_LARGE', "Raise Node's --max-http-header-size"],
  pipelined: ['TOO_MANY_PIPELINED', 'Have the client open more connections'],
  tls: ['NOT_TLS', 'Give the client an https:// URL'],
  descriptors: ['GATEWAY_BUSY', 'Raise the limit on open files (ulimit -n)'],
} as const;

export type Limit = keyof typeof LIMITS;

/** Logs the requests that fail at a limit of the gateway or through a bug in it. No circuit counts or reports those. */
export class TroubleLog {
  /** How often each limit has refused. Each starts at 0, so that Prometheus sees the first refusal as an increase. */
  readonly refusals = new Map(Object.keys(LIMITS).map((limit) => [limit, 0]));
  readonly #log: Logger;
  readonly #faults: RateLimitedLog;
  /** One for each limit, so that a flood at one hides no other. */
  readonly #limitLogs = new Map<Limit, RateLimitedLog>();

  constructor(log: Logger) {
    this.#log = log;
    this.#faults = new RateLimitedLog(log, 'error', MAX_LINES, "requests met an error in the gateway's own code");
  }

  /** The gateway's own code threw `error`. */
  fault(error: unknown): void {
    this.#faults.write({ code: 'GATEWAY_ERROR', err: error }, "A request met an error in the gateway's own code");
  }

  /** A request or a connection met `limit`. `cause` gives the numbers. */
  refused(limit: Limit, cause: string): void {
    this.#count(limit);
    const [code, wayOut] = LIMITS[limit];
    this.#logOf(limit).write({ code }, `A request was refused: ${cause}. ${wayOut}`);
  }

  /** Counts `error` if it is a refusal that a backlog or a service logs by itself. */
  countIfLimit(error: unknown): void {
    if (error instanceof BacklogError && error.code === 'BACKLOG_FULL') this.#count('backlog');
    // The cause is the system's error.
    if (error instanceof RequestError && error.code === 'GATEWAY_BUSY' && error.cause) this.#count('descriptors');
  }

  /** Says how many lines were left out since the last such count. */
  flush(): void {
    this.#faults.flush();
    for (const log of this.#limitLogs.values()) log.flush();
  }

  #count(limit: Limit): void {
    this.refusals.set(limit, (this.refusals.get(limit) ?? 0) + 1);
  }

  #logOf(limit: Limit): RateLimitedLog {
    const log =
      this.#limitLogs.get(limit) ??
      new RateLimitedLog(this.#log.child({ limit }), 'warn', MAX_LINES, `requests were refused at the limit ${limit}`);
    this.#limitLogs.set(limit, log);
    return log;
  }
}
