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
