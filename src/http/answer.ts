/** The parts of an HTTP answer that a verdict depends on. */
export interface AnswerHead {
  /** 0 if the client reports that no answer came. */
  readonly status: number;
  readonly retryAfter: string | undefined;
  /** The client reached this answer by following a redirect. */
  readonly isRedirected: boolean;
}

/** How the HTTP clients in common use describe an answer on the errors that they throw. */
interface Carrier {
  readonly status?: unknown;
  readonly statusCode?: unknown;
  readonly headers?: { get?: unknown; 'retry-after'?: unknown };
  readonly response?: Carrier;
}

/** By shape, since undici, node-fetch and each realm have a `Response` class of their own. */
export function isResponse(value: unknown): value is Response {
  if (typeof value !== 'object' || value === null) return false;
  const response = value as Partial<Response>;
  try {
    return (
      typeof response.status === 'number' &&
      typeof response.ok === 'boolean' &&
      typeof response.headers?.get === 'function'
    );
  } catch {
    // A getter threw, as on a strict proxy.
    return false;
  }
}

/** The HTTP answer that a `Response` is, or that an error tells of. */
export function answerIn(carrier: unknown): AnswerHead | undefined {
  if (typeof carrier !== 'object' || carrier === null) return undefined;
  const { status, statusCode, headers, response } = carrier as Carrier;
  const found = [status, statusCode, response?.status, response?.statusCode].find(isStatus);
  if (found === undefined) return undefined;

  const source = response?.headers ?? headers;
  const retryAfter = typeof source?.get === 'function' ? source.get('retry-after') : source?.['retry-after'];
  const isRedirected = (carrier as Response).redirected === true;
  return { status: found, retryAfter: typeof retryAfter === 'string' ? retryAfter : undefined, isRedirected };
}

/** The HTTP answer that a call ended with, whether it was returned or thrown. */
export function answerOf(outcome: { readonly value?: unknown; readonly error?: unknown }): AnswerHead | undefined {
  try {
    if ('error' in outcome) return answerInError(outcome.error);
    // With its headers beside it, a status is no field of the user's data. axios, got and undici return such values.
    const headers = (outcome.value as Carrier | null | undefined)?.headers;
    return typeof headers === 'object' ? answerIn(outcome.value) : undefined;
  } catch {
    // A getter threw, as on a strict proxy. Then it is no HTTP answer.
    return undefined;
  }
}

/**
 * The HTTP answer that is the reason for an error. A status below 300 is no reason: axios and got leave the 200 on
 * the error for a body that broke off or hung, and a child process's exit code is called `status` too.
 */
function answerInError(error: unknown): AnswerHead | undefined {
  const answer = answerIn(error);
  return answer && answer.status >= 300 ? answer : undefined;
}

function isStatus(value: unknown): value is number {
  return typeof value === 'number' && value >= 100 && value <= 599;
}

/** Frees the connection behind a `Response` that nobody will read. */
export function discardResponse(value: unknown): void {
  if (isResponse(value)) value.body?.cancel?.().catch(() => {});
}
