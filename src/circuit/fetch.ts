import { discardResponse } from '../http/answer.js';
import { isIdempotent } from '../http/methods.js';
import { callback, object, optional, reader } from '../input/readers.js';
import { type AdmissionOptions, admissionFields } from './call-options.js';
import { Circuit } from './circuit.js';
import { CallFailedError } from './errors.js';
import { sendAbortably } from './fetch-abort.js';
import { CircuitGroup } from './group.js';

type Input = Parameters<typeof fetch>[0];
type Fallback = (error: unknown, input: Input, init: RequestInit | undefined) => Response | PromiseLike<Response>;

/** The options of `protectFetch`. */
export interface ProtectFetchOptions extends Omit<AdmissionOptions, 'signal'> {
  /** The function to protect. By default the global `fetch`, as it is at the time of each call. */
  fetch?: typeof fetch | undefined;
  /** Gives an answer in place of a failure or a refusal. It gets the call's arguments after the error. */
  fallback?: Fallback | undefined;
}

const readGuard = reader<Circuit | CircuitGroup>(
  'a circuit, or a group for one circuit for each origin',
  (value) => value instanceof Circuit || value instanceof CircuitGroup,
);

const readOptions = object({
  timeout: admissionFields.timeout,
  wait: admissionFields.wait,
  fetch: optional(callback<typeof fetch>()),
  fallback: optional(callback<Fallback>()),
});

/**
 * A `fetch` that goes through a circuit, or with a group, through one for each origin. A 5xx is returned as fetch
 * would return it. The timeout covers the wait for the headers, and only idempotent requests are retried.
 */
export function protectFetch(guard: Circuit | CircuitGroup, options: ProtectFetchOptions = {}): typeof fetch {
  readGuard(guard, 'the circuit');
  const { fetch: given, fallback, timeout, wait } = readOptions(options, '');

  return async (input, init) => {
    const request = typeof input === 'object' && 'url' in input ? input : undefined;
    const url = request?.url ?? String(input);
    const method = init?.method ?? request?.method ?? 'GET';
    const signal = (init?.signal === undefined ? request?.signal : init.signal) ?? undefined;
    const body = init?.body ?? undefined;
    const hasOwnBody = body === undefined && Boolean(request?.body);

    // A request that fetch would refuse is the caller's mistake, and must throw before it can count as an outage.
    if (!given)
      new Request(url, { method, headers: init?.headers, body: body !== undefined || hasOwnBody ? '' : null });
    if (hasOwnBody && request?.bodyUsed) throw new TypeError("The Request's body has already been used");

    const circuit = guard instanceof CircuitGroup ? guard.get(new URL(url).origin) : guard;
    const hasRetry = Circuit.admissionOf(circuit).wiring.settings.retry !== undefined;
    const isRetried = hasRetry && isIdempotent(method.toUpperCase()) && !isStream(body);
    const send = (attemptSignal: AbortSignal): Promise<Response> =>
      (given ?? fetch)(isRetried && hasOwnBody ? (request as Request).clone() : input, withSignal(init, attemptSignal));

    return circuit.run((context) => (signal ? sendAbortably(send, context.signal, signal) : send(context.signal)), {
      signal,
      timeout,
      wait,
      retry: isRetried ? undefined : false,
      fallback: fallback && (async (error) => inPlaceOf(error, await fallback(error, input, init))),
    });
  };
}

/** A spread would miss inherited fields, and so all those of a `Request` that is given as the options. */
function withSignal(init: RequestInit | undefined, signal: AbortSignal): RequestInit {
  const copy: Record<string, unknown> = {};
  for (const name in init) copy[name] = init[name as keyof RequestInit];
  copy.signal = signal;
  return copy;
}

function isStream(body: unknown): boolean {
  return typeof body === 'object' && body !== null && Symbol.asyncIterator in body;
}

/** Frees the connection of the failed response, unless the fallback has handed its body on. */
function inPlaceOf(error: unknown, answer: Response): Response {
  if (error instanceof CallFailedError && (error.value as Response).body !== answer?.body) discardResponse(error.value);
  return answer;
}
