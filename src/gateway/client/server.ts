import { once } from 'node:events';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Certificate, ListenAddress } from '../../admin/http/listen-address.js';
import { createHttpServer, replaceCertificate, urlOf } from '../../admin/http/server.js';
import { RequestError } from '../errors.js';
import { isNamed } from '../headers.js';
import {
  closeAfter,
  GatewayRequest,
  isWaitingForTurn,
  onTurn,
  responseTo,
  stopListening,
} from '../internals/node-http.js';
import type { TroubleLog } from '../trouble-log.js';
import { endWithNextAnswer } from './head.js';
import { sendProblem } from './problem.js';
import { subscriptions } from './subscriptions.js';

/** How many connections clients may have, and how long one may keep us waiting, in milliseconds. */
export interface ServerLimits {
  /** Open at once. A request on one more gets a 503. */
  readonly connections: number;
  /** Connections over that limit are kept only to be told so. Past this many, they are closed unanswered. */
  readonly surplus: number;
  /** For a TLS handshake to end, and for a request's headers to arrive. */
  readonly headers: number;
  /** With nothing moving, during a request's body or an answer's. */
  readonly idle: number;
}

export const DEFAULT_LIMITS: ServerLimits = {
  connections: 16_384,
  surplus: 1_024,
  headers: 30_000,
  idle: 300_000,
};

// Common load balancers close an idle connection after 60 s. If we closed it first, a request could be on its way.
const KEEP_ALIVE_MS = 75_000;
const MAX_PIPELINED = 1_000;
const DRAIN_CHECK_MS = 50;
// On closing, a connection this new is not taken for an idle one, since its first request may be on its way.
const FIRST_REQUEST_MS = 1_000;
// On closing, a subscription has this long to finish its event or frame, and a WebSocket to exchange close frames.
const SUBSCRIPTION_END_MS = 3_000;
// If other requests take this share of the timeout, subscriptions are ended all the same, before they would be cut.
const SUBSCRIPTION_SHARE = 0.8;

/** Answers a request. If it throws or rejects, that is logged as a bug, and the client gets a 500. */
export type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void> | void;

/** The side that faces clients: it accepts their connections, bounds them, and drains them on closing. */
export class GatewayServer {
  /** Is called for each request as it arrives, even one that is refused before it reaches the handler. */
  onRequest: ((response: ServerResponse) => void) | undefined;
  readonly #server: Server;
  readonly #handler: Handler;
  readonly #troubles: TroubleLog | undefined;
  readonly #connectionLimit: number;
  readonly #idleLimit: number;
  /** Every TCP connection, even one that is still in its TLS handshake, with the time when it was accepted. */
  readonly #sockets = new Map<Socket, number>();
  /** The sockets that requests come on, which with TLS wrap those above, and how many requests wait on each. */
  readonly #connections = new Map<Socket, { readonly openedAt: number; pipelined: number }>();
  readonly #surplus = new WeakSet<Socket>();
  readonly #endingSubscriptions = new WeakSet<Socket>();
  #keepsAlive = true;

  constructor(handler: Handler, limits: Partial<ServerLimits> = {}, troubles?: TroubleLog, tls?: Certificate) {
    const { connections, surplus, headers, idle } = { ...DEFAULT_LIMITS, ...limits };
    this.#handler = handler;
    this.#troubles = troubles;
    this.#connectionLimit = connections;
    this.#idleLimit = idle;
    const options = {
      IncomingMessage: GatewayRequest,
      headersTimeout: headers,
      // An upload may take as long as it likes, so long as it moves.
      requestTimeout: 0,
      keepAliveTimeout: KEEP_ALIVE_MS,
      connectionsCheckingInterval: 1_000,
    };
    this.#server = createHttpServer(options, tls)
      .setTimeout(idle)
      .on('request', this.#accept)
      // Without a listener, node:http would send `100 Continue` for a body that we may be about to refuse.
      .on('checkContinue', this.#accept)
      .on('upgrade', this.#acceptHandshake)
      .on('drop', () => this.#logTooManyConnections())
      .on('tlsClientError', this.#logPlainRequest)
      .on('connection', (socket) => {
        this.#sockets.set(socket, performance.now());
        socket.on('close', () => this.#sockets.delete(socket));
      })
      .on(tls ? 'secureConnection' : 'connection', (socket: Socket) => {
        if (this.#connections.size >= connections) this.#surplus.add(socket);
        this.#connections.set(socket, { openedAt: performance.now(), pipelined: 0 });
        socket.on('close', () => this.#connections.delete(socket));
        socket.on('error', (error) => this.#logRefusedHeaders(socket, error));
      });
    this.#server.maxConnections = connections + surplus;
  }

  /** Resolves with the URL that it listens on. */
  async listen({ host, port }: ListenAddress): Promise<string> {
    await once(this.#server.listen(port, host), 'listening');
    // From here on an error is a connection that could not be accepted. With no listener, it would end the process.
    this.#server.on('error', (error) => this.#troubles?.refused('descriptors', error.message));
    return urlOf(this.#server);
  }

  /** New connections get this certificate. The server must have been made with one. */
  setCertificate(tls: Certificate): void {
    replaceCertificate(this.#server, tls);
  }

  /** From now on, each connection ends with its next answer, which says so. Unlike closing an idle one, that is no race. */
  endKeepAlive(): void {
    this.#keepsAlive = false;
    // Where requests are pipelined, those behind the next answer must get theirs too.
    for (const [socket, { pipelined }] of this.#connections) if (pipelined === 0) endWithNextAnswer(socket);
  }

  /**
   * Takes no more connections, lets the requests in flight finish, and cuts those that outlast `timeout`.
   * Subscriptions are ended after the other requests, whose results may come through them.
   * `stragglers` waits, within the same time, for work whose clients have left.
   */
  async close(stragglers: () => Promise<unknown> | undefined, timeout: number): Promise<void> {
    this.endKeepAlive();
    const sweep = setInterval(() => {
      // node:http closes only the connections that are idle at this moment.
      this.#closeIdleConnections();
      if ([...this.#connections.keys()].every((socket) => subscriptions.has(socket))) this.#endSubscriptions();
    }, DRAIN_CHECK_MS);
    const lastCall = setTimeout(() => this.#endSubscriptions(), timeout * SUBSCRIPTION_SHARE);
    const closed = stopListening(this.#server);
    this.#closeIdleConnections();
    let deadline: NodeJS.Timeout | undefined;
    await new Promise((resolve) => {
      deadline = setTimeout(resolve, timeout);
      closed.then(stragglers).then(resolve);
    });
    // Not closeAllConnections(), which knows nothing of tunnels.
    for (const socket of this.#sockets.keys()) socket.destroy();
    await closed;
    clearInterval(sweep);
    clearTimeout(lastCall);
    clearTimeout(deadline);
  }

  readonly #accept: Handler = (request, response) => {
    this.onRequest?.(response);
    if (!this.#keepsAlive) closeAfter(response);
    if (this.#surplus.has(request.socket)) {
      closeAfter(response);
      this.#logTooManyConnections();
      sendProblem(response, new RequestError('TOO_MANY_CONNECTIONS'));
    } else if (isWaitingForTurn(response)) this.#waitForTurn(request, response);
    else this.#handle(request, response);
  };

  #handle(request: IncomingMessage, response: ServerResponse): void {
    const fail = (error: unknown): void => {
      this.#troubles?.fault(error);
      sendProblem(response, error);
    };
    try {
      if (hasValidHost(request)) this.#handler(request, response)?.catch(fail);
      else sendProblem(response, new RequestError('BAD_REQUEST'));
    } catch (error) {
      fail(error);
    }
  }

  /** node:http answers these by itself, and then destroys the socket with the error. */
  #logRefusedHeaders({ bytesRead }: Socket, { code }: NodeJS.ErrnoException): void {
    if (code === 'HPE_HEADER_OVERFLOW') this.#troubles?.refused('headerSize', 'its headers were too large');
    // Browsers open spare connections, and send nothing on them.
    if (code === 'ERR_HTTP_REQUEST_TIMEOUT' && bytesRead > 0)
      this.#troubles?.refused('headersTimeout', 'its headers came too slowly');
  }

  #logTooManyConnections(): void {
    const cause = `clients have ${this.#connectionLimit} connections open, the most that the gateway takes`;
    this.#troubles?.refused('connections', cause);
  }

  /** The client sees only a closed connection. Other failed handshakes are not logged, since a TCP health check is one. */
  readonly #logPlainRequest = ({ code }: NodeJS.ErrnoException): void => {
    if (code !== 'ERR_SSL_HTTP_REQUEST') return;
    this.#troubles?.refused('tls', 'it was plain HTTP, and this port speaks HTTPS');
  };

  readonly #acceptHandshake = (request: IncomingMessage, socket: Socket, early: Buffer): void => {
    // node:http no longer listens to this socket. An error also closes it, which the response hears.
    socket.on('error', () => {}).setTimeout(this.#idleLimit);
    socket.unshift(early);
    let response: ServerResponse;
    try {
      response = responseTo(request, socket);
    } catch {
      // It was pipelined behind a request that has yet to be answered.
      socket.destroy();
      return;
    }
    this.#accept(request, response);
  };

  /** A pipelined request starts when its turn comes: until then, it would not hear that its client has left. */
  #waitForTurn(request: IncomingMessage, response: ServerResponse): void {
    const connection = this.#connections.get(request.socket);
    if (connection === undefined || request.socket.destroyed) return;
    if (connection.pipelined >= MAX_PIPELINED) {
      this.#troubles?.refused('pipelined', `${MAX_PIPELINED} others were waiting on its connection`);
      request.socket.destroy();
      return;
    }
    connection.pipelined += 1;
    onTurn(response, () => {
      connection.pipelined -= 1;
      this.#handle(request, response);
    });
  }

  #endSubscriptions(): void {
    for (const socket of this.#connections.keys()) {
      const end = subscriptions.get(socket);
      if (end === undefined || this.#endingSubscriptions.has(socket)) continue;
      this.#endingSubscriptions.add(socket);
      const cut = setTimeout(() => socket.destroy(), SUBSCRIPTION_END_MS);
      socket.once('close', () => clearTimeout(cut));
      end();
    }
  }

  #closeIdleConnections(): void {
    const closeIfSilent = (socket: Socket, openedAt: number): void => {
      if (socket.bytesRead === 0 && performance.now() - openedAt > FIRST_REQUEST_MS) socket.destroy();
    };
    for (const [socket, openedAt] of this.#sockets) closeIfSilent(socket, openedAt);
    for (const [socket, { openedAt }] of this.#connections) closeIfSilent(socket, openedAt);
    // Node 26 takes a connection that has yet to send its first byte for an idle one, however new it is.
    const awaitsFirstRequest = [...this.#connections.keys()].some((each) => each.bytesRead === 0 && !each.destroyed);
    if (!awaitsFirstRequest) this.#server.closeIdleConnections();
  }
}

// RFC 3986's host and port, but for the comma, which would make `X-Forwarded-Host` a list of two.
const HOST = /^(?:\[[\w:.%~-]+\]|[\w!$&'()*+;=.%~-]*)(?::\d*)?$/;

/**
 * Whether the request has one valid `Host`, as RFC 9112 §3.2 requires. Only HTTP/1.0 may have none.
 * With two, a proxy in front of the gateway may have checked one, and the service would be told the other.
 */
function hasValidHost({ rawHeaders, httpVersion }: IncomingMessage): boolean {
  let host: string | undefined;
  for (let i = 0; i < rawHeaders.length; i += 2) {
    if (!isNamed(rawHeaders[i] as string, 'host')) continue;
    if (host !== undefined) return false;
    host = rawHeaders[i + 1] as string;
  }
  return host === undefined ? httpVersion === '1.0' : HOST.test(host);
}
