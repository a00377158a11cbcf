import type { Socket } from 'node:net';
import { createSecureContext } from 'node:tls';
import { buildConnector, type Dispatcher, Pool } from 'undici';
import { isHangUp } from '../errors.js';
import { readBeforeFailing } from '../internals/node-net.js';
import { skipContinue, UsedSockets } from '../internals/undici.js';
import { type NamedHost, nameConnector } from './name-connector.js';
import { ProxyTunnel } from './proxy-tunnel.js';
import type { ServiceRequest } from './request.js';
import { shortageBehind } from './shortage.js';
import { signsInConnection } from './sign-in.js';
import type { Upstream } from './upstream.js';

/** As PEM text. A `ca` takes the place of the usual authorities. */
export interface TlsOptions {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** How a host is reached. */
interface ConnectionOptions {
  readonly tls?: TlsOptions | undefined;
  readonly proxy?: Upstream | undefined;
  readonly named?: NamedHost | undefined;
  /** The milliseconds that opening a connection may take, with its TLS handshake. undici's default is 10 s. */
  readonly connectTimeout?: number | undefined;
  /** Whether requests have their client's `Host`, which must then have no say in TLS. */
  readonly preserveHost?: boolean | undefined;
}

// The circuit times the wait for an answer, and the client's connection has the idle limit for bodies.
const NO_TIMERS = { headersTimeout: 0, bodyTimeout: 0 };

// Node's default is 16 KiB, which a few large cookies exceed. The answer would then be lost and count as a failure,
// and a backlog would repeat a write that was carried out. An answer past this limit is taken for an invalid one.
const MOST_ANSWER_HEADER_BYTES = 256 * 1024;

// A sign-in is lost with its socket. So that socket is kept for longer than an idle client's is, if the service agrees.
const ONE_LASTING_SOCKET = { connections: 1, keepAliveTimeout: 600_000 };

/** The sockets that a request may use. */
export interface Channel {
  readonly first: Dispatcher;
  /** For sending it again after a keep-alive race. */
  readonly again: Dispatcher;
  /** The socket is one user's, and serves nobody else. */
  readonly isPrivate: boolean;
}

/**
 * The sockets to one host. The circuit's limit bounds how many wait for an answer.
 * Each client's connection may also have one of its own, from when it signs in with NTLM or the like.
 */
export class Connections {
  /** For each request. Without it, undici takes the TLS name from `Host`, and reconnects whenever that changes. */
  readonly servername: string | undefined;
  readonly #origin: string;
  readonly #options: Pool.Options;
  #shared: Channel;
  /** Pools that take no more requests, until they have finished those in flight. */
  readonly #closing = new Set<Dispatcher>();
  /** Opens a new socket for every request, and closes it after the answer. */
  readonly #singleUse: Channel;
  readonly #pinned = new Map<Socket, Channel>();
  readonly #usedSockets = new UsedSockets();
  readonly #tunnel: ProxyTunnel | undefined;

  /** `onShortage` hears of each connection that this process lacked the resources to open. */
  constructor(origin: string, options: ConnectionOptions, onShortage: (error: Error) => void) {
    const { tls, proxy, named, connectTimeout: timeout, preserveHost } = options;
    // One context for every socket, or each would parse the certificates again.
    const socketOptions = { ...(tls && { secureContext: createSecureContext(tls) }), ...(timeout && { timeout }) };
    const direct = named ? nameConnector(named, socketOptions) : buildConnector(socketOptions);
    this.#tunnel = proxy && new ProxyTunnel(proxy, direct);
    const connect = this.#tunnel?.connect ?? direct;
    this.#origin = origin;
    this.servername = preserveHost ? new URL(origin).hostname : undefined;
    this.#options = {
      ...NO_TIMERS,
      maxHeaderSize: MOST_ANSWER_HEADER_BYTES,
      connect: (target, callback) =>
        // Given no name, the connector takes the URL's, and knows that an IP address is none.
        connect(preserveHost ? { ...target, servername: '' } : target, (error, socket) => {
          if (error) {
            const shortage = shortageBehind(error);
            if (shortage) onShortage(shortage);
            callback(shortage ?? error, null);
            return;
          }
          readBeforeFailing(socket);
          this.#usedSockets.watch(socket);
          callback(null, socket);
          skipContinue(socket);
        }),
    };
    const fresh = new Pool(origin, { ...this.#options, pipelining: 0 });
    this.#shared = { first: new Pool(origin, this.#options), again: fresh, isPrivate: false };
    this.#singleUse = { first: fresh, again: fresh, isPrivate: true };
  }

  /** Whether `client` has a socket of its own that is open or opening. */
  hasSocketFor(client: Socket): boolean {
    const stats = (this.#pinned.get(client)?.first as Pool | undefined)?.stats;
    return stats !== undefined && stats.connected + stats.size > 0;
  }

  /** Chooses the sockets for `request`, so that one that a user has signed in on is never lent to another. */
  channelFor({ client, headers }: ServiceRequest): Channel {
    const pinned = client && this.#pinned.get(client);
    if (pinned && !client.destroyed) return pinned;
    if (!signsInConnection(headers)) return this.#shared;
    return client && !client.destroyed ? this.#pin(client) : this.#singleUse;
  }

  /**
   * Whether `error`, met before any byte of an answer, is the service closing a kept-alive socket.
   * It may do that to an idle one at any moment, also as our next request is on its way.
   */
  isKeepAliveRace(error: Error): boolean {
    return isHangUp(error) && this.#usedSockets.failedWith(error);
  }

  /**
   * Closes the shared sockets that are open now, each once its request is done. Later requests get new ones.
   * A signed-in socket still closes with its client's.
   */
  async closeWhenIdle(): Promise<void> {
    const { first } = this.#shared;
    this.#shared = { ...this.#shared, first: new Pool(this.#origin, this.#options) };
    this.#closing.add(first);
    // It rejects if `destroy` came first.
    await first.close().catch(() => {});
    this.#closing.delete(first);
  }

  /** Ends every request and closes every socket. */
  async destroy(): Promise<void> {
    const open = [this.#shared, this.#singleUse, ...this.#pinned.values()].map(({ first }) => first);
    await Promise.all([...open, ...this.#closing, this.#tunnel].map((each) => each?.destroy()));
  }

  #pin(client: Socket): Channel {
    const pool = new Pool(this.#origin, { ...this.#options, ...ONE_LASTING_SOCKET });
    const channel = { first: pool, again: pool, isPrivate: true };
    this.#pinned.set(client, channel);
    // Closing waits for a request in flight, which has yet to be judged.
    client.once('close', () => pool.close(() => this.#pinned.delete(client)));
    return channel;
  }
}
