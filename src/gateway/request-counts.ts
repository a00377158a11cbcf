import { STATUS_CODES } from 'node:http';
import type { RequestCount, RequestTotals } from '../admin/metrics.js';
import type { Reply } from './client/reply.js';
import type { RouteMatch } from './router.js';

/** Who answered a request. */
export type Source = 'service' | 'gateway' | NonNullable<Reply['source']>;

export interface CountedRoute extends Pick<RouteMatch, 'host' | 'path'> {
  readonly verify?: object | undefined;
}

/** By status, and then by source. Both are missing if the client left before there was an answer. */
type Counts = Map<number | string | undefined, Map<Source | undefined, number>>;

/** The gateway's own 401 has one cause. */
const REFUSED_SIGNATURE = { status: 401, source: 'gateway' } as const;

/** Counts the requests that have ended. No label is text from a client or a service, so the config bounds the series. */
export class RequestCounts implements RequestTotals {
  /** By the route's label. Requests that took no route are under the empty one. */
  #byRoute = new Map<string, Counts>([['', new Map()]]);
  readonly #signatureRefusedAt = new WeakMap<Counts, number>();

  /** Replaces the routes. Those that stay keep their counts. */
  show(routes: readonly CountedRoute[]): void {
    const labels = ['', ...routes.map(labelOf)];
    this.#byRoute = new Map(labels.map((label) => [label, this.#byRoute.get(label) ?? new Map()]));
    // These start at 0, so that Prometheus sees the first refusal as an increase.
    for (const route of routes)
      if (route.verify) this.add(route, REFUSED_SIGNATURE.status, REFUSED_SIGNATURE.source, 0);
  }

  add(route: CountedRoute | undefined, status: number | undefined, source: Source | undefined, count = 1): void {
    const counts = this.#byRoute.get(route ? labelOf(route) : '');
    // A reload has removed the route since the request began.
    if (counts === undefined) return;
    const key = status === undefined || status in STATUS_CODES ? status : `${Math.floor(status / 100)}xx`;
    let bySource = counts.get(key);
    if (bySource === undefined) {
      bySource = new Map();
      counts.set(key, bySource);
    }
    bySource.set(source, (bySource.get(source) ?? 0) + count);
    if (count > 0 && status === REFUSED_SIGNATURE.status && source === REFUSED_SIGNATURE.source)
      this.#signatureRefusedAt.set(counts, performance.now());
  }

  *all(): Iterable<RequestCount> {
    for (const [route, counts] of this.#byRoute) {
      for (const [status = 'none', bySource] of counts) {
        for (const [source = 'none', count] of bySource) yield { route, status: String(status), source, count };
      }
    }
  }

  *sinceRefusedSignature(): Iterable<[route: string, age: number]> {
    for (const [route, counts] of this.#byRoute) {
      const at = this.#signatureRefusedAt.get(counts);
      if (at !== undefined) yield [route, performance.now() - at];
    }
  }

  refusedSignatures(): { route: string; count: number }[] {
    return [...this.#byRoute].flatMap(([route, counts]) => {
      const count = counts.get(REFUSED_SIGNATURE.status)?.get(REFUSED_SIGNATURE.source);
      return count === undefined ? [] : { route, count };
    });
  }
}

/** Routes that differ only in their methods share a label. */
function labelOf({ host, path }: CountedRoute): string {
  return host === undefined ? path : host + path;
}
