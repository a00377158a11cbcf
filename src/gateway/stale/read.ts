import type { ServerResponse } from 'node:http';
import { headerValue, type RawHeaders, withHeader } from '../headers.js';
import type { Answer } from '../service/answer.js';
import type { Claim, StaleCache } from './cache.js';
import { allowsKeeping, allowsStandingIn, type Lifetime, lifetimeOf } from './cache-control.js';
import { variantOf, variedValues } from './variant.js';

/** One route's share of the cache. */
export interface StaleRoute {
  readonly cache: StaleCache;
  /** Sets its answers apart from those of other routes. */
  readonly id: number;
  readonly maxAge: number;
  now(): number;
}

/** One GET on a stale route. It ends with `keep` if the service served it, and with `release` if not. */
export class StaleRead {
  readonly #route: StaleRoute;
  readonly #request: RawHeaders;
  readonly #claim: Claim;

  constructor(route: StaleRoute, url: string, request: RawHeaders) {
    this.#route = route;
    this.#request = request;
    this.#claim = route.cache.claim(`${route.id} ${variantOf(url, request)}`, url);
  }

  /** Keeps a copy of `answer` as it passes to the client, if it is one to keep and arrives whole. */
  keep(answer: Answer): void {
    const { cache } = this.#route;
    const { status, headers } = answer;
    const lifetime = status === 200 && answer.isFramed && this.#mayKeep(headers) ? lifetimeOf(headers) : undefined;
    const varied = variedValues(headers, this.#request);
    if (lifetime !== undefined && varied !== undefined) {
      this.#gather(answer, varied, lifetime);
      return;
    }
    // A 304 confirms what the client has, and a 4xx speaks of the request.
    if (status < 400 && status !== 304) cache.outdate(this.#claim);
    this.release();
  }

  release(): void {
    this.#route.cache.release(this.#claim);
  }

  /** Sends the last good answer, if there is one that may stand in. Says whether it did. */
  sendTo(response: ServerResponse): boolean {
    const kept = this.#route.cache.get(this.#claim.key);
    if (kept === undefined || kept.varied !== variedValues(kept.headers, this.#request)) return false;
    const keptFor = this.#route.now() - kept.receivedAt;
    const age = kept.lifetime.initialAge + keptFor;
    if (keptFor > this.#route.maxAge || !allowsStandingIn(this.#request, kept.lifetime, age)) return false;

    const aged = withHeader(kept.headers, 'age', String(Math.floor(age / 1_000)));
    response.writeHead(200, 'OK', withHeader(aged, 'recloser-source', 'stale')).end(kept.body);
    return true;
  }

  #mayKeep(answer: RawHeaders): boolean {
    const isEventStream = headerValue(answer, 'content-type')?.toLowerCase().startsWith('text/event-stream');
    return !isEventStream && headerValue(answer, 'set-cookie') === undefined && allowsKeeping(this.#request);
  }

  #gather(answer: Answer, varied: string, lifetime: Lifetime): void {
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
        cache.fill(claim, { headers: answer.headers, varied, lifetime, receivedAt, body });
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
