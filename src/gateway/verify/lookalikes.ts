// Routes match a path exactly, but many servers do not: Express takes `/Hooks/stripe` for `/hooks/stripe`. Such a request
// would reach the webhook's handler by a wider route to the same service, such as `/`, and never be verified.
import { posix } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import { pathOf } from '../path.js';
import type { Route } from '../route.js';
import { type RouteMatch, Router } from '../router.js';

/** Routes requests a second time, by the loosest reading of their paths. */
export class Lookalikes {
  readonly #router: Router<RouteMatch & { readonly route: Route }>;

  constructor(routes: readonly Route[]) {
    this.#router = new Router(
      routes.map((route) => ({ host: route.host, methods: route.methods, path: loosely(route.path), route })),
    );
  }

  /** Whether the service could take a request that came by `taken` for one of another route, which has `verify`. */
  evadesVerify(taken: Route, method: string, target: string, host: string | undefined): boolean {
    const routing = this.#router.find(method, loosely(pathOf(target) as string), host);
    if (routing.kind !== 'found') return false;
    const { route, path } = routing.route;
    if (!route.verify || route === taken || route.service !== taken.service) return false;
    // The config itself may tell two spellings apart.
    return path !== loosely(taken.path) || route.host !== taken.host;
  }
}

/** `/x/..//Hooks;v=1%2Fstripe#top` gives `/hooks/stripe`. */
function loosely(target: string): string {
  const [typed = ''] = target.split(/[?#]/, 1);
  const path = percentDecode(typed)
    .toLowerCase()
    .replaceAll('\\', '/')
    .replace(/;[^/]*/g, '');
  // The router decodes each segment, and ends the path at a question mark.
  return posix.normalize(path).replace(/[%?]/g, encodeURIComponent);
}
