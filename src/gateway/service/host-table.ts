import { isIP, type Socket } from 'node:net';
import type { Logger } from 'pino';
import { type CallContext, type Clock, createHosts, type Hosts } from '../../index.js';
import { codeOf } from '../errors.js';
import { Host, type HostOptions, hostId } from './host.js';
import { HostName, type Resolver } from './host-name.js';
import type { ServiceRequest } from './request.js';
import { signsInConnection } from './sign-in.js';
import type { Upstream } from './upstream.js';

/** The most hosts that a service has, which is the most that `createHosts` takes. */
export const MOST_HOSTS = 1_000;

export interface HostTableOptions extends HostOptions {
  readonly service: string;
  readonly resolver: Resolver;
  readonly clock: Clock;
  readonly log: Logger | undefined;
}

/**
 * Where there is another URL to try, a connection must open in time for the request to go there instead.
 * This still allows for two lost packets, which TCP sends again after 1 s and 3 s.
 */
const CONNECT_TIMEOUT_WITH_CHOICE = 3_500;

/** One of a service's URLs, and the hosts that it stands for now. */
interface Entry {
  readonly upstream: Upstream;
  readonly isStandby: boolean;
  /** Missing for an IP address, and for a name that a proxy looks up. */
  name?: HostName;
  hosts: readonly Host[];
}

/** Turns a service's URLs into hosts. The circuit picks among their ids, and this gives the `Host` for each. */
export class HostTable {
  /** For the circuit. It is missing if there can never be a second host, so that such a service pays nothing for it. */
  readonly hosts: Hosts | undefined;
  readonly #options: HostTableOptions;
  readonly #entries: readonly Entry[];
  readonly #mostForOneUrl: number;
  #byId = new Map<string, Host>();
  /** Hosts that have gone, while they finish their requests. */
  readonly #leaving = new Set<Host>();
  /** The clients that have signed in a connection, each with the host where it last did so. */
  readonly #signedIn = new WeakMap<Socket, Host>();

  constructor(upstreams: readonly Upstream[], standby: readonly Upstream[], options: HostTableOptions) {
    const urls = upstreams.length + standby.length;
    this.#options = urls > 1 ? { ...options, connectTimeout: CONNECT_TIMEOUT_WITH_CHOICE } : options;
    this.#mostForOneUrl = Math.floor(MOST_HOSTS / urls);
    this.#entries = [
      ...upstreams.map((each) => this.#entry(each, false)),
      ...standby.map((each) => this.#entry(each, true)),
    ];
    this.#index();
    const isFixedAtOne = this.#entries.length === 1 && this.#entries[0]?.name === undefined;
    this.hosts = isFixedAtOne ? undefined : createHosts(this.#ids(false), { standby: this.#ids(true) });
  }

  /** Starts to look up the names. Until a name has an answer, it is one host. */
  start(): void {
    for (const { name } of this.#entries) name?.start();
  }

  /**
   * The host for an attempt. A client that is signed in stays with its host while that connection lasts. The circuit is
   * then not asked for a host, since it would credit the outcome to the one that it picked.
   */
  hostFor(context: Pick<CallContext, 'host'>, request: Pick<ServiceRequest, 'client' | 'headers'>): Host {
    const { client } = request;
    const own = client && this.#signedIn.get(client);
    if (own?.connections.hasSocketFor(client as Socket) && this.#byId.get(own.id) === own) return own;
    // A circuit without hosts picks none.
    const host = this.#byId.get(context.host) ?? (this.#entries[0]?.hosts[0] as Host);
    if (client && signsInConnection(request.headers)) this.#signedIn.set(client, host);
    return host;
  }

  /** Whether a request signs in its connection, or comes from a client that has done so. */
  isBound({ client, headers }: Pick<ServiceRequest, 'client' | 'headers'>): boolean {
    return (client !== undefined && this.#signedIn.has(client)) || signsInConnection(headers);
  }

  /** Ends every look-up and request, and closes every socket. */
  async destroy(): Promise<void> {
    for (const { name } of this.#entries) name?.stop();
    await Promise.all([...this.#byId.values(), ...this.#leaving].map(({ connections }) => connections.destroy()));
  }

  #entry(upstream: Upstream, isStandby: boolean): Entry {
    const entry: Entry = { upstream, isStandby, hosts: [] };
    const { hostname } = new URL(upstream.origin);
    if (upstream.proxy === undefined && !isIP(hostname.replace(/^\[|\]$/g, ''))) {
      entry.name = new HostName(hostname, this.#options.resolver, this.#options.clock, {
        changed: () => this.#update(entry),
        moved: () => void entry.hosts[0]?.connections.closeWhenIdle(),
        failing: (error) => this.#logLookUp(hostname, error),
      });
    }
    entry.hosts = this.#hostsOf(entry);
    return entry;
  }

  #hostsOf({ upstream, name }: Entry): Host[] {
    const addresses = name?.hostAddresses.length ? name.hostAddresses.slice(0, this.#mostForOneUrl) : [undefined];
    return addresses.map(
      (address) =>
        this.#byId.get(hostId(upstream, address)) ?? new Host(upstream, name && { name, address }, this.#options),
    );
  }

  #update(entry: Entry): void {
    const before = entry.hosts;
    entry.hosts = this.#hostsOf(entry);
    this.#index();
    this.hosts?.update(this.#ids(false), { standby: this.#ids(true) });
    for (const host of before.filter(({ id }) => !this.#byId.has(id))) {
      this.#leaving.add(host);
      void host.connections.closeWhenIdle().then(() => this.#leaving.delete(host));
    }
    const { service, log } = this.#options;
    const { url } = entry.upstream;
    const addresses = entry.name?.hostAddresses;
    const now = entry.hosts.length === 1 ? 'is one host' : `is ${entry.hosts.length} hosts`;
    log?.info({ circuit: service, upstream: url, addresses }, `${url} of ${service} ${now}`);
  }

  #index(): void {
    this.#byId = new Map(this.#entries.flatMap(({ hosts }) => hosts.map((host) => [host.id, host] as const)));
  }

  #ids(isStandby: boolean): string[] {
    return this.#entries.flatMap((entry) => (entry.isStandby === isStandby ? entry.hosts.map(({ id }) => id) : []));
  }

  #logLookUp(hostname: string, error: Error | undefined): void {
    const { service, log } = this.#options;
    const fields = { circuit: service, hostname };
    if (error === undefined) {
      log?.info(fields, `The name ${hostname} resolves again`);
      return;
    }
    const cause = codeOf(error) ?? error.name;
    log?.warn(
      { ...fields, cause },
      `The name ${hostname} does not resolve (${cause}). Its last addresses, if any, stay in use`,
    );
  }
}
