// One request, from top to bottom. The server (client/server.ts) hands each request to `forward`.
//
//   forward                 this file
//   ├ findOutcome           backlog/outcomes.ts         for a GET at a 202's `Location`: tells what became of the write
//   ├ router.find           router.ts                   picks the route from the current route table
//   ├ backlog.call          backlog/request-backlog.ts  for a write on a backlog route: tries it, or stores it
//   ├ service.call          service/service.ts          for any other request: goes through the circuit's layers
//   │ └ service.send        service/exchange.ts         makes one attempt, and resolves at the answer's headers
//   └ relay                 client/relay.ts             passes on the service's answer, as fast as the client reads
//     or reply.sendTo       client/reply.ts             sends a stale answer, the fallback or a 202
//     or sendProblem        client/problem.ts           sends the gateway's own error
//
// The circuit's layers (circuit/call.ts) decide on admission, retries, the stale answer and the fallback.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { accessOf } from './access-log.js';
import { findOutcome } from './backlog/outcomes.js';
import { isStored } from './backlog/request-backlog.js';
import { isHandshake } from './client/handshake.js';
import { isGatewayError, isOutage, sendProblem } from './client/problem.js';
import { outcomeReply, polledId, queuedReply } from './client/queued.js';
import { relay } from './client/relay.js';
import type { Reply } from './client/reply.js';
import { Streams } from './client/streams.js';
import { Upload } from './client/upload.js';
import { ClientLeftError, RequestError } from './errors.js';
import { requestHeaders } from './headers.js';
import { climbsOut, pathOf } from './path.js';
import type { Route, RouteTable } from './route-table.js';
import { Answer } from './service/answer.js';
import type { Service } from './service/service.js';
import type { TroubleLog } from './trouble-log.js';
import { type Subnet, TrustedProxies } from './trusted-proxies.js';

export interface ForwardOptions {
  /** For each service, the most WebSockets and answers that may be streaming at once. */
  readonly streams?: number | undefined;
  /** Replaces the loopback and private addresses as the peers whose `X-Forwarded-*` headers are believed. */
  readonly trustedProxies?: readonly Subnet[] | undefined;
}

const NO_ROUTE = { 'bad-path': 'BAD_PATH', 'no-route': 'NO_ROUTE', 'wrong-method': 'METHOD_NOT_ALLOWED' } as const;

/** Answers clients' requests. It asks for the route table at each request, and keeps nothing of it in between. */
export class Forwarder {
  readonly #currentTable: () => RouteTable;
  readonly #streams: Streams;
  readonly #proxies: TrustedProxies;

  constructor(currentTable: () => RouteTable, { streams, trustedProxies }: ForwardOptions = {}, troubles?: TroubleLog) {
    this.#currentTable = currentTable;
    this.#streams = new Streams(streams, troubles);
    this.#proxies = new TrustedProxies(trustedProxies);
  }

  /**
   * Answers one request. A client that leaves does not end an attempt in flight: the attempt runs on and is judged, so a
   * hung service trips its circuit even if every client gives up first. It rejects only for a bug in the gateway.
   */
  readonly forward = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    let answer: Answer | Reply | undefined;
    try {
      const table = this.#currentTable();
      const id = table.backlogs.length > 0 ? polledId(request.url as string) : undefined;
      if (id !== undefined) return (await this.#outcomeFor(table, id, response)).sendTo(response);
      const route = routeFor(table, request, response);
      accessOf(response)?.routed(route);
      answer = await this.#answerFor(table, route, response);
      accessOf(response)?.answered(answer);
      if (!(answer instanceof Answer)) return answer.sendTo(response);
      if (response.destroyed) return answer.discard();
      if (answer.isStreaming) this.#streams.add(route.service, answer, response);
      relay(answer, response);
    } catch (error) {
      if (answer instanceof Answer) answer.discard();
      if (error instanceof ClientLeftError) return;
      if (isGatewayError(error)) throw error;
      if (!response.destroyed) sendProblem(response, error);
    }
  };

  async #outcomeFor({ backlogs }: RouteTable, id: string, response: ServerResponse): Promise<Reply> {
    const request = response.req;
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.setHeader('Allow', 'GET, HEAD');
      throw new RequestError('METHOD_NOT_ALLOWED');
    }
    const headers = requestHeaders(request, this.#proxies.trustIn(request.socket));
    const outcomes = backlogs.map((backlog) => backlog.outcomes);
    const reply = outcomeReply(id, await findOutcome(outcomes, id, headers));
    accessOf(response)?.answered(reply);
    return reply;
  }

  /** Gets the service's answer, or a reply in its place. With neither, it throws the error to tell the client. */
  async #answerFor({ stale }: RouteTable, route: Route, response: ServerResponse): Promise<Answer | Reply> {
    const request = response.req;
    const { service, backlog } = route;
    const path = pathFor(service, request);
    const method = request.method as string;
    const client = request.socket;
    const headers = requestHeaders(request, this.#proxies.trustIn(client));
    const upgrade = isHandshake(request) ? 'websocket' : undefined;
    const upload = Upload.of(request, response);
    response.on('timeout', () => onIdle(response, upload));

    // Neither a stale answer nor a fallback can open a WebSocket.
    const read = method === 'GET' && !upload && !upgrade ? stale?.read(route, path, headers) : undefined;
    const standIns = {
      stale: read ?? stale?.evictOnly(path),
      fallback: upgrade ? undefined : route.fallback?.for(method),
    };
    try {
      // A write on a signed-in connection is not stored, since a replay would not have that connection.
      if (backlog && isStored(method) && !service.isConnectionBound({ client, headers })) {
        if (backlog.mayStore(headers)) {
          const result = await backlog.call({ method, path, headers, client }, upload);
          if (result instanceof Answer) stale?.served(path, result);
          else stale?.written(path);
          return result instanceof Answer ? result : queuedReply(result.id);
        }
        await backlog.checkTurn({ method, path, headers });
      }
      this.#streams.checkRequest(service, request);
      const body = upload && (await upload.body());
      return await service.call({ method, path, headers, client, upgrade, body }, standIns);
    } catch (error) {
      read?.release();
      // The circuit's layers never see the gateway's own refusals, such as the one at the limit on streams.
      if (response.destroyed || !isOutage(error)) throw error;
      return service.contract.standIn(error, standIns) as Reply;
    }
  }
}

function routeFor({ router }: RouteTable, request: IncomingMessage, response: ServerResponse): Route {
  const routing = router.find(request.method as string, request.url as string);
  if (routing.kind === 'found') return routing.route;
  if (routing.kind === 'wrong-method') response.setHeader('Allow', routing.allowed.join(', '));
  throw new RequestError(NO_ROUTE[routing.kind]);
}

function pathFor({ hasBasePath }: Service, request: IncomingMessage): string {
  const path = pathOf(request.url as string);
  if (path === undefined || (hasBasePath && climbsOut(path))) throw new RequestError('BAD_PATH');
  return path;
}

/** Nothing has moved on the client's connection for the idle limit. */
function onIdle(response: ServerResponse, upload: Upload | undefined): void {
  if (response.headersSent) response.destroy();
  else if (upload?.isStarved) upload.destroy(new RequestError('UPLOAD_STALLED'));
  // The request is waiting for the service, and the circuit's timeout bounds that. So the idle timer starts again.
  else response.socket?.setTimeout(response.socket.timeout ?? 0);
}
