import type { FailureSummary } from '../breaker/verdict.js';
import { isCausedBy } from '../http/causes.js';

/** The base of every error that a circuit makes. The errors of the protected code pass through unchanged. */
export abstract class CircuitError extends Error {
  /** Tells the errors apart; it never changes with the wording. */
  abstract readonly code: string;
  /** The circuit's name. */
  readonly circuit: string;

  constructor(circuit: string, problem: string, options?: ErrorOptions) {
    super(`Circuit ${JSON.stringify(circuit)} ${problem}`, options);
    this.circuit = circuit;
  }
}

/** The call was refused because the service is thought to be down. One instance serves many callers. */
export class CircuitOpenError extends CircuitError {
  override readonly name = 'CircuitOpenError';
  readonly code = 'CIRCUIT_OPEN';
  /** A summary of the last failure. The error itself may hold another user's data. */
  declare readonly cause?: FailureSummary;
  readonly #timeLeft: () => number;

  constructor(circuit: string, problem: string, timeLeft: () => number, cause?: FailureSummary) {
    super(circuit, problem, cause && { cause });
    this.#timeLeft = timeLeft;
    forgetStack(this);
  }

  /** Milliseconds until the circuit lets a call through again; 0 while other calls are probing. */
  get retryAfter(): number {
    return this.#timeLeft();
  }
}

/** The call was refused because too many others are under way. One instance serves many callers. */
export class CircuitBusyError extends CircuitError {
  override readonly name = 'CircuitBusyError';
  readonly code = 'CIRCUIT_BUSY';
  readonly #timeLeft: (() => number) | undefined;

  constructor(circuit: string, why: string, timeLeft?: () => number) {
    super(circuit, `is busy: ${why}`);
    this.#timeLeft = timeLeft;
    forgetStack(this);
  }

  /** Milliseconds until the end of a pause that the service has asked for with `Retry-After`. Otherwise it is 0. */
  get retryAfter(): number {
    return this.#timeLeft?.() ?? 0;
  }
}

/** An attempt outlasted its `timeout`. It is also the reason with which the attempt's signal aborts. */
export class CallTimeoutError extends CircuitError {
  override readonly name = 'CallTimeoutError';
  readonly code = 'CALL_TIMEOUT';
  /** The timeout that ran out, in milliseconds. */
  readonly timeout: number;

  constructor(circuit: string, timeout: number) {
    super(circuit, `gave up on a call after ${timeout} ms`);
    this.timeout = timeout;
  }
}

/** What a fallback is given when the call threw nothing, but its value (a 503 `Response`, say) was a failure. */
export class CallFailedError extends CircuitError {
  override readonly name = 'CallFailedError';
  readonly code = 'CALL_FAILED';
  /** What the call returned. */
  readonly value: unknown;

  constructor(circuit: string, value: unknown) {
    super(circuit, 'classified the result of a call as a failure');
    this.value = value;
  }
}

/** The circuit was used after `dispose()`. */
export class CircuitDisposedError extends CircuitError {
  override readonly name = 'CircuitDisposedError';
  readonly code = 'CIRCUIT_DISPOSED';

  constructor(circuit: string) {
    super(circuit, 'has been disposed');
  }
}

/** Reported as an `'error'` event when calls timed out because this process stood still. No caller gets it. */
export class ProcessStalledError extends CircuitError {
  override readonly name = 'ProcessStalledError';
  readonly code = 'PROCESS_STALLED';

  constructor(circuit: string, stall: number) {
    super(
      circuit,
      `does not count timeouts against the service, since this process stood still for ${Math.round(stall)} ms`,
    );
  }
}

/** Reported as an `'error'` event when the health check fails although the service serves calls. No caller gets it. */
export class HealthCheckError extends CircuitError {
  override readonly name = 'HealthCheckError';
  readonly code = 'HEALTH_CHECK_WRONG';
  /** A summary of the check's failure. */
  declare readonly cause: FailureSummary;

  constructor(circuit: string, cause: FailureSummary) {
    super(circuit, 'has a health check that fails while the service is serving calls; correct its healthCheck', {
      cause,
    });
  }
}

/** A call that a circuit did not let through. */
export type Refusal = CircuitOpenError | CircuitBusyError;

/** Whether a circuit refused the call. An SDK may have wrapped the refusal, so read its fields through `refusalOf`. */
export function isRefusal(error: unknown): error is Refusal {
  return refusalOf(error) !== undefined;
}

/** The refusal that `error` is, or that it has as its `cause`, however deep. */
export function refusalOf(error: unknown): Refusal | undefined {
  let found: unknown;
  const isFound = isCausedBy(error, (link) => {
    found = link;
    return link instanceof CircuitOpenError || link instanceof CircuitBusyError;
  });
  return isFound ? (found as Refusal) : undefined;
}

/** A shared error's stack would blame whichever caller came first, and keep that caller's objects alive. */
function forgetStack(error: Error): void {
  error.stack = `${error.name}: ${error.message}`;
}
