import type { Socket } from 'node:net';
import type { Call } from '../../circuit/contract.js';
import type { Answer } from './answer.js';
import { departureSignal } from './departure.js';
import { isRepeatable, type ServiceRequest } from './request.js';

/** What may answer a request when the service does not. Each gives a `Reply`. */
export type StandIns = Pick<Call, 'stale' | 'fallback'>;

/** The options with which a client's request goes through the circuit's layers. */
export class LiveCall implements Call {
  readonly retry: false | undefined;
  readonly stale: Call['stale'];
  readonly fallback: Call['fallback'];
  readonly #client: Socket | undefined;

  constructor(request: ServiceRequest, { stale, fallback }: StandIns) {
    this.retry = isRepeatable(request) ? undefined : false;
    this.stale = stale;
    this.fallback = fallback;
    this.#client = request.client;
  }

  /** A client that leaves ends a wait for a place or for a retry, but not an attempt in flight. */
  get waitSignal(): AbortSignal | undefined {
    return this.#client && departureSignal(this.#client);
  }

  discard(answer: unknown): void {
    (answer as Answer).drain();
  }
}
