import type { Logger } from 'pino';
import { failureInWords } from '../../admin/failure-words.js';
import { isUnserved } from '../../breaker/verdict.js';
import { judgeStatus } from '../../http/verdict.js';
import { type CallContext, type Circuit, type CircuitOptions, createCircuit } from '../../index.js';
import { isTimeout } from '../../support/abort.js';
import { codeOf, isUnsendable, RequestError, ServiceError } from '../errors.js';
import { RationedLog } from '../rationed-log.js';
import type { Answer } from './answer.js';
import { type ConnectionOptions, Connections } from './connections.js';
import { clientLeft, runWhileWanted } from './departure.js';
import { exchange } from './exchange.js';
import { isRepeatable, type ServiceRequest } from './request.js';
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
  /** Hears of each attempt, live or replayed, with the path that the client gave. */
  onSend: ((method: string, path: string, outcome: Promise<Answer>) => void) | undefined;
  readonly #connections: Connections;
  readonly #headers: ServiceHeaders;
  readonly #hasRetry: boolean;
  readonly #hasLine: boolean;
  readonly #shortages: RationedLog | undefined;
  readonly #failureStatuses: ServiceOptions['failureStatuses'];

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
    this.#connections = new Connections(upstream.origin, { tls, proxy }, (error) => this.#logShortage(error));
    this.#hasRetry = options.retry !== undefined;
    this.#hasLine = (options.limit?.waiting ?? 0) > 0;
    this.#shortages = log && new RationedLog(log, 'error', 1, `requests to ${name} failed for lack of resources`);
    this.#failureStatuses = options.failureStatuses;
  }

  /**
   * Sends a request through the circuit. Any answer resolves, also one that counts as a failure.
   * No attempt starts once the request's client has left.
   */
  call(request: ServiceRequest): Promise<Answer> {
    if (this.#hasRetry && isRepeatable(request)) return this.#callWithRetries(request);
    return this.#run(request, (context) => this.#sendIfWanted(request, context), false);
  }

  /** Makes one attempt, within a call that the circuit has admitted. */
  send(
    { method, path, headers, body, mayRepeat, client, upgrade }: ServiceRequest,
    context: CallContext,
  ): Promise<Answer> {
    // The answer to a TRACE is the request itself, which would show our credentials to the client.
    const signed = method !== 'TRACE';
    const request = {
      method,
      path: this.upstream.basePath + path,
      headers: signed ? this.#headers.addTo(headers) : headers,
      body,
      mayRepeat,
      client,
      upgrade,
    };
    const outcome = exchange(this.#connections, request, context);
    this.onSend?.(method, path, outcome);
    return outcome;
  }

  /** Whether the service knows the request's user only by the client's connection, which a replay would not have. */
  isConnectionBound(request: Pick<ServiceRequest, 'client' | 'headers'>): boolean {
    return this.#connections.isBound(request);
  }

  /** Whether an answer is a failure or a 429, for which something else may stand in. */
  isUnserved({ status }: Answer): boolean {
    return isUnserved(judgeStatus(status, undefined, this.#failureStatuses, 0));
  }

  /** Ends whatever is still running. */
  async dispose(): Promise<void> {
    this.#shortages?.flush();
    await Promise.all([this.circuit.dispose(), this.#connections.destroy()]);
  }

  /** Only a call that may have to wait pays for a signal. */
  #run({ client }: ServiceRequest, action: (context: CallContext) => Promise<Answer>, retry?: false): Promise<Answer> {
    const mayWait = this.#hasLine || retry !== false;
    if (client && mayWait) return runWhileWanted(this.circuit, client, action, retry);
    return this.circuit.run(action, { retry });
  }

  /** Any call may have waited for a health check. */
  #sendIfWanted(request: ServiceRequest, context: CallContext): Promise<Answer> {
    return request.client?.destroyed ? Promise.reject(clientLeft()) : this.send(request, context);
  }

  async #callWithRetries(request: ServiceRequest): Promise<Answer> {
    let latest: Answer | undefined;
    const action = async (context: CallContext) => {
      // An answer that a retry replaces would otherwise keep its socket.
      latest?.discard();
      latest = await this.#sendIfWanted(request, context);
      return latest;
    };
    try {
      return await this.#run(request, action);
    } catch (error) {
      latest?.discard();
      throw error;
    }
  }

  async #isHealthy(path: string, context: CallContext): Promise<boolean> {
    const request = { method: 'GET', path, headers: this.#headers.addTo([]), body: undefined };
    try {
      const answer = await exchange(this.#connections, request, context);
      answer.drain();
      return answer.status >= 200 && answer.status < 300;
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      // We had no socket for the check, which must not reopen the circuit. The probes that follow decide in its place.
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
    // The circuit checks what it is given, and a word is quicker to check.
    return judgement.retryAfter === undefined ? judgement.verdict : judgement;
  };
}
