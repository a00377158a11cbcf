import type { Socket } from 'node:net';
import { buildConnector, Pool } from 'undici';
import type { Upstream } from './upstream.js';

/** As long as a direct connection may take. */
const CONNECT_TIMEOUT = 10_000;

/** The proxy gave no tunnel. Its code, such as `PROXY_407`, is what the log shows of a failure. */
class TunnelError extends Error {
  override readonly name = 'TunnelError';
  readonly code: string;

  constructor(reason: string | number, options?: ErrorOptions) {
    super(`The proxy gave no tunnel: ${reason}`, options);
    this.code = `PROXY_${reason}`;
  }
}

/** Connects to services with a proxy's `CONNECT`, so that TLS runs from end to end. */
export class ProxyTunnel {
  readonly #proxy: Pool;
  readonly #credentials: Record<string, string>;
  readonly #secure: buildConnector.connector;

  /** `secure` makes the TLS handshake with the service. */
  constructor({ origin, authorization }: Upstream, secure: buildConnector.connector) {
    const connect = buildConnector({});
    this.#proxy = new Pool(origin, {
      headersTimeout: CONNECT_TIMEOUT,
      // undici takes the TLS server name from the Host header, which here names the service and not the proxy.
      connect: ({ servername: _service, ...options }, callback) => connect(options, callback),
    });
    this.#credentials = authorization === undefined ? {} : { 'proxy-authorization': authorization };
    this.#secure = secure;
  }

  readonly connect: buildConnector.connector = (options, callback) => {
    const { hostname, port } = options;
    this.#open(`${hostname.includes(':') ? `[${hostname}]` : hostname}:${port || 443}`)
      .then((httpSocket) => this.#secure({ ...options, httpSocket }, callback))
      .catch((error) => callback(error, null));
  };

  destroy(): Promise<void> {
    return this.#proxy.destroy();
  }

  async #open(host: string): Promise<Socket> {
    const { statusCode, socket } = await this.#proxy
      .connect({ path: host, headers: { host, ...this.#credentials } })
      // Under undici's own code for a hang-up, the service's pool would connect again without end.
      .catch((cause) => Promise.reject(new TunnelError(cause.code ?? 'FAILED', { cause })));
    if (statusCode === 200) return socket as Socket;
    socket.on('error', () => {}).destroy();
    throw new TunnelError(statusCode);
  }
}
