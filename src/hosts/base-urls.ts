import { OptionError } from '../support/readers.js';

/** A relative URL is read against this, and then loses it. */
const NOWHERE = 'http://host.invalid';

/** The most removed hosts that are remembered as base URLs. */
const MOST_KEPT = 2_000;

/** Tells which part of a URL that `protectFetch` is given names the service, and which is the request's own. */
export class BaseUrls {
  #hosts: readonly string[] = [];
  /** The base of each host. It is missing until `protectFetch` is used, since only that needs hosts to be URLs. */
  #bases: Map<string, string> | undefined;
  #present = new Set<string>();
  /** A client keeps its base URL after that host has been removed. So the first hosts are kept, and any that was asked for. */
  readonly #kept = new Set<string>();

  /** From now on, hosts must be URLs. Throws an `OptionError` if one is not. */
  enable(): void {
    if (this.#bases) return;
    this.#read(this.#hosts);
    for (const base of this.#present) this.#kept.add(base);
  }

  /** Throws an `OptionError` for a host that fetch cannot use, and then changes nothing. */
  update(hosts: readonly string[]): void {
    if (this.#bases) this.#read(hosts);
    this.#hosts = hosts;
  }

  /** The start of each URL at `host`. */
  baseOf(host: string): string {
    return this.#bases?.get(host) ?? readBase(host);
  }

  /** The path and query that go after a host. Throws a `TypeError` if `url` is not one of the service called `name`. */
  pathOf(url: string, name: string): string {
    const { origin, host, hostname, pathname, search } = new URL(url, NOWHERE);
    // The longest base wins, since a host may have a path of its own, as `https://eu.example.com/v1` does.
    for (let end = pathname.length; ; end = pathname.lastIndexOf('/', end - 1)) {
      const base = origin + pathname.slice(0, Math.max(end, 0));
      if (this.#present.has(base) && this.#kept.size < MOST_KEPT) this.#kept.add(base);
      if (this.#present.has(base) || this.#kept.has(base)) return pathname.slice(end) + search;
      if (end <= 0) break;
    }
    if (host === name.toLowerCase() || hostname.endsWith('.invalid')) return pathname + search;
    // Its credentials and its body were meant for someone else.
    throw new TypeError(
      `A URL at ${origin} is under none of the hosts of circuit "${name}"; give a path, or a URL that starts with one of the hosts, or use another fetch for another service`,
    );
  }

  #read(hosts: readonly string[]): void {
    this.#bases = new Map(hosts.map((host) => [host, readBase(host)]));
    this.#present = new Set(this.#bases.values());
  }
}

function readBase(host: string): string {
  const url = URL.canParse(host) ? new URL(host) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash))
    return url.origin + url.pathname.replace(/\/$/, '');
  // The host is not quoted, since it may hold a password or a key.
  throw new OptionError(
    'hosts',
    'has one that protectFetch cannot use; give URLs such as "http://10.0.0.1:4000/v1", with no user name, password or query',
  );
}
