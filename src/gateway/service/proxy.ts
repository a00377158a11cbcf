// Which services are reached through an outbound proxy.
import { BlockList, isIP } from 'node:net';
import { parseUpstream, type Upstream, UpstreamError } from './upstream.js';

/** The variables of a process. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** The proxy in the environment cannot be used. The message never quotes it, since it may hold a password. */
export class ProxyError extends Error {
  override readonly name = 'ProxyError';
}

/** Loopback in each of its spellings. A connection to `0.0.0.0` or `::` goes there too. */
const THIS_MACHINE = ['localhost', '127.0.0.0/8', '::1', '::ffff:127.0.0.0/104', '0.0.0.0', '::'];

/** Whether a URL names this machine. A proxy would take it for its own, so it must not be given one. */
export function isOnThisMachine(url: URL): boolean {
  return isAmong(THIS_MACHINE, url);
}

/** The proxy that `HTTPS_PROXY` and `NO_PROXY` give an `https://` service, if any. */
export function proxyFor({ origin }: Upstream, env: Environment): Upstream | undefined {
  const proxy = (env.https_proxy || env.HTTPS_PROXY)?.trim();
  const url = new URL(origin);
  if (!proxy || url.protocol !== 'https:' || isOnThisMachine(url)) return undefined;

  const exceptions = (env.no_proxy || env.NO_PROXY || '').toLowerCase().split(/[\s,]+/);
  if (isAmong(exceptions, url)) return undefined;
  try {
    return parseUpstream(proxy.includes('://') ? proxy : `http://${proxy}`);
  } catch (error) {
    throw error instanceof UpstreamError ? new ProxyError(`HTTPS_PROXY ${error.message}`) : error;
  }
}

/** Reads a service's URL, and gives it its proxy. Throws an `UpstreamError` or a `ProxyError`. */
export function upstreamIn(env: Environment, url: string): Upstream {
  const upstream = parseUpstream(url);
  return { ...upstream, proxy: proxyFor(upstream, env) };
}

function isAmong(exceptions: readonly string[], { hostname, port }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, '');
  return exceptions.some((exception) => covers(exception, host, port || '443'));
}

/** An exception is `*`, a domain with all below it, an address or a CIDR range, and may end in a port. */
function covers(exception: string, host: string, port: string): boolean {
  if (exception === '*') return true;
  const [, bracketed, plain, onlyPort = port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(exception) ?? [];
  const name = bracketed ?? plain ?? exception;
  if (name === '' || onlyPort !== port) return false;
  return isIP(host) ? isInRange(host, name) : `.${host}`.endsWith(`.${name.replace(/^\*?\./, '')}`);
}

function isInRange(address: string, range: string): boolean {
  const [network = '', length] = range.split('/');
  if (isIP(network) !== isIP(address)) return false;
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const bits = Number(length || width);
  if (!Number.isInteger(bits) || bits < 0 || bits > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits, family);
  return list.check(address, family);
}
