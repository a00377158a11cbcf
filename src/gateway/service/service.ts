import type { Logger } from 'pino';
import { failureInWords } from '../../admin/failure-words.js';
import { CircuitContract } from '../../circuit/contract.js';
import { judgeStatus } from '../../http/verdict.js';
import { type CallContext, type Circuit, type CircuitOptions, createCircuit } from '../../index.js';
import { isTimeout } from '../../support/abort.js';
import type { Reply } from '../client/reply.js';
import { ClientLeftError, codeOf, isUnsendable, RequestError, ServiceError } from '../errors.js';
import { mapLocations, type ServiceAddress } from '../locations.js';
import { RateLimitedLog } from '../rate-limited-log.js';
import type { Answer } from './answer.js';
import { type ConnectionOptions, Connections } from './connections.js';
import { exchange } from './exchange.js';
import { LiveCall, type StandIns } from './live-call.js';
import type { ServiceRequest } from './request.js';
import { type HeaderSource, ServiceHeaders } from './service-headers.js';
import type { Upstream } from './upstream.js';

/** The options of a service and of its circuit, whose name defaults to the service's URL, without credentials. */
export interface ServiceOptions extends Partial<Omit<CircuitOptions, 'classify' | 'healthCheck'>>, ConnectionOptions {
  /** Its `path` starts from the root of the service's host, where most such endpoints are. */
  readonly healthCheck?: { readonly path: string } | undefined;
  /** Added at delivery, so that a backlog never stores them. */
  readonly headers?: Readonly<Record<string, HeaderSource>> | undefined;
  readonly log?: Logger | undefined;
}

/** One HTTP service: where it is, the sockets to it, and the circuit that guards it. */
export class Service {
  readonly upstream: Upstream;
  readonly circuit: Circuit;
  readonly contract: CircuitContract;
  /** Is called for each attempt, live or replayed, with the path that the client gave. */
  onSend: ((method: string, path: string, outcome: Promise<Answer>) => void) | undefined;
  readonly #connections: Connections;
  readonly #headers: ServiceHeaders;
  readonly #address: ServiceAddress;
  readonly #shortages: RateLimitedLog | undefined;

  constructor(upstream: Upstream, given: ServiceOptions = {}) {
    const { name = upstream.url, healthCheck, headers, tls, proxy, log, ...options } = given;
    const { authorization } = upstream;
    this.#headers = new ServiceHeaders({ ...(authorization && { authorization }), ...headers }, (message) =>
      log?.warn({ circuit: name }, message),
    );
    this.upstream = upstream;
    this.circuit = createCircuit({
      ...options,
      name,
      healthCheck: healthCheck && ((context) => this.#isHealthy(healthCheck.path, context)),
      classify: classifier(options.failureStatuses),
    });
    this.contract = new CircuitContract(this.circuit);
    this.#connections = new Connections(upstream.origin, { tls, proxy }, (error) => this.#logShortage(error));
    this.#address = addressOf(upstream, headers);
    this.#shortages = log && new RateLimitedLog(log, 'error', 1, `requests to ${name} failed for lack of resources`);
  }

  /**
   * Takes a client's request through the circuit's layers. It resolves with the service's answer if that is a success,
   * and otherwise with a stand-in. With no stand-in, it resolves with the failed answer, or fails with the error.
   */
  call(request: ServiceRequest, standIns: StandIns = {}): Promise<Answer | Reply> {
    const attempt = (context: CallContext): Promise<Answer> =>
      // A socket is destroyed a moment before its 'close' event ends the call's wait.
      request.client?.destroyed ? Promise.reject(new ClientLeftError()) : this.send(request, context);
    return this.contract.call(attempt, new LiveCall(request, standIns, this.#connections)) as Promise<Answer | Reply>;
  }

  /** Makes one attempt, which the circuit has admitted. In an answer for a client, URLs lead through the gateway. */
  send(request: ServiceRequest, context: CallContext): Promise<Answer> {
    const { method, path, headers, body, mayRepeat, client, upgrade } = request;
    // The answer to a TRACE is the request itself, which would show our credentials to the client.
    const sent = method === 'TRACE' ? headers : this.#headers.addTo(headers);
    const outgoing = { method, path: this.upstream.basePath + path, headers: sent, body, mayRepeat, client, upgrade };
    const outcome = exchange(this.#connections, outgoing, context);
    this.onSend?.(method, path, outcome);
    return outcome.then((answer) => {
      answer.reportTo(context);
      if (client) mapLocations(answer.headers, this.#address, headers);
      return answer;
    });
  }

  /** Whether the service knows the request's user only by the client's connection, which a replay would not have. */
  isConnectionBound(request: Pick<ServiceRequest, 'client' | 'headers'>): boolean {
    return this.#connections.isBound(request);
  }

  /** Ends whatever is still running. */
  async dispose(): Promise<void> {
    this.#shortages?.flush();
    await Promise.all([this.circuit.dispose(), this.#connections.destroy()]);
  }

  async #isHealthy(path: string, context: CallContext): Promise<boolean> {
    const request = { method: 'GET', path, headers: this.#headers.addTo([]), body: undefined };
    try {
      const answer = await exchange(this.#connections, request, context);
      answer.drain();
      return answer.status >= 200 && answer.status < 300;
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      // This process could not open a socket, which must not reopen the circuit. The probes that follow will decide.
      return true;
    }
  }

  #logShortage(cause: Error): void {
    const { name } = this.circuit;
    const why = failureInWords({ code: codeOf(cause) ?? cause.name });
    const advice = 'This is no failure of the service. Check the limits on open files (ulimit -n), ports and memory';
    this.#shortages?.write({ circuit: name, err: cause }, `The gateway cannot connect to ${name}: ${why}. ${advice}`);
  }
}

function addressOf({ origin, basePath }: Upstream, headers: ServiceOptions['headers'] = {}): ServiceAddress {
  const host = Object.entries(headers).find(([name]) => name.toLowerCase() === 'host')?.[1];
  return { origin, basePath, virtualHost: typeof host === 'string' ? host : undefined };
}

function classifier(failureStatuses: ServiceOptions['failureStatuses']): CircuitOptions['classify'] {
  return (outcome) => {
    if ('error' in outcome) {
      const { error } = outcome;
      // Any other error is the fault of the request, of this machine, or of our own code.
      const isServiceFault = error instanceof ServiceError ? !isUnsendable(error) : isTimeout(error);
      return isServiceFault ? 'failure' : 'ignore';
    }
    const { status, retryAfter } = outcome.value as Pick<Answer, 'status' | 'retryAfter'>;
    const judgement = judgeStatus(status, retryAfter, failureStatuses, Date.now());
    // The circuit validates what `classify` returns, and a string is cheaper to validate than an object.
    return judgement.retryAfter === undefined ? judgement.verdict : judgement;
  };
}
