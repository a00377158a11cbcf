import { type RawHeaders, withHeader } from '../headers.js';
import type { ServiceAddress } from '../locations.js';
import { Connections, type TlsOptions } from './connections.js';
import type { NamedHost } from './name-connector.js';
import type { Upstream } from './upstream.js';

/** What all the hosts of a service have in common. */
export interface HostOptions {
  readonly tls: TlsOptions | undefined;
  /** The `Host` in the service's `headers`. */
  readonly virtualHost: string | undefined;
  readonly connectTimeout?: number | undefined;
  /** Hears of each connection that this process lacked the resources to open. */
  onShortage(error: Error): void;
}

/** How the circuit, the log and the metrics know a host: by its URL without credentials, and its address if need be. */
export function hostId({ url }: Upstream, address: string | undefined): string {
  return address === undefined ? url : `${url} (${address})`;
}

/** One place where a service runs: a URL, or one of the addresses of a URL's name. */
export class Host implements ServiceAddress {
  readonly id: string;
  readonly origin: string;
  readonly basePath: string;
  readonly virtualHost: string | undefined;
  readonly connections: Connections;
  readonly #authorization: string | undefined;

  constructor(upstream: Upstream, named: NamedHost | undefined, options: HostOptions) {
    const { tls, virtualHost, connectTimeout, onShortage } = options;
    this.id = hostId(upstream, named?.address);
    this.origin = upstream.origin;
    this.basePath = upstream.basePath;
    this.virtualHost = virtualHost;
    this.connections = new Connections(
      upstream.origin,
      { tls, proxy: upstream.proxy, named, connectTimeout },
      onShortage,
    );
    this.#authorization = upstream.authorization;
  }

  /** Puts the credentials of this host's URL in place of the client's. */
  authorize(headers: RawHeaders): RawHeaders {
    return this.#authorization === undefined ? headers : withHeader(headers, 'authorization', this.#authorization);
  }
}
