import { BlockList, isIPv6, type Socket } from 'node:net';

/** A range of IP addresses, such as 10.0.0.0/8. */
export interface Subnet {
  readonly address: string;
  readonly prefix: number;
}

/** Which of a peer's `X-Forwarded-Proto` and `X-Forwarded-Host` are passed on. */
export type Trust = 'none' | 'proto' | 'proto-and-host';

const LOOPBACK_AND_PRIVATE: readonly Subnet[] = [
  { address: '127.0.0.0', prefix: 8 },
  { address: '10.0.0.0', prefix: 8 },
  { address: '172.16.0.0', prefix: 12 },
  { address: '192.168.0.0', prefix: 16 },
  { address: '::1', prefix: 128 },
  { address: 'fc00::', prefix: 7 },
];

/**
 * The peers that may say how a client reached them. By default that is any loopback or private address, and only for
 * the scheme: many balancers pass on a client's own `X-Forwarded-Host`, from which a service may build links.
 */
export class TrustedProxies {
  readonly #peers = new BlockList();
  readonly #granted: Trust;
  readonly #decided = new WeakMap<Socket, Trust>();

  constructor(configured?: readonly Subnet[]) {
    this.#granted = configured === undefined ? 'proto' : 'proto-and-host';
    for (const { address, prefix } of configured ?? LOOPBACK_AND_PRIVATE) {
      this.#peers.addSubnet(address, prefix, familyOf(address));
    }
  }

  /** Decided once for each connection, since a check takes microseconds. */
  trustIn(socket: Socket): Trust {
    let trust = this.#decided.get(socket);
    if (trust === undefined) {
      const address = socket.remoteAddress;
      // BlockList matches `::ffff:10.0.0.1`, which a dual-stack listener reports, against the IPv4 ranges.
      trust = address !== undefined && this.#peers.check(address, familyOf(address)) ? this.#granted : 'none';
      this.#decided.set(socket, trust);
    }
    return trust;
  }
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIPv6(address) ? 'ipv6' : 'ipv4';
}
