import type { StaleEntry } from '../../circuit/contract.js';
import { isSafe } from '../../http/methods.js';
import { isGoneOrDenied } from '../../http/stale-rule.js';
import { isUnreached } from '../errors.js';
import type { RawHeaders } from '../headers.js';
import type { Route } from '../route-table.js';
import type { Answer } from '../service/answer.js';
import { StaleCache, type StaleLimits } from './cache.js';
import { StaleRead, type StaleRoute, servedAnswer } from './read.js';

/** The cache that all the stale routes of a route table share. A request on any route may evict from it. */
export class StaleAnswers {
  readonly #cache: StaleCache;
  readonly #routes = new Map<Route, StaleRoute>();

  constructor(routes: readonly Route[], limits?: Partial<StaleLimits>) {
    const cache = new StaleCache(limits);
    this.#cache = cache;
    for (const [id, route] of routes.entries()) {
      const { service, stale: maxAge } = route;
      const { clock } = service.contract;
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

  /** The entry for any other request. It neither keeps nor gives an answer, but the service's answer may evict. */
  evictOnly(url: string): StaleEntry {
    return { settle: (result) => this.served(url, servedAnswer(result)), recall: () => undefined };
  }

  /** Evicts the answers for `url` if the service has said that it is gone, or that access to it is denied. */
  served(url: string, answer: Answer | undefined): void {
    if (answer && isGoneOrDenied(answer.status)) this.#cache.evictUrl(url);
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
