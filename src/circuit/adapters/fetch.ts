import { discardResponse } from '../../http/discard.js';
import { isIdempotent, isSafe } from '../../http/methods.js';
import { markAsMistake } from '../../http/mistake.js';
import { operationOf } from '../../http/operation.js';
import { copyIfWhole, isStream } from '../../http/streamed-body.js';
import { callback, object, optional, reader } from '../../support/readers.js';
import { call } from '../call.js';
import {
  type AdmissionOptions,
  admissionFields,
  type CallOptions,
  callFields,
  checkCost,
  costOrFunction,
} from '../call-options.js';
import { Circuit } from '../circuit.js';
import type { CallContext } from '../context.js';
import { CORE } from '../core.js';
import { CallFailedError, isRefusal } from '../errors.js';
import type { Call } from '../layers/step.js';
import { sendAbortably } from './fetch-abort.js';
import { followBody } from './fetch-body.js';
import { checkRequest, isSendable } from './fetch-check.js';
import { GlobalFetch } from './fetch-global.js';
import { CircuitGroup } from './group.js';

type Input = Parameters<typeof fetch>[0];
type Fallback = (error: unknown, input: Input, init: RequestInit | undefined) => Response | PromiseLike<Response>;

/** The options of `protectFetch`. */
export interface ProtectFetchOptions
  extends Omit<AdmissionOptions, 'signal' | 'cost'>,
    Pick<CallOptions, 'retry' | 'hedge'> {
  /** What each attempt counts against the rules of `limit.rate` that have a `cost`: a number, or a function of the arguments. */
  cost?: number | ((input: Input, init: RequestInit | undefined) => number) | undefined;
  /** The function to protect. By default the global `fetch`, as it is at the time of each call. */
  fetch?: typeof fetch | undefined;
  /** Gives an answer in place of a failure or a refusal. It gets the call's arguments after the error. */
  fallback?: Fallback | undefined;
}

const readGuard = reader<Circuit | CircuitGroup>(
  'a circuit or a group that this same copy of Recloser has made',
  (value) => value instanceof Circuit || value instanceof CircuitGroup,
);

const readOptions = object({
  timeout: admissionFields.timeout,
  wait: admissionFields.wait,
  operation: admissionFields.operation,
  cost: costOrFunction<[Input, RequestInit | undefined]>(),
  retry: callFields.retry,
  hedge: callFields.hedge,
  fetch: optional(callback<typeof fetch>()),
  fallback: optional(callback<Fallback>()),
});

/**
 * A `fetch` that goes through a circuit, or with a group, through one for each origin. A 5xx is returned as fetch
 * would return it. The timeout covers the wait for the headers, and only idempotent requests are retried.
 * With `wait`, a throttled request of any method is sent again, unless its body is a stream.
 * It may replace the global `fetch`. Only reads are hedged. If the circuit has hosts, each request's path and
 * query go to one of them.
 */
export function protectFetch(guard: Circuit | CircuitGroup, options: ProtectFetchOptions = {}): typeof fetch {
  readGuard(guard, 'the circuit');
  const settings = readOptions(options, '');
  const { fetch: given, fallback: givenFallback, cost } = settings;
  const globalFetch = new GlobalFetch();
  const sendRequest = given ?? globalFetch.send;
  const runFallback: Fallback | undefined =
    givenFallback && ((...args) => globalFetch.runFallback(() => givenFallback(...args)));
  const targetOf = guard instanceof Circuit ? guard[CORE].settings.hosts?.forFetch(guard.name) : undefined;

  return async function protectedFetch(input, givenInit) {
    const init = withLastingHeaders(givenInit);
    const request = typeof input === 'object' && 'url' in input ? input : undefined;
    const url = request?.url ?? String(input);
    const bypassed = globalFetch.bypass(protectedFetch, url, input, init);
    if (bypassed) return bypassed;

    const fallback = globalFetch.isInFallback ? undefined : runFallback;
    const method = init?.method ?? request?.method ?? 'GET';
    const signal = (init?.signal === undefined ? request?.signal : init.signal) ?? undefined;
    const body = init?.body ?? undefined;
    const hasOwnBody = body === undefined && Boolean(request?.body);

    const target = targetOf?.(url, request, hasOwnBody);

    const checkedUrl = target ? `http://host${target.path}` : url;
    // The stand-in for the body leaves the real one unread.
    const checkedInit = () =>
      copyOf(init, { method, signal: null, body: body !== undefined || hasOwnBody ? '' : null });

    // A mistake throws at once, even while the circuit is open. Another fetch may accept more, such as a relative URL.
    if (!given) checkRequest(checkedUrl, checkedInit());
    if (hasOwnBody && request?.bodyUsed) throw new TypeError("The Request's body has already been used");

    let circuit: Circuit;
    try {
      circuit = guard instanceof CircuitGroup ? guard.get(new URL(url).origin) : guard;
    } catch (error) {
      // A full group refuses the call, as a full circuit does.
      if (fallback && isRefusal(error)) return fallback(error, input, init);
      throw error;
    }
    const { retry, hedge } = circuit[CORE].settings;
    const mayRepeat = settings.retry !== false && !isStream(body);
    const isRetried = mayRepeat && (retry !== undefined || hedge) && isIdempotent(method.toUpperCase());
    const isRequeued = mayRepeat && Boolean(settings.wait) && (!hasOwnBody || Boolean(copyIfWhole(request as Request)));
    const isRepeated = isRetried || isRequeued;
    const send = async (context: CallContext, attemptSignal: AbortSignal): Promise<Response> => {
      try {
        const attemptInit = copyOf(init, { signal: attemptSignal });
        const response = await (target
          ? target.send(sendRequest, attemptInit, context)
          : sendRequest(isRepeated && hasOwnBody ? (request as Request).clone() : input, attemptInit));
        return followBody(circuit[CORE], context, response, attemptSignal);
      } catch (error) {
        if (isBareTypeError(error) && !isSendable(checkedUrl, checkedInit())) markAsMistake(error);
        throw error;
      }
    };

    const action = (context: CallContext) =>
      signal ? sendAbortably(send.bind(undefined, context), context.signal, signal) : send(context, context.signal);
    const callOptions = new FetchCall(method, url, settings, signal, isRepeated);
    callOptions.repeatsOnlyIfThrottled = !isRetried;
    callOptions.cost =
      typeof cost === 'function'
        ? checkCost(cost(input, init), 'cost()', circuit[CORE].settings)
        : cost && checkCost(cost, 'cost', circuit[CORE].settings);
    // The loser of a hedged PUT could arrive after the caller's next write, and undo it.
    callOptions.hedge = hedge && isSafe(method.toUpperCase()) ? settings.hedge : false;
    callOptions.fallback = fallback && (async (error) => inPlaceOf(error, await fallback(error, input, init)));
    return call(circuit[CORE], action, callOptions) as Promise<Response>;
  };
}

/** The options of one request's call. It is a class because an object literal with a getter is slow to make. */
class FetchCall implements Call {
  readonly signal: Call['signal'];
  readonly timeout: Call['timeout'];
  readonly wait: Call['wait'];
  readonly retry: Call['retry'];
  repeatsOnlyIfThrottled = false;
  cost: Call['cost'];
  hedge: Call['hedge'];
  fallback: Call['fallback'];
  readonly #method: string;
  readonly #url: string;
  readonly #operation: string | undefined;

  constructor(method: string, url: string, options: ProtectFetchOptions, signal: unknown, isRepeated: boolean) {
    this.signal = admissionFields.signal(signal, 'signal');
    this.timeout = options.timeout;
    this.wait = options.wait;
    this.retry = isRepeated ? undefined : false;
    this.#method = method;
    this.#url = url;
    this.#operation = options.operation;
  }

  get operation(): string {
    return this.#operation ?? operationOf(this.#method, this.#url);
  }
}

/** A spread would miss inherited fields, and so all those of a `Request` that is given as the options. */
function copyOf(init: RequestInit | undefined, changes: RequestInit): RequestInit {
  const copy: Record<string, unknown> = {};
  for (const name in init) copy[name] = init[name as keyof RequestInit];
  return Object.assign(copy, changes);
}

/** An iterator such as `map.entries()` can be read only once, but the check, each attempt and the fallback read it. */
function withLastingHeaders(init: RequestInit | undefined): RequestInit | undefined {
  const headers: object = Object(init?.headers);
  const isLasting = !(Symbol.iterator in headers) || Array.isArray(headers) || 'get' in headers;
  return isLasting ? init : copyOf(init, { headers: [...new Headers(init?.headers)] });
}

/** A fetch rejects bad arguments with a `TypeError`. On Node, the one for a network error has a cause. */
function isBareTypeError(error: unknown): error is TypeError {
  return (error as Error | undefined)?.name === 'TypeError' && (error as Error).cause === undefined;
}

/** Frees the connection of the failed response, unless the fallback has handed its body on. */
function inPlaceOf(error: unknown, answer: Response): Response {
  if (error instanceof CallFailedError && (error.value as Response).body !== answer?.body) discardResponse(error.value);
  return answer;
}
