/** A server's certificate, with any intermediates after it, and its key. Both are PEM text. */
export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

/** Where a server listens. Port 0 takes any free one. */
export interface ListenAddress {
  readonly host: string;
  readonly port: number;
  /** With it, the port speaks only HTTPS. */
  readonly tls?: Certificate | undefined;
}

/** Reads `host:port`, `[IPv6]:port`, or a port alone, which is on the loopback address. */
export function parseAddress(text: string): ListenAddress | undefined {
  const [, ipv6, host, port] = /^(?:\[(.+)\]:|([^:/\s]+):)?(\d+)$/.exec(text.trim()) ?? [];
  return Number(port) <= 65_535 ? { host: ipv6 ?? host ?? '127.0.0.1', port: Number(port) } : undefined;
}
