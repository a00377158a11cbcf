import type { Logger } from 'pino';
import { countdown, failureCode, failureInWords } from '../../admin/wording.js';
import { summarize } from '../../http/failure-summary.js';
import { type Backlog, BacklogError, type BacklogStats, type Circuit } from '../../index.js';
import { RateLimitedLog } from '../rate-limited-log.js';

const POLL_INTERVAL = 1_000;

/** The gap between lines of progress doubles up to `longest`, so that a night's outage does not fill the log. */
const GAP = { first: 1_500, longest: 30_000 };

type Watched = Pick<Backlog, 'name' | 'stats' | 'on'> & { readonly isIdle: boolean };
type Phase = 'empty' | 'paused' | 'waiting' | 'replaying';

/** Tells the log what a backlog is doing. It names entries by id alone, since a path or a key may be a secret. */
export class Reporter {
  readonly #backlog: Watched;
  readonly #circuit: Circuit;
  readonly #storesFirst: boolean;
  readonly #log: Logger;
  readonly #failures: RateLimitedLog;
  readonly #deaths: RateLimitedLog;
  readonly #troubles: RateLimitedLog;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;
  #phase: Phase = 'empty';
  #gap = GAP.first;
  #nextLineAt = 0;
  /** Since the backlog was last empty. */
  #replayed = 0;
  #firstReplayAt = 0;
  #hasStarted = false;

  /** `storesFirst` says that every write is a replay, also when all is well. */
  constructor(backlog: Watched, circuit: Circuit, log: Logger, storesFirst = false) {
    this.#storesFirst = storesFirst;
    this.#backlog = backlog;
    this.#circuit = circuit;
    this.#log = log.child({ backlog: backlog.name });
    this.#failures = new RateLimitedLog(this.#log, 'warn', 2, 'entries failed their first attempt');
    this.#deaths = new RateLimitedLog(this.#log, 'warn', 5, 'entries became dead');
    this.#troubles = new RateLimitedLog(this.#log, 'error', 2, 'errors of the backlog');
    // A failure before the end of `start` makes that reject, and its caller tells it.
    backlog.on('error', (error) => this.#hasStarted && this.#trouble(error));
  }

  /** Says where the backlog lives and what it holds, and watches it from here on. Rejects if its store is unusable. */
  async start(location: string): Promise<void> {
    const backlog = this.#backlog;
    backlog.on('replayed', () => {
      if (this.#storesFirst && this.#phase === 'empty') return;
      if (this.#replayed++ === 0) this.#firstReplayAt = performance.now();
    });
    backlog.on('dead', ({ id, error }) => {
      this.#deaths.write({ id, error }, `Entry ${id} is dead, and is kept in the backlog: ${error}`);
    });
    const { pending, dead, paused } = await backlog.stats().finally(() => {
      this.#hasStarted = true;
      this.#schedulePoll();
    });
    const message = `Backlog ${backlog.name} is kept in ${location}, and holds ${pending} pending and ${dead} dead`;
    const fields = { store: location, pending, dead, ...(paused && { paused }) };
    this.#log[dead > 0 || paused ? 'warn' : 'info'](fields, paused ? `${message}. It is paused` : message);
  }

  /** Logs why a stored write's first attempt failed, if it did. Its client got a 202, and its circuit may stay closed. */
  firstAttempt(id: string, attempt: Promise<{ status: number }>, deliveredStatuses: readonly number[] = []): void {
    attempt.then(
      ({ status }) => status < 300 || deliveredStatuses.includes(status) || this.#failed(id, { status }),
      (error) => this.#failed(id, summarize({ error })),
    );
  }

  /** Clients are not told why they got a 503, so this is where an operator learns of a full disk. */
  refused(error: unknown): void {
    if (error instanceof BacklogError && error.code !== 'ENTRY_DEAD') this.#trouble(error);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    this.#failures.flush();
    this.#deaths.flush();
    this.#troubles.flush();
  }

  /** It names a status or a code, and never an error's message, which may quote the request. */
  #failed(id: string, failure: ReturnType<typeof summarize>): void {
    // An attempt that a stop has cut says nothing of the service.
    if (this.#isStopped) return;
    const message = `Entry ${id} is stored, and its first attempt failed: ${failureInWords(failure)}`;
    this.#failures.write({ id, lastFailure: failureCode(failure) }, message);
  }

  #trouble(error: unknown): void {
    if (error instanceof BacklogError) this.#troubles.write({ code: error.code }, error.message);
    else this.#troubles.write({ err: error }, 'A backlog reported an error');
  }

  #schedulePoll(): void {
    this.#timer = setTimeout(async () => {
      // Each read is a commit, and a gateway may have hundreds of idle backlogs.
      const hasNoNews = this.#backlog.isIdle && this.#phase === 'empty' && this.#replayed === 0;
      // The backlog reports a failing store by itself.
      const stats = hasNoNews ? undefined : await this.#backlog.stats().catch(() => undefined);
      if (this.#isStopped) return;
      if (stats) this.#follow(stats, performance.now());
      this.#schedulePoll();
    }, POLL_INTERVAL).unref();
  }

  #follow(stats: BacklogStats, now: number): void {
    const phase = this.#phaseOf(stats);
    if (phase !== this.#phase) {
      this.#phase = phase;
      this.#gap = GAP.first;
      this.#nextLineAt = now;
    }
    if (phase === 'empty') {
      if (this.#replayed > 0) this.#logFinished(stats, now);
      this.#replayed = 0;
    } else if (now >= this.#nextLineAt) {
      this.#logProgress(stats);
      this.#nextLineAt = now + this.#gap;
      this.#gap = Math.min(2 * this.#gap, GAP.longest);
    }
  }

  #phaseOf({ pending, paused, oldestAge = 0 }: BacklogStats): Phase {
    if (pending === 0) return 'empty';
    if (paused) return 'paused';
    const isClosed = this.#circuit.state === 'closed';
    if (isClosed && this.#replayed > 0) return 'replaying';
    // An ordered request is stored for the length of its first attempt, also when all is well.
    return isClosed && this.#phase === 'empty' && oldestAge < POLL_INTERVAL ? 'empty' : 'waiting';
  }

  #logProgress({ pending, dead, timeLeft }: BacklogStats): void {
    const { name } = this.#backlog;
    if (this.#phase === 'paused') {
      this.#log.info({ pending, dead, paused: true }, `Backlog ${name} is paused, and holds ${pending} pending`);
      return;
    }
    if (this.#phase === 'waiting') {
      this.#log.info({ pending, dead }, `Backlog ${name} holds ${pending} pending`);
      return;
    }
    const replayed = this.#replayed;
    const outlook = timeLeft === undefined ? 'not shrinking yet' : `about ${countdown(timeLeft)} left`;
    const message = `Backlog ${name} is replaying: ${replayed} delivered, ${pending} pending, ${outlook}`;
    this.#log.info({ replayed, pending, dead, timeLeft }, message);
  }

  #logFinished({ dead }: BacklogStats, now: number): void {
    const replayed = this.#replayed;
    const took = Math.round(now - this.#firstReplayAt);
    const message = `Backlog ${this.#backlog.name} has caught up: ${replayed} delivered in ${countdown(took)}, ${dead} dead`;
    this.#log.info({ replayed, pending: 0, dead, took }, message);
  }
}
