// One request, from top to bottom. The server (client/server.ts) hands each request to `forward`.
//
//   forward                 this file
//   ├ findOutcome           backlog/outcomes.ts         for a GET at a 202's `Location`: tells what became of the write
//   ├ router.find           router.ts                   picks the route from the current route table
//   ├ preflightReply        cors.ts                     for a preflight on a route with `cors`: answers it
//   ├ slashReply            route.ts                    for a page at a stripped prefix: redirects to add the last slash
//   ├ verify.begin          verify/verifier.ts          on a route with `verify`: refuses a request that is not signed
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
import { contentOf } from './backlog/delivery.js';
import { findOutcome } from './backlog/outcomes.js';
import { isStored, isWrite, type RequestBacklog } from './backlog/request-backlog.js';
import type { StoredRequest } from './backlog/stored-request.js';
import { editHeaders } from './client/head.js';
import { isGatewayError, isOutage, sendProblem } from './client/problem.js';
import { relay } from './client/relay.js';
import type { Reply } from './client/reply.js';
import { outcomeReply, polledId } from './client/reply.js';
import { Streams } from './client/streams.js';
import { Upload } from './client/upload.js';
import { type CorsPolicy, outcomesPolicy, preflightMethod, preflightReply, withCors } from './cors.js';
import { ClientLeftError, RequestError } from './errors.js';
import { firstValue, type RawHeaders, requestHeaders, withHeader } from './headers.js';
import { isHandshake } from './internals/node-http.js';
import { climbsOut, pathOf, underBase } from './path.js';
import type { Route } from './route.js';
import { FORWARDED_PREFIX, lacksSlash, slashReply, strippedBy, strippedEarlier } from './route.js';
import type { RouteTable } from './route-table.js';
import { hostNameOf, type Routing } from './router.js';
import { Answer } from './service/answer.js';
import type { ServiceRequest } from './service/request.js';
import { noteProxy } from './service/sign-in.js';
import type { TroubleLog } from './trouble-log.js';
import { mapResources } from './webdav.js';

export interface ForwardOptions {
  /** For each service, the most WebSockets and answers that may be streaming at once. */
  readonly streams?: number | undefined;
}

type Found = Extract<Routing<Route>, { kind: 'found' }>;

const NO_ROUTE = { 'bad-path': 'BAD_PATH', 'no-route': 'NO_ROUTE', 'wrong-method': 'METHOD_NOT_ALLOWED' } as const;

/** Answers clients' requests. It asks for the route table at each request, and keeps nothing of it in between. */
export class Forwarder {
  readonly #currentTable: () => RouteTable;
  readonly #streams: Streams;
  readonly #troubles: TroubleLog | undefined;

  constructor(currentTable: () => RouteTable, { streams }: ForwardOptions = {}, troubles?: TroubleLog) {
    this.#currentTable = currentTable;
    this.#troubles = troubles;
    this.#streams = new Streams(streams, troubles);
  }

  /**
   * Answers one request. A client that leaves does not end an attempt in flight: the attempt runs on and is judged, so a
   * hung service trips its circuit even if every client gives up first. It rejects only for a bug in the gateway.
   */
  readonly forward = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    let route: Route | undefined;
    let answer: Answer | Reply | undefined;
    try {
      noteProxy(request);
      const table = this.#currentTable();
      const headers = requestHeaders(request, table.proxies.trustIn(request.socket));
      const id = table.backlogs.length > 0 ? polledId(request.url as string) : undefined;
      if (id !== undefined) return (await outcomeFor(table, id, headers, response)).sendTo(response);
      const found = routeFor(table, headers, response);
      if ('sendTo' in found) return found.sendTo(response);
      route = found.route;
      accessOf(response)?.routed(route);
      answer = await this.#answerFor(table, found, headers, response);
      accessOf(response)?.answered(answer);
      if (!(answer instanceof Answer)) return answer.sendTo(response);
      if (response.destroyed) return answer.discard();
      if (answer.isStreaming) this.#streams.add(route.service, answer, response);
      relay(answer, response);
    } catch (error) {
      if (answer instanceof Answer) answer.discard();
      if (error instanceof ClientLeftError) return;
      if (isGatewayError(error)) throw error;
      if (!response.destroyed) sendProblem(response, error, route?.service.circuit);
    }
  };

  /** Gets the service's answer, or a reply in its place. With neither, it throws the error to tell the client. */
  async #answerFor(
    table: RouteTable,
    found: Found,
    given: RawHeaders,
    response: ServerResponse,
  ): Promise<Answer | Reply> {
    const request = response.req;
    const { stale, proxies } = table;
    const { route } = found;
    const { service, backlog, timeout } = route;
    const path = pathFor(found, request.url as string);
    const method = request.method as string;
    const client = request.socket;
    const verification = route.verify?.begin(given);
    const root = route.stripPrefix ? strippedEarlier(given, proxies.trustIn(client)) : '';
    const prefix = root + strippedBy(route);
    if (lacksSlash(request, route, found.rest)) return slashReply(prefix, found.rest);
    const routed = routeResources(table, route, root, method, given);
    const headers = prefix === '' ? routed : withHeader(routed, FORWARDED_PREFIX, prefix);
    const upgrade = isHandshake(request) ? 'websocket' : undefined;
    const upload = Upload.of(request, response);
    response.on('timeout', () => onIdle(response, upload, this.#troubles));

    // Neither a stale answer nor a fallback can open a WebSocket.
    const read = method === 'GET' && !upload && !upgrade ? stale?.read(route, path, headers) : undefined;
    const standIns = {
      stale: read ?? stale?.evictOnly(service, path),
      fallback: upgrade ? undefined : route.fallback?.for(method),
    };
    /** Sends the request without storing it. `content` has the body, if some of the upload may have been read. */
    const passOn = async (content?: Pick<ServiceRequest, 'headers' | 'body'>): Promise<Answer | Reply> => {
      for (const each of backlogsAhead(table, route, method)) await each.checkTurn({ method, path, headers });
      this.#streams.checkRequest(service, request);
      const body = content?.body ?? (upload && (await upload.body()));
      const sent = content?.headers ?? headers;
      return await service.call({ method, path, headers: sent, client, prefix, upgrade, body, timeout }, standIns);
    };
    const passOnIfSigned = ({ body }: StoredRequest): Promise<Answer | Reply> => {
      verification?.check(body);
      return passOn(upload && contentOf(headers, body));
    };
    try {
      // A write on a signed-in connection is not stored, since a replay would not have that connection.
      const mayStore =
        backlog && isStored(method) && backlog.mayStore(headers) && !service.isConnectionBound({ client, headers });
      if (!mayStore && !verification) return await passOn();
      const head = { method, path, headers, client, prefix };
      if (!mayStore) return await table.bodies.hold(head, upload, { whole: passOnIfSigned }, backlog?.maxBody);
      const result = await backlog.call(head, upload, (body) => passOn({ headers, body }), verification);
      if (result instanceof Answer) stale?.served(service, path, result);
      if (result instanceof Answer || 'sendTo' in result) return result;
      stale?.written(service, path);
      return backlog.replyTo(result, root);
    } catch (error) {
      read?.release();
      this.#troubles?.countIfLimit(error);
      // The circuit's layers never see the gateway's own refusals, such as the one at the limit on streams.
      if (response.destroyed || !isOutage(error)) throw error;
      return service.contract.standIn(error, standIns) as Reply;
    }
  }
}

async function outcomeFor(
  { backlogs, router }: RouteTable,
  id: string,
  headers: RawHeaders,
  response: ServerResponse,
): Promise<Reply> {
  const request = response.req;
  const preflight = applyCors(outcomesPolicy(router.routes, request.headers.origin), response);
  if (preflight) return preflight;
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    response.setHeader('Allow', 'GET, HEAD');
    throw new RequestError('METHOD_NOT_ALLOWED');
  }
  const outcomes = backlogs.map((backlog) => backlog.outcomes);
  const reply = outcomeReply(id, await findOutcome(outcomes, id, headers));
  accessOf(response)?.answered(reply);
  return reply;
}

/** Finds the request's route, or gives the reply to a preflight that is the gateway's to answer. */
function routeFor({ router, lookalikes }: RouteTable, headers: RawHeaders, response: ServerResponse): Found | Reply {
  const request = response.req;
  const target = request.url as string;
  const host = hostFor(router, headers);
  // A preflight falls under the policy of the request that it asks about. With none, it is an OPTIONS like any other.
  const askedMethod = preflightMethod(request);
  const routing = router.find(request.method as string, target, host);
  const corsRoute = routeForCors(askedMethod ? router.find(askedMethod, target, host) : routing);
  if (askedMethod && corsRoute?.cors) accessOf(response)?.routed(corsRoute);
  const preflight = applyCors(corsRoute?.cors, response);
  if (preflight) return preflight;
  if (routing.kind === 'found') {
    if (lookalikes?.evadesVerify(routing.route, request.method as string, target, host))
      throw new RequestError('BAD_PATH');
    return routing;
  }
  if (routing.kind === 'wrong-method') response.setHeader('Allow', routing.allowed.join(', '));
  throw new RequestError(NO_ROUTE[routing.kind]);
}

/** A request is routed by the very host that the service is told, so the two cannot disagree. */
function hostFor({ hasHosts }: RouteTable['router'], headers: RawHeaders): string | undefined {
  return hasHosts ? hostNameOf(firstValue(headers, 'x-forwarded-host')) : undefined;
}

/** A request that only just misses a route gets that route's policy, so that its page can read why. */
function routeForCors(routing: Routing<Route>): Route | undefined {
  return routing.kind === 'found' ? routing.route : routing.nearest.find(({ cors }) => cors);
}

/** Has the request's answer follow `policy`, whatever that answer turns out to be. For a preflight, it gives the reply. */
function applyCors(policy: CorsPolicy | undefined, response: ServerResponse): Reply | undefined {
  if (policy === undefined) return undefined;
  const request = response.req;
  editHeaders(response, (headers) => withCors(headers, policy, request.headers.origin));
  return preflightMethod(request) ? preflightReply(policy, request) : undefined;
}

/** The path and query that go after the service's base path. A stripped prefix stands for that path, with no slash added. */
function pathFor({ route, rest }: Found, target: string): string {
  const { hasBasePath } = route.service;
  const path = route.stripPrefix ? rest : pathOf(target);
  if (path === undefined || (hasBasePath && climbsOut(path))) throw new RequestError('BAD_PATH');
  return hasBasePath ? path : underBase('', path);
}

/**
 * Routes the URLs in a request's headers as if each were its target, so that a MOVE reaches no path that the routes
 * keep from it. `root` is the client's path to the gateway.
 */
function routeResources(
  { router }: RouteTable,
  route: Route,
  root: string,
  method: string,
  headers: RawHeaders,
): RawHeaders {
  return mapResources({ method, headers }, (origin, path) => {
    const target = underBase('', path.startsWith(`${root}/`) ? path.slice(root.length) : path);
    const routing = router.find(method, target, hostFor(router, headers));
    const isRouted = routing.kind === 'found' && routing.route.service === route.service;
    if (isRouted) return origin + underBase('', pathFor(routing, target));
    // Some object stores count a path from the account, and not from the root. It can pass where no path is changed.
    if (origin === '' && !route.stripPrefix && !route.service.hasBasePath) return path;
    throw new RequestError('BAD_PATH');
  });
}

/** The backlogs in which a request that is not stored could pass a write that is. */
function backlogsAhead({ backlogs }: RouteTable, { backlog, service }: Route, method: string): RequestBacklog[] {
  if (isStored(method)) return backlog ? [backlog] : [];
  // The config keeps the stored methods of one path together. A MOVE may take another route, and has two paths.
  return isWrite(method) ? backlogs.filter(({ circuit }) => circuit === service.circuit) : [];
}

/** Nothing has moved on the client's connection for the idle limit. */
function onIdle(response: ServerResponse, upload: Upload | undefined, troubles: TroubleLog | undefined): void {
  if (response.headersSent || upload?.isStarved) troubles?.refused('idleTimeout', 'its body or its answer stood still');
  if (response.headersSent) response.destroy();
  else if (upload?.isStarved) upload.destroy(new RequestError('UPLOAD_STALLED'));
  // The request is waiting for the service, and the circuit's timeout bounds that. So the idle timer starts again.
  else response.socket?.setTimeout(response.socket.timeout ?? 0);
}
