// Watches the HTTP requests that a `deliver` makes, for the case that it returns nothing. undici, and so `fetch`, and
// `node:http` publish each request on a diagnostics channel, in the async context of the code that made it.
import type { Outcome } from '../http/outcome.js';
import { otherRuntime } from '../support/runtime.js';
import { enterScope, leaveScope, ownerAmong } from '../support/scope.js';

interface ClientRequest {
  readonly method: string;
  once?(event: 'close', listener: () => void): unknown;
}

/** A string or a `Buffer`. */
interface Field {
  toString(encoding: 'latin1'): string;
}

interface Message {
  readonly request: ClientRequest;
  /** undici gives `headers` as a list of names and values, which `node:http` calls `rawHeaders`. */
  readonly response: { statusCode: number; headers: Field[]; rawHeaders?: Field[]; redirected?: boolean };
  readonly error: unknown;
}

/** A proxy's answer to `CONNECT` says nothing of the request that then goes through the tunnel. */
const NOT_WRITES = new Set(['GET', 'HEAD', 'OPTIONS', 'CONNECT']);

const ANY_WRITES = { has: (owner: HttpWrites) => owner instanceof HttpWrites };
const makerOf = /* @__PURE__ */ new WeakMap<ClientRequest, HttpWrites>();
let isSubscribed = false;

/** The writes of one delivery: its requests other than reads. */
export class HttpWrites {
  /** The requests that have no answer yet. For each, whether it follows a redirect. */
  #open: Map<ClientRequest, boolean> | undefined;
  #last: (() => Outcome) | undefined;
  #isTaken = false;
  /** A client follows a 307 or a 308 with another write. It follows other redirects with a `GET`. */
  #isRedirected = false;
  #onDecided: (() => void) | undefined;

  /** Pair it with `stop`. */
  watch<R>(action: () => R): R {
    if (!isSubscribed) subscribe();
    return enterScope(this, action);
  }

  stop(): void {
    leaveScope();
  }

  /** How the last write ended, if there were some and none was taken. It waits for those that nobody has awaited. */
  async untaken(): Promise<Outcome | undefined> {
    if (!this.#isDecided()) await new Promise<void>((resolve) => (this.#onDecided = resolve));
    return this.#isTaken ? undefined : this.#last?.();
  }

  began(request: ClientRequest): void {
    this.#open ??= new Map();
    this.#open.set(request, this.#isRedirected);
    request.once?.('close', () => this.failed(request, new Error('the request was closed before its answer')));
  }

  answered(request: ClientRequest, response: Message['response']): void {
    const { statusCode: status, headers, rawHeaders = headers, redirected = this.#open?.get(request) } = response;
    if (redirected === undefined || status < 200) return;
    if (status < 300 && !redirected) this.#isTaken = true;
    if (status === 307 || status === 308) this.#isRedirected = true;
    // undici reuses the memory behind its headers, so they are copied now.
    const fields = this.#isTaken ? [] : rawHeaders.map((field) => field.toString('latin1'));
    this.#end(request, () => ({ value: toResponse(status, fields, redirected) }));
  }

  failed(request: ClientRequest, error: unknown): void {
    this.#end(request, () => ({ error }));
  }

  #end(request: ClientRequest, outcome: () => Outcome): void {
    if (!this.#open?.delete(request)) return;
    this.#last = outcome;
    if (this.#isDecided()) this.#onDecided?.();
  }

  #isDecided(): boolean {
    return this.#isTaken || !this.#open?.size;
  }
}

function subscribe(): void {
  isSubscribed = true;
  const channels = globalThis.process?.getBuiltinModule?.('node:diagnostics_channel');
  const on = (names: string[], listener: (message: Message) => void): void => {
    for (const name of names) channels?.subscribe(name, listener as (message: unknown) => void);
  };
  // Node 20 publishes only the `start` of a request of `node:http`, which comes when it has been written.
  on(['undici:request:create', 'http.client.request.created', 'http.client.request.start'], ({ request }) =>
    note(request),
  );
  on(['undici:request:headers', 'http.client.response.finish'], ({ request, response }) =>
    makerOf.get(request)?.answered(request, response),
  );
  on(['undici:request:error', 'http.client.request.error'], ({ request, error }) =>
    makerOf.get(request)?.failed(request, error),
  );
  if (otherRuntime === 'Deno') watchGlobalFetch();
}

/** If the request is a write of a delivery, this tells that delivery of it, once, and gives its writes. */
function note(request: ClientRequest): HttpWrites | undefined {
  const writes = ownerAmong(ANY_WRITES);
  if (!writes || NOT_WRITES.has(request.method.toUpperCase()) || makerOf.has(request)) return undefined;
  makerOf.set(request, writes);
  writes.began(request);
  return writes;
}

/** Deno's `fetch` publishes nothing, so it is wrapped. The wrapper changes no request and no answer. */
function watchGlobalFetch(): void {
  const original = globalThis.fetch;
  globalThis.fetch = (input, init) => {
    const request = { method: String(init?.method ?? (input instanceof Request ? input.method : 'GET')) };
    const answer = original(input, init);
    const writes = note(request);
    if (!writes) return answer;
    answer.then(
      ({ status, headers, redirected }) =>
        writes.answered(request, { statusCode: status, headers: [...headers].flat(), redirected }),
      (error) => writes.failed(request, error),
    );
    return answer;
  };
}

/** The answer's head, as `fetch` would have given it. It throws for a status or a header that HTTP does not allow. */
function toResponse(status: number, fields: readonly string[], redirected: boolean): Response {
  const response = new Response(null, { status });
  for (let index = 0; index < fields.length; index += 2) {
    response.headers.append(fields[index] as string, fields[index + 1] as string);
  }
  return Object.defineProperty(response, 'redirected', { value: redirected });
}
