// The cache knows an answer by the URL that a client asks for, so a write evicts it even if the write's route leads to
// another service. But a service is sent its own paths, and several routes may lead to one of those. So what happens
// to `/1` at a service behind `/v1` and `/v2`, both with `stripPrefix`, evicts both `/v1/1` and `/v2/1`.
import type { StaleEntry } from '../../circuit/contract.js';
import { isSafe } from '../../http/methods.js';
import { isGoneOrDenied } from '../../http/stale-rule.js';
import { isUnreached } from '../errors.js';
import type { RawHeaders } from '../headers.js';
import type { Route } from '../route.js';
import { strippedBy } from '../route.js';
import type { Answer } from '../service/answer.js';
import type { Service } from '../service/service.js';
import { type StaleLimits, UrlCache } from './cache.js';
import { StaleRead, type StaleRoute, servedAnswer } from './read.js';

/** The cache that all the stale routes of a route table share. A request on any route may evict from it. */
export class StaleAnswers {
  readonly #cache: UrlCache;
  readonly #routes = new Map<Route, StaleRoute>();
  /** For each service, the prefixes that its routes strip, each with the hosts of those routes. */
  readonly #mounts = new Map<Service, Map<string, Set<string | undefined>>>();
  /** The number of each route that keeps answers, by all that decides which requests share those. */
  readonly #ids = new Map<string, number>();
  #nextId: number;

  /** After a reload, a route that was in the `previous` table still has its answers. Those of others age out. */
  constructor(routes: readonly Route[], limits?: Partial<StaleLimits>, previous?: StaleAnswers) {
    const cache = previous ? previous.#cache : new UrlCache(limits);
    this.#cache = cache;
    this.#nextId = previous ? previous.#nextId : 0;
    for (const route of routes) {
      const { service, stale: maxAge } = route;
      const prefix = strippedBy(route);
      // A wildcard counts as every host. At worst, that costs an eviction.
      const host = route.host?.startsWith('*') ? undefined : route.host;
      const mounts = this.#mounts.get(service) ?? new Map<string, Set<string | undefined>>();
      this.#mounts.set(service, mounts.set(prefix, (mounts.get(prefix) ?? new Set()).add(host)));
      service.onSend = (method, path, outcome) => this.#sent(service, method, path, outcome);
      if (maxAge === undefined) continue;
      this.#routes.set(route, {
        cache,
        id: this.#idOf(route, previous ? previous.#ids : undefined),
        host,
        prefix,
        maxAge,
        ignoredHeaders: new Set(route.staleIgnoreHeaders),
        now: () => service.contract.clock.now(),
        served: (path, answer) => this.served(service, path, answer),
      });
    }
  }

  /** Begins a GET, if `route` keeps answers. Here and below, `path` is the path and query that the service is sent. */
  read(route: Route, path: string, headers: RawHeaders): StaleRead | undefined {
    const staleRoute = this.#routes.get(route);
    return staleRoute && new StaleRead(staleRoute, path, headers);
  }

  /** The entry for any other request. It neither keeps nor gives an answer, but the service's answer may evict. */
  evictOnly(service: Service, path: string): StaleEntry {
    return { settle: (result) => this.served(service, path, servedAnswer(result)) };
  }

  /** Evicts the answers for `path` if the service has said that it is gone, or that access to it is denied. */
  served(service: Service, path: string, answer: Answer | undefined): void {
    if (!answer || !isGoneOrDenied(answer.status)) return;
    for (const [prefix, hosts] of this.#mounts.get(service) ?? []) this.#cache.evictUrl(prefix + path, hosts);
  }

  /** A write to `path` has been stored, or may have taken effect. */
  written(service: Service, path: string): void {
    for (const [prefix, hosts] of this.#mounts.get(service) ?? []) this.#cache.evictResource(prefix + path, hosts);
  }

  #idOf(
    { service, host, path, methods, stripPrefix, staleIgnoreHeaders }: Route,
    earlierIds?: Map<string, number>,
  ): number {
    const identity = JSON.stringify([service.circuit.name, host, path, methods, !stripPrefix, staleIgnoreHeaders]);
    const id = earlierIds?.get(identity) ?? this.#nextId++;
    this.#ids.set(identity, id);
    return id;
  }

  /** Evicts as a write ends rather than as it begins, since a GET in between may still get the old answer. */
  #sent(service: Service, method: string, path: string, outcome: Promise<Answer>): void {
    if (isSafe(method)) return;
    outcome.then(
      () => this.written(service, path),
      (error) => isUnreached(error) || this.written(service, path),
    );
  }
}
