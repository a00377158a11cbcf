import { isDeepStrictEqual } from 'node:util';
import { firstValue, type RawHeaders, withHeader } from '../headers.js';
import type { ServiceAddress } from '../locations.js';
import { Connections, type TlsOptions } from './connections.js';
import type { NamedHost } from './name-connector.js';
import type { Upstream } from './upstream.js';

/** All that the config says of a host. */
export interface HostSettings {
  readonly upstream: Upstream;
  readonly tls: TlsOptions | undefined;
  /** The `Host` in the service's `headers`. */
  readonly virtualHost: string | undefined;
  readonly preserveHost: boolean;
  readonly connectTimeout: number | undefined;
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
  readonly #settings: HostSettings;

  /** `onShortage` hears of each connection that this process lacked the resources to open. */
  constructor(settings: HostSettings, named: NamedHost | undefined, onShortage: (error: Error) => void) {
    const { upstream, tls, virtualHost, preserveHost, connectTimeout } = settings;
    this.id = hostId(upstream, named?.address);
    this.origin = upstream.origin;
    this.basePath = upstream.basePath;
    this.virtualHost = virtualHost;
    this.connections = new Connections(
      upstream.origin,
      { tls, proxy: upstream.proxy, named, connectTimeout, preserveHost },
      onShortage,
    );
    this.#settings = settings;
  }

  has(settings: HostSettings): boolean {
    return isDeepStrictEqual(settings, this.#settings);
  }

  /** What the host takes for its own address when it gets a request with these headers. */
  addressFor(headers: RawHeaders): ServiceAddress {
    const virtualHost = this.#settings.preserveHost && firstValue(headers, 'x-forwarded-host');
    return virtualHost ? { origin: this.origin, basePath: this.basePath, virtualHost } : this;
  }

  /** Puts the credentials of this host's URL in place of the client's. */
  authorize(headers: RawHeaders): RawHeaders {
    const { authorization } = this.#settings.upstream;
    return authorization === undefined ? headers : withHeader(headers, 'authorization', authorization);
  }
}
