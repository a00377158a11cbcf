import type { Logger } from 'pino';
import { isUnserved } from '../../circuit/classify.js';
import { judgeStatus } from '../../http/verdict.js';
import { type CallContext, type Circuit, type CircuitOptions, createCircuit } from '../../index.js';
import { isUnsendable, RequestError, UnknownFormatError } from '../errors.js';
import type { Answer } from './answer.js';
import { type ConnectionOptions, Connections } from './connections.js';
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
    this.#connections = new Connections(upstream.origin, { tls, proxy });
    this.#hasRetry = options.retry !== undefined;
    this.#failureStatuses = options.failureStatuses;
  }

  /** Sends a request through the circuit. Any answer resolves, also one that counts as a failure. */
  call(request: ServiceRequest): Promise<Answer> {
    if (this.#hasRetry && isRepeatable(request)) return this.#callWithRetries(request);
    return this.circuit.run((context) => this.send(request, context), { retry: false });
  }

  /** Makes one attempt, within a call that the circuit has admitted. */
  send({ method, path, headers, body, mayRepeat, upgrade }: ServiceRequest, context: CallContext): Promise<Answer> {
    // The answer to a TRACE is the request itself, which would show our credentials to the client.
    const signed = method !== 'TRACE';
    const request = {
      method,
      path: this.upstream.basePath + path,
      headers: signed ? this.#headers.addTo(headers) : headers,
      body,
      mayRepeat,
      upgrade,
    };
    const outcome = exchange(this.#connections, request, context);
    this.onSend?.(method, path, outcome);
    return outcome;
  }

  /** Whether an answer is a failure or a 429, for which something else may stand in. */
  isUnserved({ status }: Answer): boolean {
    return isUnserved(judgeStatus(status, undefined, this.#failureStatuses, 0));
  }

  /** Ends whatever is still running. */
  async dispose(): Promise<void> {
    await Promise.all([this.circuit.dispose(), this.#connections.destroy()]);
  }

  async #callWithRetries(request: ServiceRequest): Promise<Answer> {
    let latest: Answer | undefined;
    const action = async (context: CallContext) => {
      // An answer that a retry replaces would otherwise keep its socket.
      latest?.discard();
      latest = await this.send(request, context);
      return latest;
    };
    try {
      return await this.circuit.run(action);
    } catch (error) {
      latest?.discard();
      throw error;
    }
  }

  async #isHealthy(path: string, context: CallContext): Promise<boolean> {
    const request = { method: 'GET', path, headers: this.#headers.addTo([]), body: undefined };
    const answer = await exchange(this.#connections, request, context);
    answer.drain();
    return answer.status >= 200 && answer.status < 300;
  }
}

function classifier(failureStatuses: ServiceOptions['failureStatuses']): CircuitOptions['classify'] {
  return (outcome) => {
    if ('error' in outcome) {
      const { error } = outcome;
      const isOurs = error instanceof RequestError || error instanceof UnknownFormatError || isUnsendable(error);
      return isOurs ? 'ignore' : 'failure';
    }
    const { status, retryAfter } = outcome.value as Pick<Answer, 'status' | 'retryAfter'>;
    const judgement = judgeStatus(status, retryAfter, failureStatuses, Date.now());
    // The circuit checks what it is given, and a word is quicker to check.
    return judgement.retryAfter === undefined ? judgement.verdict : judgement;
  };
}
