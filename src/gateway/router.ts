// Each host has a tree with one node for each segment of its routes' paths. So the cost of finding a route depends on
// the request's host and path, and not on the number of routes.
import { unescape as percentDecode } from 'node:querystring';
import { climbsOut, pathOf } from './path.js';

/** Which requests a route takes. */
export interface RouteMatch {
  /** A name as `hostNameOf` gives it, or `*.example.com` for every name under that one. Every host, if missing. */
  readonly host?: string | undefined;
  /** A prefix of whole segments, with no slash at its end unless it is the root. */
  readonly path: string;
  /** In upper case. Every method, if missing. */
  readonly methods?: readonly string[] | undefined;
}

/** A request's route, or why it has none. */
export type Routing<R> =
  /** `rest` is the path and query after the route's prefix, as typed. It is empty for the prefix alone. */
  | { readonly kind: 'found'; readonly route: R; readonly rest: string }
  /** `nearest` is the routes that match the request's host and prefix, best first. */
  | { readonly kind: 'bad-path' | 'no-route'; readonly nearest: readonly R[] }
  | { readonly kind: 'wrong-method'; readonly nearest: readonly R[]; readonly allowed: readonly string[] };

interface Node<R> {
  readonly parent: Node<R> | undefined;
  /** By decoded segment. */
  readonly children: Map<string, Node<R>>;
  /** The routes whose path ends here, those with the narrowest methods first. */
  readonly routes: R[];
}

const LONGEST_HOST_NAME = 253;

/** Among the routes that take a request's method, finds the one with the most specific host, then the longest prefix. */
export class Router<R extends RouteMatch> {
  readonly routes: readonly R[];
  /** If not, `find` has no use for the request's host. */
  readonly hasHosts: boolean;
  /** By the routes' `host`. */
  readonly #trees = new Map<string | undefined, Node<R>>();

  constructor(routes: readonly R[]) {
    this.routes = routes;
    this.hasHosts = routes.some(({ host }) => host !== undefined);
    for (const route of routes.toSorted((a, b) => breadth(a) - breadth(b))) {
      let node = nodeIn(this.#trees, route.host, undefined);
      for (const segment of segmentsOf(route.path)) node = nodeIn(node.children, segment, node);
      node.routes.push(route);
    }
  }

  /** `host` is a name as `hostNameOf` gives it. */
  find(method: string, target: string, host?: string): Routing<R> {
    const path = pathOf(target);
    const nearest: R[] = [];
    if (path === undefined) return { kind: 'bad-path', nearest };

    for (const pattern of patternsFor(host)) {
      const tree = this.#trees.get(pattern);
      if (tree === undefined) continue;
      let [node, end]: [Node<R> | undefined, number] = descend(tree, path);
      for (; node !== undefined; node = node.parent, end = path.lastIndexOf('/', end - 1)) {
        if (node.routes.length === 0) continue;
        const rest = path.slice(end);
        if (node !== tree && climbsOut(rest)) return { kind: 'bad-path', nearest: node.routes };
        const route = node.routes.find((each) => takes(each, method));
        if (route) return { kind: 'found', route, rest };
        nearest.push(...node.routes);
      }
    }
    if (nearest.length === 0) return { kind: 'no-route', nearest };
    const named = nearest.flatMap(({ methods = [] }) => (methods.includes('GET') ? [...methods, 'HEAD'] : methods));
    return { kind: 'wrong-method', nearest, allowed: [...new Set(named)].sort() };
  }
}

/** What a user may give as a route's path: whole segments, with no wildcard, `:parameter`, query or `..`. */
export const PATH_PREFIX = /^(?=\/)(\/(?!:|\.\.?(\/|$))[^/*?#{}\s]+)*\/?$/;

/** The one spelling of a route's path: `/caf%c3%a9/` and `/café` both give `/caf%C3%A9`. */
export function normalPath(path: string): string {
  return `/${segmentsOf(path).map(encodeURIComponent).join('/')}`;
}

/** A route's path as the segments that it matches. */
export function segmentsOf(path: string): string[] {
  return path
    .split('/')
    .filter(Boolean)
    .map((segment) => percentDecode(segment));
}

/** The name in a `Host` header: `Shop.Example.com.:8443` gives `shop.example.com`. */
export function hostNameOf(host: string): string {
  return host.toLowerCase().replace(/\.?(?::\d*)?$/, '');
}

/** The values of `host` that match a name, best first: for `a.b.c`, those are `a.b.c`, `*.b.c`, `*.c` and none. */
function patternsFor(name: string | undefined): (string | undefined)[] {
  if (name === undefined || name.length > LONGEST_HOST_NAME) return [undefined];
  const patterns = [name];
  for (let dot = name.indexOf('.', 1); dot >= 0; dot = name.indexOf('.', dot + 1)) patterns.push(`*${name.slice(dot)}`);
  return [...patterns, undefined];
}

/** The deepest node on the way of a path and query, and the index at which its prefix ends. */
function descend<R>(tree: Node<R>, path: string): [node: Node<R>, end: number] {
  let node = tree;
  let end = 0;
  while (node.children.size > 0 && path[end] === '/') {
    let next = end + 1;
    while (next < path.length && path[next] !== '/' && path[next] !== '?') next++;
    const typed = path.slice(end + 1, next);
    // Segments are decoded as the service will decode them, so that `/%6frders` takes the route of `/orders`.
    const child = node.children.get(typed.includes('%') ? percentDecode(typed) : typed);
    if (child === undefined) break;
    node = child;
    end = next;
  }
  return [node, end];
}

function nodeIn<Key, R>(nodes: Map<Key, Node<R>>, key: Key, parent: Node<R> | undefined): Node<R> {
  const node = nodes.get(key) ?? { parent, children: new Map(), routes: [] };
  nodes.set(key, node);
  return node;
}

function takes({ methods }: RouteMatch, method: string): boolean {
  return methods === undefined || methods.includes(method) || (method === 'HEAD' && methods.includes('GET'));
}

/** Orders routes with the same path: one that names HEAD, then one whose GET implies it, then one for all methods. */
function breadth({ methods }: RouteMatch): number {
  if (methods === undefined) return 2;
  return methods.includes('HEAD') ? 0 : 1;
}
