import type { Outcome } from '../http/outcome.js';

/** The work that a circuit protects. */
export type Action<T> = (context: CallContext) => T;

/** What a protected function is given for one attempt. */
export interface CallContext {
  /** Aborts when the attempt times out or loses to a hedge, its caller gives up, or a stream is left before its end. */
  readonly signal: AbortSignal;
  /** Which attempt this is, from 1. */
  readonly attempt: number;
  /** The host that this attempt should go to. It is empty if the circuit has no `hosts`. */
  readonly host: string;
  /** @internal Makes the attempt avoid the hosts in `used`, and add its own. */
  shareHosts(used: unknown[]): void;
  /** @internal For the gateway, which cannot afford a signal for each request. One handler, which must not throw. */
  onAbort(handler: (reason: unknown) => void): void;
  /** @internal For a transport that knows whether any byte of the request has left this process. */
  recordSent(isSent: boolean): void;
  /** @internal Says that the answer which the action is about to give has more to come. */
  openBody(): OpenBody;
  /** Stops the timeout while the attempt waits for something other than the service, such as a slow upload. */
  pauseTimeout(): void;
  /** Starts the timeout afresh, and with it the time by which the call counts as slow. */
  restartTimeout(): void;
}

/** The rest of an answer that has begun: an HTTP body, or a stream's later items. Whoever opens one must `end` it. */
export interface OpenBody {
  /** For how many milliseconds the body has been waiting for its reader. It is 0 unless the body is paused. */
  readonly pausedFor: number;
  /** The body is waiting for its reader. */
  pause(): void;
  /** The reader wants more. */
  resume(): void;
  /** Aborts the attempt's signal, so that the work behind the body stops. */
  cancel(reason: unknown): void;
  /** The body is whole or abandoned, or else it `broke` with an error. Only the first call counts. */
  end(broke?: Outcome): void;
}
