import { type ServerResponse, STATUS_CODES } from 'node:http';
import { isEventStream, staleEffect } from '../../http/stale-rule.js';
import { headerValue, type RawHeaders, withHeader } from '../headers.js';
import type { Answer } from '../service/answer.js';
import type { Claim, StaleCache } from './cache.js';
import { allowsKeeping, allowsStandingIn, type Lifetime, lifetimeOf } from './cache-control.js';
import { type Audience, audienceOf, Variant } from './variant.js';

/** One route's share of the cache. */
export interface StaleRoute {
  readonly cache: StaleCache;
  /** Sets its answers apart from those of other routes. */
  readonly id: number;
  readonly maxAge: number;
  /** In lower case. They do not separate users, any more than the incidental headers do. */
  readonly ignoredHeaders: ReadonlySet<string>;
  now(): number;
}

/** One GET on a stale route. It ends with `keep` if the service served it, and with `release` if not. */
export class StaleRead {
  readonly #route: StaleRoute;
  readonly #request: RawHeaders;
  readonly #variant: Variant;
  readonly #claim: Claim;

  constructor(route: StaleRoute, url: string, request: RawHeaders) {
    this.#route = route;
    this.#request = request;
    this.#variant = new Variant(route.id, url, request, route.ignoredHeaders);
    this.#claim = route.cache.claim(this.#variant);
  }

  /** Keeps a copy of `answer` as it passes to the client, if it is one to keep and arrives whole. */
  keep(answer: Answer): void {
    const effect = staleEffect(answer.status);
    const lifetime = effect === 'keep' && this.#mayKeep(answer) ? lifetimeOf(answer.headers) : undefined;
    const audience = lifetime && audienceOf(answer.headers);
    if (lifetime && audience) {
      this.#gather(answer, audience, lifetime);
      return;
    }
    if (effect !== 'leave') this.#route.cache.outdate(this.#claim, this.#variant);
    this.release();
  }

  release(): void {
    this.#route.cache.release(this.#claim);
  }

  /** Sends the last good answer, if there is one that may stand in. Says whether it did. */
  sendTo(response: ServerResponse): boolean {
    const { cache, maxAge, now } = this.#route;
    for (const { status, headers, body, lifetime, receivedAt } of cache.answersFor(this.#variant)) {
      const keptFor = now() - receivedAt;
      const age = lifetime.initialAge + keptFor;
      if (keptFor > maxAge || !allowsStandingIn(this.#request, lifetime, age)) continue;

      const aged = withHeader(headers, 'age', String(Math.floor(age / 1_000)));
      response.writeHead(status, STATUS_CODES[status], withHeader(aged, 'recloser-source', 'stale')).end(body);
      return true;
    }
    return false;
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
        cache.outdate(claim, this.#variant);
        this.release();
        return false;
      },
      end: () => {
        const body = chunks.length === 1 ? (chunks[0] as Buffer) : ownCopy(chunks, claim.gathered);
        const { status, headers } = answer;
        cache.fill(claim, this.#variant, { status, headers, body, audience, lifetime, receivedAt });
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
