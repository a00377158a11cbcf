import type { IncomingMessage, ServerResponse } from 'node:http';
import { CircuitContract } from '../circuit/contract.js';
import { CallFailedError } from '../index.js';
import { isStored, type RequestBacklog } from './backlog/request-backlog.js';
import { type Fallback, FallbackAnswer } from './client/fallback.js';
import { isHandshake } from './client/handshake.js';
import { isGatewayError, isOutage, sendProblem } from './client/problem.js';
import { sendQueued } from './client/queued.js';
import { relay } from './client/relay.js';
import { Streams } from './client/streams.js';
import { Upload } from './client/upload.js';
import { RequestError } from './errors.js';
import { requestHeaders } from './headers.js';
import { mapLocations, type ServiceAddress } from './locations.js';
import { climbsOut, pathOf } from './path.js';
import type { RouteMatch } from './router.js';
import { Answer } from './service/answer.js';
import type { Service } from './service/service.js';
import type { StaleLimits } from './stale/cache.js';
import type { StaleRead } from './stale/read.js';
import { StaleAnswers } from './stale/stale-answers.js';
import type { TroubleLog } from './trouble-log.js';
import { type Subnet, TrustedProxies } from './trusted-proxies.js';

/** Where a request goes, and what stands in when the service cannot take it. */
export interface Route extends RouteMatch {
  readonly service: Service;
  /** What the service calls itself in redirects. Its URL, if missing. */
  readonly address?: ServiceAddress | undefined;
  readonly backlog: RequestBacklog | undefined;
  /** For how many milliseconds a good answer may stand in. The routes of a gateway share one cache. */
  readonly stale?: number | undefined;
  /** Request headers, in lower case, that do not set one client's stale answer apart from another's. */
  readonly staleIgnoreHeaders?: readonly string[] | undefined;
  /** Stands in when there is no stale answer. */
  readonly fallback?: Fallback | undefined;
}

/** Bounds on what requests hold after the circuit has judged them. */
export interface ForwardLimits extends StaleLimits {
  /** For each service, the answers still streaming and the WebSockets. */
  readonly streams: number;
}

export interface ForwardOptions extends Partial<ForwardLimits> {
  /** Replaces the loopback and private addresses as the peers whose `X-Forwarded-*` headers are believed. */
  readonly trustedProxies?: readonly Subnet[] | undefined;
}

/** Answers clients' requests. A gateway has one, made with all its routes, since a write on any can evict. */
export class Forwarder {
  readonly #stale: StaleAnswers | undefined;
  readonly #fallbacks = new Map<Route, FallbackAnswer>();
  readonly #streams: Streams;
  readonly #proxies: TrustedProxies;

  constructor(routes: readonly Route[], { trustedProxies, ...limits }: ForwardOptions = {}, troubles?: TroubleLog) {
    this.#stale = routes.some(({ stale }) => stale !== undefined) ? new StaleAnswers(routes, limits) : undefined;
    this.#streams = new Streams(limits.streams, troubles);
    this.#proxies = new TrustedProxies(trustedProxies);
    for (const route of routes) {
      if (route.fallback) this.#fallbacks.set(route, new FallbackAnswer(route.fallback, route.methods));
    }
  }

  /**
   * Answers one client's request by its route. A client that leaves does not end the attempt: it runs on and is
   * judged, so a hung service trips its circuit even if every client gives up first.
   * It rejects only for a bug in the gateway, for which nothing stands in.
   */
  async forward(route: Route, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { service, backlog } = route;
    let answer: Answer | undefined;
    let read: StaleRead | undefined;
    try {
      const path = pathFor(service, request);
      const method = request.method as string;
      const client = request.socket;
      const headers = requestHeaders(request, this.#proxies.trustIn(client));
      const upgrade = isHandshake(request) ? 'websocket' : undefined;
      const upload = Upload.of(request, response);
      response.on('timeout', () => onIdle(response, upload));
      if (method === 'GET' && !upload && !upgrade) read = this.#stale?.read(route, path, headers);

      // A replay would not have the signed-in connection, so such a write could never be delivered.
      if (backlog && isStored(method) && !service.isConnectionBound({ client, headers })) {
        const result = await backlog.call({ method, path, headers, client }, upload);
        if (!(result instanceof Answer)) {
          this.#stale?.written(path);
          return sendQueued(response, result.id);
        }
        answer = result;
      } else {
        this.#streams.checkRoom(service);
        answer = await service.call({ method, path, headers, client, upgrade, body: upload && (await upload.body()) });
      }

      mapLocations(answer.headers, route.address ?? service.upstream, headers);
      if (!service.isUnserved(answer)) {
        this.#stale?.served(path, answer);
        read?.keep(answer);
      } else {
        read?.release();
        if (this.#standIn(route, read, response, answer)) return answer.drain();
      }
      if (response.destroyed) return answer.discard();
      relay(answer, response);
      if (answer.isStreaming) this.#streams.add(service, response);
    } catch (error) {
      answer?.discard();
      read?.release();
      if (isGatewayError(error)) throw error;
      if (response.destroyed || (isOutage(error) && this.#standIn(route, read, response, error))) return;
      sendProblem(response, error);
    }
  }

  /** Sends the stale answer, or else the fallback, and says whether there was either. Neither can open a WebSocket. */
  #standIn(route: Route, read: StaleRead | undefined, response: ServerResponse, cause: unknown): boolean {
    if (response.destroyed || isHandshake(response.req)) return false;
    const isStale = read?.sendTo(response) ?? false;
    if (!isStale && !this.#fallbacks.get(route)?.sendTo(response)) return false;
    const error = cause instanceof Answer ? new CallFailedError(route.service.circuit.name, cause) : cause;
    const sent = (): void => {};
    const stale = isStale ? { settle: sent, recall: () => sent } : undefined;
    new CircuitContract(route.service.circuit).standIn(error, { stale, fallback: sent });
    return true;
  }
}

function pathFor({ upstream }: Service, request: IncomingMessage): string {
  const path = pathOf(request.url as string);
  if (path === undefined || (upstream.basePath !== '' && climbsOut(path))) throw new RequestError('BAD_PATH');
  return path;
}

/** Nothing has moved on the client's connection for the idle limit. */
function onIdle(response: ServerResponse, upload: Upload | undefined): void {
  if (response.headersSent) response.destroy();
  else if (upload?.isStarved) upload.destroy(new RequestError('UPLOAD_STALLED'));
  // The wait is for the service, which the circuit's timeout bounds. Look again later.
  else response.socket?.setTimeout(response.socket.timeout ?? 0);
}
