import type { Logger } from 'pino';
import { failureInWords } from '../../admin/wording.js';
import { CircuitContract } from '../../circuit/contract.js';
import { judgeStatus } from '../../http/verdict.js';
import {
  type CallContext,
  type Circuit,
  type CircuitOptions,
  createCircuit,
  type TunableOptions,
} from '../../index.js';
import { isTimeout } from '../../support/abort.js';
import { monotonicClock } from '../../support/clock.js';
import type { Reply } from '../client/reply.js';
import { ClientLeftError, codeOf, isUnsendable, RequestError, ServiceError } from '../errors.js';
import type { HeaderSource } from '../followed-value.js';
import { type RawHeaders, withHeader, withoutForwarding } from '../headers.js';
import { mapLocations } from '../locations.js';
import { underBase } from '../path.js';
import { RateLimitedLog } from '../rate-limited-log.js';
import { destinationOf, namesOtherServer, resourcesAt } from '../webdav.js';
import type { Answer } from './answer.js';
import type { TlsOptions } from './connections.js';
import { type ExchangeContext, exchange } from './exchange.js';
import type { Host } from './host.js';
import { type Resolver, systemResolver } from './host-name.js';
import { HostTable } from './host-table.js';
import { LiveCall, type StandIns } from './live-call.js';
import type { ServiceRequest } from './request.js';
import { ServiceHeaders } from './service-headers.js';
import { signInScheme, unlessShared } from './sign-in.js';
import type { Upstream } from './upstream.js';

/** The options of a service that a reload can change. Most of them are its circuit's. */
export interface ServiceSettings extends Omit<TunableOptions, 'classify' | 'healthCheck'> {
  /** These serve only while none of the service's other hosts can. */
  readonly standby?: readonly Upstream[] | undefined;
  readonly tls?: TlsOptions | undefined;
  /** Its `path` starts from the root of the service's host, where most such endpoints are. */
  readonly healthCheck?: { readonly path: string; readonly every?: number | undefined } | undefined;
  /** Whether the service is sent the `Host` by which the request was routed. */
  readonly preserveHost?: boolean | undefined;
  /** If false, the service is told nothing of the way that a request has come. */
  readonly forwardedHeaders?: boolean | undefined;
  /** Added at delivery, so that a backlog never stores them. */
  readonly headers?: Readonly<Record<string, HeaderSource>> | undefined;
}

/** The name defaults to the service's first URL, without credentials. */
export interface ServiceOptions extends ServiceSettings, Partial<Pick<CircuitOptions, 'name' | 'store' | 'clock'>> {
  readonly resolver?: Resolver | undefined;
  readonly log?: Logger | undefined;
}

/** Answers whose status looks like a failure, but which the request itself brought about. */
const clientsFaults = new WeakSet<object>();

/** One HTTP service: its hosts, and the circuit that guards it. */
export class Service {
  /** Its first URL, by which the admin port shows it. */
  upstream!: Upstream;
  /** Whether any of its URLs has a path, which a request must not climb out of. */
  hasBasePath = false;
  readonly circuit: Circuit;
  readonly contract: CircuitContract;
  /** Is called for each attempt, live or replayed, with each path that the client gave. */
  onSend: ((method: string, path: string, outcome: Promise<Answer>) => void) | undefined;
  readonly #hosts: HostTable;
  readonly #log: Logger | undefined;
  readonly #shortages: RateLimitedLog | undefined;
  readonly #sharedSignIns: RateLimitedLog | undefined;
  #headers!: ServiceHeaders;
  #forwardedHeaders = true;
  /** Each option that the circuit has been given, as `undefined`. One that a reload removes gets its default back. */
  #unset: Record<string, undefined> = {};

  constructor(urls: Upstream | readonly Upstream[], options: ServiceOptions = {}) {
    const upstreams = [urls].flat();
    const { name = (upstreams[0] as Upstream).url, store, clock, resolver, log, ...settings } = options;
    this.#log = log;
    this.#shortages = log && new RateLimitedLog(log, 'error', 1, `requests to ${name} failed for lack of resources`);
    this.#sharedSignIns = log && new RateLimitedLog(log, 'warn', 1, `sign-ins to ${name} came through a proxy`);
    this.#hosts = new HostTable({
      service: name,
      onShortage: (error) => this.#logShortage(error),
      resolver: resolver ?? systemResolver,
      clock: clock ?? monotonicClock,
      log,
    });
    this.circuit = createCircuit({ name, store, clock, ...this.#circuitOptions(settings) });
    this.contract = new CircuitContract(this.circuit);
    this.configure(upstreams, settings);
  }

  /** Replaces all the settings. The circuit keeps its state, and requests in flight finish where they began. */
  configure(upstreams: readonly Upstream[], settings: ServiceSettings): void {
    const { standby = [], headers = {}, tls, healthCheck, preserveHost = false, forwardedHeaders = true } = settings;
    const { name } = this.circuit;
    this.upstream = upstreams[0] as Upstream;
    this.hasBasePath = [...upstreams, ...standby].some(({ basePath }) => basePath !== '');
    this.#headers = new ServiceHeaders(headers, (message) => this.#log?.warn({ circuit: name }, message));
    this.#forwardedHeaders = forwardedHeaders;
    const check = healthCheck?.every
      ? {
          every: healthCheck.every,
          ask: (host: Host, context: ExchangeContext) => this.#statusOf(host, healthCheck.path, context),
        }
      : undefined;
    this.#hosts.configure({ upstreams, standby, tls, virtualHost: virtualHostIn(headers), preserveHost, check });
    this.contract.setHosts(this.#hosts.hosts);

    const options = this.#circuitOptions(settings);
    this.circuit.configure({ ...this.#unset, ...options });
    this.#unset = Object.fromEntries(Object.keys(options).map((key) => [key, undefined]));
  }

  /**
   * Takes a client's request through the circuit's layers. It resolves with the service's answer if that is a success,
   * and otherwise with a stand-in. With no stand-in, it resolves with the failed answer, or fails with the error.
   */
  call(request: ServiceRequest, standIns: StandIns = {}): Promise<Answer | Reply> {
    const attempt = (context: CallContext): Promise<Answer> =>
      // A socket is destroyed a moment before its 'close' event ends the call's wait.
      request.client?.destroyed ? Promise.reject(new ClientLeftError()) : this.send(request, context);
    return this.contract.call(attempt, new LiveCall(request, standIns, this.#hosts)) as Promise<Answer | Reply>;
  }

  /** Makes one attempt, which the circuit has admitted. In an answer for a client, URLs lead through the gateway. */
  send(request: ServiceRequest, context: CallContext): Promise<Answer> {
    const { firstChecks } = this.#hosts;
    if (firstChecks) return waitFor(firstChecks, context).then(() => this.send(request, context));
    const { method, path, body, mayRepeat, upgrade } = request;
    const client = unlessShared(request.client);
    const host = this.#hosts.hostFor(context, { client, headers: request.headers });
    const address = host.addressFor(request.headers);
    let headers = resourcesAt(address, request);
    // Routing, a backlog and the mapping of URLs all read `X-Forwarded-Host`, so it is dropped only here.
    if (!this.#forwardedHeaders) headers = withoutForwarding(headers);
    if (address !== host) headers = withHeader(headers, 'host', address.virtualHost as string);
    // The answer to a TRACE is the request itself, which would show our credentials to the client.
    const sent = method === 'TRACE' ? headers : this.#withOwnHeaders(host, headers);
    const outgoing = { method, path: underBase(host.basePath, path), headers: sent, body, mayRepeat, client, upgrade };
    const outcome = exchange(host.connections, outgoing, context);
    this.onSend?.(method, path, outcome);
    const destination = destinationOf(request);
    if (destination !== undefined) this.onSend?.(method, destination, outcome);
    return outcome.then((answer) => {
      answer.host = host.id;
      if (answer.status === 502 && namesOtherServer(request)) clientsFaults.add(answer);
      answer.reportTo(context);
      if (request.client) mapLocations(answer.headers, address, request);
      if (request.client !== client && answer.isConnectionBound) this.#logSharedSignIn(headers, answer);
      return answer;
    });
  }

  /** Whether the service knows the request's user only by the client's connection, which a replay would not have. */
  isConnectionBound({ client, headers }: Pick<ServiceRequest, 'client' | 'headers'>): boolean {
    return this.#hosts.isBound({ client: unlessShared(client), headers });
  }

  /** Takes no more calls, and resolves once the answers that are still arriving have ended. */
  async close(): Promise<void> {
    await this.circuit.dispose();
    await this.#hosts.close();
  }

  /** Ends whatever is still running. */
  async dispose(): Promise<void> {
    this.#shortages?.flush();
    this.#sharedSignIns?.flush();
    await Promise.all([this.circuit.dispose(), this.#hosts.destroy()]);
  }

  #circuitOptions(settings: ServiceSettings): TunableOptions {
    const { standby, tls, headers, healthCheck, preserveHost, forwardedHeaders, ...options } = settings;
    return {
      ...options,
      healthCheck: healthCheck && ((context) => this.#checkHealth(healthCheck.path, context)),
      classify: classifier(options.failureStatuses),
    };
  }

  /** The service's `headers` come last, so an `Authorization` among them replaces that of the host's URL. */
  #withOwnHeaders(host: Host, headers: RawHeaders): RawHeaders {
    return this.#headers.addTo(host.authorize(headers));
  }

  /** Gives the answer's head, so that the circuit can judge its status and report it as the last failure. */
  async #checkHealth(path: string, context: CallContext): Promise<{ status: number; headers: object } | true> {
    const host = this.#hosts.hostFor(context, { headers: [] });
    try {
      return { status: await this.#statusOf(host, path, context), headers: {} };
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      // This process could not open a socket, which must not reopen the circuit. The probes that follow will decide.
      return true;
    }
  }

  async #statusOf(host: Host, path: string, context: ExchangeContext): Promise<number> {
    const request = { method: 'GET', path, headers: this.#withOwnHeaders(host, []), body: undefined };
    const answer = await exchange(host.connections, request, context);
    answer.drain();
    return answer.status;
  }

  /** Kerberos signs in with one request, and so works through a proxy. NTLM needs two on one connection. */
  #logSharedSignIn(headers: RawHeaders, { status }: Answer): void {
    if (signInScheme(headers) !== 'ntlm' && status !== 401 && status !== 407) return;
    const { name } = this.circuit;
    const problem = `A sign-in to ${name} came through a proxy, whose connections are shared, so it lasts for one request`;
    this.#sharedSignIns?.write({ circuit: name }, `${problem}. NTLM needs a TCP balancer`);
  }

  #logShortage(cause: Error): void {
    const { name } = this.circuit;
    const why = failureInWords({ code: codeOf(cause) ?? cause.name });
    const advice = 'This is no failure of the service. Check the limits on open files (ulimit -n), ports and memory';
    this.#shortages?.write({ circuit: name, err: cause }, `The gateway cannot connect to ${name}: ${why}. ${advice}`);
  }
}

/** Holds an attempt back, without counting that time against the service. It rejects if the attempt ends meanwhile. */
async function waitFor(event: Promise<void>, context: CallContext): Promise<void> {
  const { signal } = context;
  context.recordSent(false);
  context.pauseTimeout();
  await event;
  signal.throwIfAborted();
  context.restartTimeout();
}

function virtualHostIn(headers: NonNullable<ServiceSettings['headers']>): string | undefined {
  const host = Object.entries(headers).find(([name]) => name.toLowerCase() === 'host')?.[1];
  return typeof host === 'string' ? host : undefined;
}

function classifier(failureStatuses: ServiceSettings['failureStatuses']): TunableOptions['classify'] {
  return (outcome) => {
    if ('error' in outcome) {
      const { error } = outcome;
      // Any other error is the fault of the request, of this machine, or of our own code.
      const isServiceFault = error instanceof ServiceError ? !isUnsendable(error) : isTimeout(error);
      return isServiceFault ? 'failure' : 'ignore';
    }
    if (clientsFaults.has(outcome.value as object)) return 'ignore';
    const { status, retryAfter } = outcome.value as Pick<Answer, 'status' | 'retryAfter'>;
    const judgement = judgeStatus(status, retryAfter, failureStatuses, Date.now());
    // The circuit validates what `classify` returns, and a string is cheaper to validate than an object.
    return judgement.retryAfter === undefined ? judgement.verdict : judgement;
  };
}
