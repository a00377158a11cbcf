import { createSecureContext } from 'node:tls';
import { buildConnector, type Dispatcher, Pool } from 'undici';
import { isHangUp } from '../errors.js';
import { ProxyTunnel } from './proxy-tunnel.js';
import type { Upstream } from './upstream.js';

/** As PEM text. A `ca` takes the place of the usual authorities. */
export interface TlsOptions {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** How a service is reached. */
export interface ConnectionOptions {
  readonly tls?: TlsOptions | undefined;
  /** For an `https://` service only. */
  readonly proxy?: Upstream | undefined;
}

// The circuit times the wait for an answer, and the client's connection has the idle limit for bodies.
const NO_TIMERS = { headersTimeout: 0, bodyTimeout: 0 };

/** The sockets to one service. The circuit's limit bounds how many wait for an answer. */
export class Connections {
  /** Keeps its sockets alive between requests. */
  readonly pooled: Dispatcher;
  /** Opens a new socket for every request. */
  readonly fresh: Dispatcher;
  readonly #errorsOfUsedSockets = new WeakSet<Error>();
  readonly #tunnel: ProxyTunnel | undefined;

  constructor(origin: string, { tls, proxy }: ConnectionOptions = {}) {
    // One context for every socket, or each would parse the certificates again.
    const direct = buildConnector(tls ? { secureContext: createSecureContext(tls) } : {});
    this.#tunnel = proxy && new ProxyTunnel(proxy, direct);
    const connect = this.#tunnel?.connect ?? direct;
    this.fresh = new Pool(origin, { ...NO_TIMERS, connect, pipelining: 0 });
    this.pooled = new Pool(origin, {
      ...NO_TIMERS,
      // undici does not say which socket a request had, but fails the request with that socket's own error.
      connect: (options, callback) =>
        connect(options, (...result) => {
          const [, socket] = result;
          socket?.on('error', (error) => {
            if (socket.bytesRead > 0) this.#errorsOfUsedSockets.add(error);
          });
          callback(...result);
        }),
    });
  }

  /**
   * Whether `error`, met before any byte of an answer, is the service closing a kept-alive socket.
   * It may do that to an idle one at any moment, also as our next request is on its way.
   */
  isKeepAliveRace(error: Error): boolean {
    return isHangUp(error) && this.#errorsOfUsedSockets.has(error);
  }

  /** Ends every request and closes every socket. */
  async destroy(): Promise<void> {
    await Promise.all([this.pooled.destroy(), this.fresh.destroy(), this.#tunnel?.destroy()]);
  }
}
