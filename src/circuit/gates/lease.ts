import { enterScope, leaveScope } from '../../support/scope.js';

/** How long a probe with no timeout holds its lease, and how long its health check may take. */
export const DEFAULT_TERM = 10_000;

/** The right to probe. It lapses by itself, so that half-open never sticks. */
export class Lease {
  /** When its probe started. For a health check it is `-Infinity`. */
  readonly probedAt: number;
  until = Infinity;
  /** Lets an overdue probe be judged before another takes its turn. */
  onLapse: ((now: number) => void) | undefined;
  #latestStart: number | undefined;
  #isScoped = false;

  constructor(probedAt: number) {
    this.probedAt = probedAt;
  }

  /** It is renewed for one term at most, or an upload that trickles in for ever would keep other probes out. */
  startTerm(timeout: number | false, now: number): void {
    const term = timeout || DEFAULT_TERM;
    this.#latestStart ??= now + term;
    this.until = Math.min(now, this.#latestStart) + term;
  }

  /** Starts the probe's work. Until `closeScope`, the calls that it makes are part of the probe. */
  openScope<Context, T>(action: (context: Context) => T, context: Context): T {
    this.#isScoped = true;
    return enterScope(this, () => action(context));
  }

  closeScope(): void {
    if (this.#isScoped) leaveScope();
  }
}
