import { unescape as percentDecode } from 'node:querystring';
import { climbsOut, pathOf } from './path.js';

/** Which requests a route takes. */
export interface RouteMatch {
  /** A prefix of whole segments, with no slash at its end unless it is the root. */
  readonly path: string;
  /** In upper case. Every method, if missing. */
  readonly methods?: readonly string[] | undefined;
}

/** A request's route, or why it has none. */
export type Routing<R> =
  | { readonly kind: 'found'; readonly route: R }
  | { readonly kind: 'bad-path' | 'no-route' }
  | { readonly kind: 'wrong-method'; readonly allowed: readonly string[] };

/** Finds the route with the longest prefix, among those that take the request's method. */
export class Router<R extends RouteMatch> {
  readonly #entries: { route: R; prefix: string[]; methods: Set<string> | undefined }[];
  readonly #depth: number;

  constructor(routes: readonly R[]) {
    this.#entries = routes
      .map((route) => ({ route, prefix: segmentsOf(route.path), methods: methodsOf(route) }))
      .sort((a, b) => b.prefix.length - a.prefix.length || breadth(a.route) - breadth(b.route));
    this.#depth = this.#entries[0]?.prefix.length ?? 0;
  }

  find(method: string, target: string): Routing<R> {
    const path = pathOf(target);
    if (path === undefined) return { kind: 'bad-path' };
    // A gateway for one service has no prefix to look for.
    const typed = this.#depth === 0 ? [] : (path.split('?', 1)[0] as string).split('/').slice(1);
    // Segments are decoded as the service will decode them, so that `/%6frders` takes the route of `/orders`.
    const segments = typed.slice(0, this.#depth).map((segment) => percentDecode(segment));

    const allowed: string[] = [];
    for (const { route, prefix, methods } of this.#entries) {
      if (!prefix.every((segment, index) => segment === segments[index])) continue;
      if (prefix.length > 0 && climbsOut(typed.slice(prefix.length).join('/'))) return { kind: 'bad-path' };
      if (methods === undefined || methods.has(method)) return { kind: 'found', route };
      allowed.push(...methods);
    }
    return allowed.length > 0 ? { kind: 'wrong-method', allowed: [...new Set(allowed)].sort() } : { kind: 'no-route' };
  }
}

/** A route's path as the segments that it matches. */
export function segmentsOf(path: string): string[] {
  return path
    .split('/')
    .filter(Boolean)
    .map((segment) => percentDecode(segment));
}

function methodsOf({ methods }: RouteMatch): Set<string> | undefined {
  return methods && new Set(methods.includes('GET') ? [...methods, 'HEAD'] : methods);
}

/** Orders routes with the same path: one that names HEAD, then one whose GET implies it, then one for all methods. */
function breadth({ methods }: RouteMatch): number {
  if (methods === undefined) return 2;
  return methods.includes('HEAD') ? 0 : 1;
}
