import type { ServerResponse } from 'node:http';
import { RequestError } from '../errors.js';
import type { Service } from '../service/service.js';
import type { TroubleLog } from '../trouble-log.js';

// A quarter of the gateway's connections.
const DEFAULT_LIMIT = 4_096;

/**
 * Counts each service's WebSockets and unfinished answers. The circuit's limit lets go of a call at its headers,
 * so without this a service that stalls in the middle of its bodies could take up every connection.
 */
export class Streams {
  readonly #limit: number;
  readonly #troubles: TroubleLog | undefined;
  readonly #open = new Map<Service, number>();

  constructor(limit = DEFAULT_LIMIT, troubles?: TroubleLog) {
    this.#troubles = troubles;
    this.#limit = limit;
  }

  /** Refuses any request at the limit, since none says beforehand whether its answer will stream. */
  checkRoom(service: Service): void {
    if (this.#count(service) < this.#limit) return;
    const cause = `${service.circuit.name} has ${this.#limit} open streams, the most that a service may have`;
    this.#troubles?.refused('TOO_MANY_STREAMS', cause);
    throw new RequestError('TOO_MANY_STREAMS');
  }

  /** Counts `response` until it closes. */
  add(service: Service, response: ServerResponse): void {
    this.#open.set(service, this.#count(service) + 1);
    response.once('close', () => this.#open.set(service, this.#count(service) - 1));
  }

  #count(service: Service): number {
    return this.#open.get(service) ?? 0;
  }
}
