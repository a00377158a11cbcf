import type { Route } from '../host-link.js';
import type { OpenBody } from './open-body.js';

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

/** What a context passes on to. It is kept apart from the context, so that users see nothing else of it. */
export interface Controls {
  readonly signal: AbortSignal;
  readonly number: number;
  readonly route: Route | undefined;
  isSent: boolean | undefined;
  onAbort(handler: (reason: unknown) => void): void;
  openBody(): OpenBody;
  pauseTimeout(): void;
  restartTimeout(): void;
}

/** All getters, so that a call pays only for what it reads, and what it reads can be destructured. */
export class Context implements CallContext {
  readonly #controls: Controls;

  constructor(controls: Controls) {
    this.#controls = controls;
  }

  get signal(): AbortSignal {
    return this.#controls.signal;
  }

  get attempt(): number {
    return this.#controls.number;
  }

  get host(): string {
    return this.#controls.route?.host ?? '';
  }

  /** @internal */
  shareHosts(used: unknown[]): void {
    const { route } = this.#controls;
    if (route) route.used = used;
  }

  /** @internal */
  onAbort(handler: (reason: unknown) => void): void {
    this.#controls.onAbort(handler);
  }

  /** @internal */
  recordSent(isSent: boolean): void {
    this.#controls.isSent = isSent;
  }

  /** @internal */
  openBody(): OpenBody {
    return this.#controls.openBody();
  }

  get pauseTimeout(): () => void {
    return () => this.#controls.pauseTimeout();
  }

  get restartTimeout(): () => void {
    return () => this.#controls.restartTimeout();
  }
}
