import type { IncomingMessage, ServerResponse } from 'node:http';
import { isEventStream } from '../../http/stale-rule.js';
import { Alarm } from '../../support/alarm.js';
import { RequestError } from '../errors.js';
import { headerValue } from '../headers.js';
import { isHandshake } from '../internals/node-http.js';
import type { Answer } from '../service/answer.js';
import type { Service } from '../service/service.js';
import type { TroubleLog } from '../trouble-log.js';

// A quarter of the default limit on connections.
const DEFAULT_LIMIT = 4_096;

/** How many milliseconds an answer that began over the limit has, to show that it is no stream. */
const GRACE = 10_000;

/**
 * Counts each service's WebSockets and unfinished answers. The circuit's default limit lets go of a call at its headers,
 * so without this a service that stalls in the middle of its bodies could take up every connection.
 *
 * At the limit, only what is known to be a stream is refused. Any other request is sent, since most answers end at once.
 */
export class Streams {
  readonly #limit: number;
  readonly #troubles: TroubleLog | undefined;
  /** Weak, so that a service that a reload has removed can be freed. */
  readonly #open = new WeakMap<Service, number>();

  constructor(limit = DEFAULT_LIMIT, troubles?: TroubleLog) {
    this.#troubles = troubles;
    this.#limit = limit;
  }

  /** At the limit, refuses a request for a WebSocket or an event stream. */
  checkRequest(service: Service, request: IncomingMessage): void {
    if (this.#isFull(service) && (isHandshake(request) || isEventStream(request.headers.accept))) this.#refuse(service);
  }

  /** Counts an unfinished answer until `response` closes. At the limit, it refuses an event stream that a GET opened. */
  add(service: Service, answer: Answer, response: ServerResponse): void {
    // A handshake was let through while there was room.
    if (!this.#isFull(service) || answer.socket) {
      this.#change(service, 1);
      response.once('close', () => this.#change(service, -1));
      return;
    }
    // After any other method the service may have acted, and a 503 would invite the client to repeat that.
    if (response.req.method === 'GET' && isEventStream(headerValue(answer.headers, 'content-type')))
      this.#refuse(service);
    this.#watchOverLimit(service, answer, response);
  }

  /** Cuts the answer after its grace, unless there is room by then, or it has a stated length and is moving. */
  #watchOverLimit(service: Service, answer: Answer, response: ServerResponse): void {
    const { clock } = service.contract;
    const { socket } = response.req;
    const hasLength = headerValue(answer.headers, 'content-length') !== undefined;
    const sent = socket.bytesWritten;
    const alarm = new Alarm(clock, () => {
      response.off('close', stop);
      if (!this.#isFull(service)) return this.add(service, answer, response);
      if (hasLength && socket.bytesWritten > sent) return this.#watchOverLimit(service, answer, response);
      this.#report(service);
      response.destroy();
    });
    const stop = (): void => alarm.clear();
    response.once('close', stop);
    alarm.set(clock.now() + GRACE, clock.now());
  }

  #refuse(service: Service): never {
    this.#report(service);
    throw new RequestError('TOO_MANY_STREAMS');
  }

  #report({ circuit }: Service): void {
    const cause = `${circuit.name} has ${this.#limit} open streams, the most that a service may have`;
    this.#troubles?.refused('streams', cause);
  }

  #isFull(service: Service): boolean {
    return (this.#open.get(service) ?? 0) >= this.#limit;
  }

  #change(service: Service, by: number): void {
    this.#open.set(service, (this.#open.get(service) ?? 0) + by);
  }
}
