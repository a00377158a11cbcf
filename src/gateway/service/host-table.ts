import { isIP, type Socket } from 'node:net';
import type { Logger } from 'pino';
import { type CallContext, type Clock, createHosts, type Hosts } from '../../index.js';
import { codeOf } from '../errors.js';
import type { ExchangeContext } from './exchange.js';
import { Host, type HostSettings, hostId } from './host.js';
import { type CheckSettings, HostChecks } from './host-checks.js';
import { HostName, type NameState, type Resolver } from './host-name.js';
import type { ServiceRequest } from './request.js';
import { signsInConnection } from './sign-in.js';
import { MOST_HOSTS, type Upstream } from './upstream.js';

export interface HostTableOptions {
  readonly service: string;
  readonly resolver: Resolver;
  readonly clock: Clock;
  readonly log: Logger | undefined;
  /** Hears of each connection that this process lacked the resources to open. */
  onShortage(error: Error): void;
}

/** A service's URLs, and what all its hosts have in common. */
export interface HostList extends Pick<HostSettings, 'tls' | 'virtualHost' | 'preserveHost'> {
  readonly upstreams: readonly Upstream[];
  readonly standby: readonly Upstream[];
  /** Missing unless each host is checked at an interval. */
  readonly check?:
    | (Pick<CheckSettings, 'every'> & { ask(host: Host, context: ExchangeContext): Promise<number> })
    | undefined;
}

/**
 * Where there is another URL to try, a connection must open in time for the request to go there instead.
 * This still allows for two lost packets, which TCP sends again after 1 s and 3 s.
 */
const CONNECT_TIMEOUT_WITH_CHOICE = 3_500;

/** One of a service's URLs. */
interface Entry {
  readonly settings: HostSettings;
  readonly isStandby: boolean;
  /** Missing for an IP address, and for a name that a proxy looks up. */
  readonly name: HostName | undefined;
}

/** Turns a service's URLs into hosts. The circuit picks among their ids, and this gives the `Host` for each. */
export class HostTable {
  /** For the circuit. It is missing for a lone address that is not checked, so that such a service pays nothing for it. */
  hosts: Hosts | undefined;
  readonly #options: HostTableOptions;
  readonly #checks: HostChecks;
  #checkSettings: CheckSettings | undefined;
  /** By URL. */
  #entries = new Map<string, Entry>();
  #byId = new Map<string, Host>();
  #first: Host | undefined;
  /** Hosts that have gone, until they have finished their requests. */
  readonly #leaving = new Map<Host, Promise<unknown>>();
  /** The clients that have signed in a connection, each with the host where it last did so. */
  readonly #signedIn = new WeakMap<Socket, Host>();

  constructor(options: HostTableOptions) {
    this.#options = options;
    this.#checks = new HostChecks(options, (checks) => this.hosts?.setChecks(checks));
  }

  /** Is there while it is too early to pick a host, since none is known to be ready. It never rejects. */
  get firstChecks(): Promise<void> | undefined {
    return this.#checks.firstChecks;
  }

  /**
   * Replaces the URLs. A host whose settings are unchanged keeps its connections, and one whose id is unchanged keeps
   * its record in the circuit. Until a new name has been looked up, it is one host.
   */
  configure({ upstreams, standby, check, ...common }: HostList): void {
    this.#checkSettings = check && {
      every: check.every,
      ask: (id, context) => check.ask(this.#byId.get(id) as Host, context),
    };
    const all = [...upstreams, ...standby];
    const connectTimeout = all.length > 1 ? CONNECT_TIMEOUT_WITH_CHOICE : undefined;
    const before = this.#entries;
    this.#entries = new Map();
    for (const [index, upstream] of all.entries()) {
      const name = before.get(upstream.url)?.name ?? this.#startLookUps(upstream);
      const settings = { upstream, ...common, connectTimeout };
      this.#entries.set(upstream.url, { settings, isStandby: index >= upstreams.length, name });
    }
    for (const [url, { name }] of before) if (!this.#entries.has(url)) name?.stop();
    this.#regroup();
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
    const host = this.#byId.get(context.host) ?? (this.#first as Host);
    if (client && signsInConnection(request.headers)) this.#signedIn.set(client, host);
    return host;
  }

  /** Whether a request signs in its connection, or comes from a client that has done so. */
  isBound({ client, headers }: Pick<ServiceRequest, 'client' | 'headers'>): boolean {
    return (client !== undefined && this.#signedIn.has(client)) || signsInConnection(headers);
  }

  /** Ends every look-up and check, and closes each socket once its request is done. */
  async close(): Promise<void> {
    this.#stopWatching();
    this.#replaceHosts([]);
    await Promise.all(this.#leaving.values());
  }

  /** Ends every look-up, check and request, and closes every socket. */
  async destroy(): Promise<void> {
    this.#stopWatching();
    await Promise.all(
      [...this.#byId.values(), ...this.#leaving.keys()].map(({ connections }) => connections.destroy()),
    );
  }

  #startLookUps({ origin, url, proxy }: Upstream): HostName | undefined {
    const { hostname } = new URL(origin);
    if (proxy !== undefined || isIP(hostname.replace(/^\[|\]$/g, ''))) return undefined;
    const name = new HostName(hostname, this.#options.resolver, this.#options.clock, {
      changed: () => {
        this.#regroup();
        this.#logAddresses(url, name.hostAddresses);
      },
      moved: () => void this.#byId.get(url)?.connections.closeWhenIdle(),
      entered: (state, error) => this.#logLookUp(hostname, state, error),
    });
    name.start();
    return name;
  }

  #stopWatching(): void {
    this.#checks.stop();
    for (const { name } of this.#entries.values()) name?.stop();
  }

  /** Works out the hosts from the URLs and their addresses, and tells the circuit. */
  #regroup(): void {
    const entries = [...this.#entries.values()];
    const main = entries.flatMap((entry) => (entry.isStandby ? [] : this.#hostsOf(entry)));
    const standby = entries.flatMap((entry) => (entry.isStandby ? this.#hostsOf(entry) : []));
    this.#replaceHosts([...main, ...standby]);

    const [ids, options] = [main.map(({ id }) => id), { standby: standby.map(({ id }) => id) }];
    if (entries.length === 1 && entries[0]?.name === undefined && !this.#checkSettings) this.hosts = undefined;
    else if (this.hosts) this.hosts.update(ids, options);
    else this.hosts = createHosts(ids, options);
    this.#checks.watch(ids, options.standby, this.#checkSettings);
  }

  #hostsOf({ settings, name }: Entry): Host[] {
    const most = Math.floor(MOST_HOSTS / this.#entries.size);
    const addresses = name?.hostAddresses.length ? name.hostAddresses.slice(0, most) : [undefined];
    return addresses.map((address) => {
      const known = this.#byId.get(hostId(settings.upstream, address));
      return known?.has(settings) ? known : new Host(settings, name && { name, address }, this.#options.onShortage);
    });
  }

  #replaceHosts(hosts: readonly Host[]): void {
    const before = this.#byId;
    this.#byId = new Map(hosts.map((host) => [host.id, host]));
    this.#first = hosts[0] ?? this.#first;
    for (const host of before.values()) {
      if (this.#byId.get(host.id) === host) continue;
      const closed = host.connections.closeWhenIdle().then(() => this.#leaving.delete(host));
      this.#leaving.set(host, closed);
    }
  }

  #logAddresses(url: string, addresses: readonly string[]): void {
    const { service, log } = this.#options;
    const now = addresses.length === 0 ? 'is one host' : `is ${addresses.length} hosts`;
    log?.info({ circuit: service, upstream: url, addresses }, `${url} of ${service} ${now}`);
  }

  #logLookUp(hostname: string, state: NameState, error: Error | undefined): void {
    const { service, log } = this.#options;
    const fields = { circuit: service, hostname };
    if (error === undefined) {
      log?.info(fields, `The name ${hostname} resolves again`);
      return;
    }
    const cause = codeOf(error) ?? error.name;
    const news =
      state === 'gone'
        ? `does not exist (${cause}). It has no address until it does`
        : `does not resolve (${cause}). Its last addresses, if any, stay in use`;
    log?.warn({ ...fields, cause }, `The name ${hostname} ${news}`);
  }
}
