import { CircuitContract } from '../../circuit/contract.js';
import { isSafe } from '../../http/methods.js';
import { isGoneOrDenied } from '../../http/stale-rule.js';
import { isUnreached } from '../errors.js';
import type { Route } from '../forward.js';
import type { RawHeaders } from '../headers.js';
import type { Answer } from '../service/answer.js';
import { StaleCache, type StaleLimits } from './cache.js';
import { StaleRead, type StaleRoute } from './read.js';

/** The one cache behind a gateway's stale routes, and the traffic, on any route, that evicts from it. */
export class StaleAnswers {
  readonly #cache: StaleCache;
  readonly #routes = new Map<Route, StaleRoute>();

  constructor(routes: readonly Route[], limits?: Partial<StaleLimits>) {
    const cache = new StaleCache(limits);
    this.#cache = cache;
    for (const [id, route] of routes.entries()) {
      const { service, stale: maxAge } = route;
      const { clock } = new CircuitContract(service.circuit);
      const ignoredHeaders = new Set(route.staleIgnoreHeaders);
      if (maxAge !== undefined) this.#routes.set(route, { cache, id, maxAge, ignoredHeaders, now: () => clock.now() });
      service.onSend = this.#sent;
    }
  }

  /** Begins a GET, if `route` keeps answers. */
  read(route: Route, url: string, headers: RawHeaders): StaleRead | undefined {
    const staleRoute = this.#routes.get(route);
    return staleRoute && new StaleRead(staleRoute, url, headers);
  }

  /** A service has answered a request for `url`, with neither a failure nor a 429. */
  served(url: string, { status }: Answer): void {
    if (isGoneOrDenied(status)) this.#cache.evictUrl(url);
  }

  /** A write to `url` has been stored, or may have taken effect. */
  written(url: string): void {
    this.#cache.evictResource(url);
  }

  /** Evicts as a write ends rather than as it begins, since a GET in between may still get the old answer. */
  readonly #sent = (method: string, url: string, outcome: Promise<Answer>): void => {
    if (isSafe(method)) return;
    outcome.then(
      () => this.written(url),
      (error) => isUnreached(error) || this.written(url),
    );
  };
}
