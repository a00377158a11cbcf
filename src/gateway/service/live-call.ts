import type { Socket } from 'node:net';
import type { Call } from '../../circuit/contract.js';
import { operationOf } from '../../http/operation.js';
import { ClientLeftError } from '../errors.js';
import type { Answer } from './answer.js';
import type { HostTable } from './host-table.js';
import { isRepeatable, type ServiceRequest } from './request.js';

/** What may answer a request when the service does not. Each gives a `Reply`. */
export type StandIns = Pick<Call, 'stale' | 'fallback'>;

/** The options with which a client's request goes through the circuit's layers. */
export class LiveCall implements Call {
  readonly retry: false | undefined;
  readonly timeout: Call['timeout'];
  readonly stale: Call['stale'];
  readonly fallback: Call['fallback'];
  readonly #request: ServiceRequest;
  readonly #hosts: Pick<HostTable, 'isBound'>;

  constructor(request: ServiceRequest, { stale, fallback }: StandIns, hosts: Pick<HostTable, 'isBound'>) {
    this.retry = isRepeatable(request) ? undefined : false;
    this.timeout = request.timeout;
    this.stale = stale;
    this.fallback = fallback;
    this.#request = request;
    this.#hosts = hosts;
  }

  /** Only plain reads are hedged. A client that has signed in has one socket, which cancelling the loser would close. */
  get hedge(): false | undefined {
    const { method, body, upgrade } = this.#request;
    const isRead = (method === 'GET' || method === 'HEAD') && !body && !upgrade;
    return isRead && !this.#hosts.isBound(this.#request) ? undefined : false;
  }

  get operation(): string {
    return operationOf(this.#request.method, this.#request.path);
  }

  /** A client that leaves ends a wait for a place or for a retry, but not an attempt in flight. */
  get waitSignal(): AbortSignal | undefined {
    const { client } = this.#request;
    return client && departureSignal(client);
  }

  /** Frees a failed answer that a retry or a stale answer replaces. */
  discard(answer: unknown): void {
    (answer as Answer).drain();
  }
}

const signals = new WeakMap<Socket, AbortSignal>();

/** A signal that aborts when the client's connection closes. All the requests on one connection share it. */
function departureSignal(client: Socket): AbortSignal {
  if (client.destroyed) return AbortSignal.abort(new ClientLeftError());
  let signal = signals.get(client);
  if (signal === undefined) {
    const controller = new AbortController();
    client.once('close', () => controller.abort(new ClientLeftError()));
    signal = controller.signal;
    signals.set(client, signal);
  }
  return signal;
}
