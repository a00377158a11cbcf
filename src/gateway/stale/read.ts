import { needsStandIn, type Result, type StaleEntry } from '../../circuit/contract.js';
import { isEventStream, staleEffect } from '../../http/stale-rule.js';
import { writeHead } from '../client/head.js';
import type { Reply } from '../client/reply.js';
import { headerValue, type RawHeaders, withHeader } from '../headers.js';
import type { Answer } from '../service/answer.js';
import type { Claim, UrlCache } from './cache.js';
import { allowsKeeping, allowsStandingIn, type Lifetime, lifetimeOf } from './cache-control.js';
import { type Audience, audienceOf, Variant } from './variant.js';

/** One route's share of the cache. */
export interface StaleRoute {
  readonly cache: UrlCache;
  /** Sets its answers apart from those of other routes. */
  readonly id: number;
  /** The one host that it takes, if there is only one. */
  readonly host: string | undefined;
  /** What it strips from a client's path. */
  readonly prefix: string;
  readonly maxAge: number;
  /** Request headers, in lower case, that are left out of an answer's key, as the incidental headers are. */
  readonly ignoredHeaders: ReadonlySet<string>;
  now(): number;
  /** Evicts whatever the service's answer for `path` outdates, on any route. */
  served(path: string, answer: Answer): void;
}

/** The service's answer, unless the call failed, was throttled or had no answer. */
export function servedAnswer(result: Result): Answer | undefined {
  return needsStandIn(result) ? undefined : (result.outcome.value as Answer | undefined);
}

/** One GET on a stale route. The circuit's call ends it with `settle`. If no call is made, `release` must. */
export class StaleRead implements StaleEntry {
  readonly #route: StaleRoute;
  readonly #path: string;
  readonly #request: RawHeaders;
  readonly #claim: Claim;

  constructor(route: StaleRoute, path: string, request: RawHeaders) {
    this.#route = route;
    this.#path = path;
    this.#request = request;
    const variant = new Variant(route.id, route.prefix + path, request, route.ignoredHeaders);
    this.#claim = route.cache.claim(variant, route.host);
  }

  settle(result: Result): void {
    const answer = servedAnswer(result);
    if (answer) this.#keep(answer);
    else this.release();
  }

  recall(): ((error: unknown) => Reply) | undefined {
    const { cache, maxAge, now } = this.#route;
    for (const { status, headers, body, lifetime, receivedAt } of cache.answersFor(this.#claim)) {
      const keptFor = now() - receivedAt;
      const age = lifetime.initialAge + keptFor;
      if (keptFor > maxAge || !allowsStandingIn(this.#request, lifetime, age)) continue;

      const marked = withHeader(
        withHeader(headers, 'age', String(Math.floor(age / 1_000))),
        'recloser-source',
        'stale',
      );
      return (error) => ({
        source: 'stale',
        error,
        sendTo: (response) => writeHead(response, status, marked).end(body),
      });
    }
    return undefined;
  }

  /** Gives up the place in the cache that was claimed for the answer. It may be called more than once. */
  release(): void {
    this.#route.cache.release(this.#claim);
  }

  /** Keeps a copy of `answer` as it passes to the client, if it may be kept and arrives whole. */
  #keep(answer: Answer): void {
    const { cache } = this.#route;
    this.#route.served(this.#path, answer);
    const effect = staleEffect(answer.status);
    const lifetime = effect === 'keep' && this.#mayKeep(answer) ? lifetimeOf(answer.headers) : undefined;
    const audience = lifetime && audienceOf(answer.headers);
    if (lifetime && audience) {
      this.#gather(answer, audience, lifetime);
      return;
    }
    if (effect !== 'leave') cache.outdate(this.#claim);
    this.release();
  }

  #mayKeep({ status, headers, isFramed, isConnectionBound }: Answer): boolean {
    // Without framing, a body that was cut would look whole. A 204 has no body.
    if (!isFramed && status !== 204) return false;
    // On a signed-in connection, no header of the request says whose answer it is.
    if (isConnectionBound || headerValue(headers, 'set-cookie') !== undefined) return false;
    return !isEventStream(headerValue(headers, 'content-type')) && allowsKeeping(this.#request);
  }

  #gather(answer: Answer, audience: Audience, lifetime: Lifetime): void {
    const { cache } = this.#route;
    const receivedAt = this.#route.now();
    const claim = this.#claim;
    const chunks: Buffer[] = [];
    answer.copyTo({
      data: (chunk) => {
        if (cache.gather(claim, chunk.length)) {
          chunks.push(ownCopy([chunk], chunk.length));
          return true;
        }
        cache.outdate(claim);
        this.release();
        return false;
      },
      end: () => {
        const body = chunks.length === 1 ? (chunks[0] as Buffer) : ownCopy(chunks, claim.gathered);
        const { status, headers } = answer;
        cache.fill(claim, { status, headers, body, audience, lifetime, receivedAt });
        this.release();
      },
      fail: () => this.release(),
    });
  }
}

/** A slice of a socket's buffer, or of Node's pool, would hold far more memory than is counted for it. */
function ownCopy(chunks: readonly Buffer[], length: number): Buffer {
  const copy = Buffer.allocUnsafeSlow(length);
  let offset = 0;
  for (const chunk of chunks) offset += chunk.copy(copy, offset);
  return copy;
}
