import { isDeepStrictEqual } from 'node:util';
import { readBacklogLimits } from '../../backlog/options.js';
import { isStored } from '../backlog/request-backlog.js';
import type { RoutePlan } from '../plan.js';
import { Router, segmentsOf } from '../router.js';
import type { Context } from './context.js';
import { checkFallback } from './fallback.js';
import { type Path, suggest } from './mistakes.js';
import type { Config, RouteConfig } from './schema.js';

const ORDERED_BY_PATH = ['PUT', 'PATCH', 'DELETE'];

/** Checks each route, and how they go together. */
export function planRoutes({ routes: configs, services }: Config, context: Context): RoutePlan[] {
  const routes = configs.map(planRoute);
  for (const [index, route] of routes.entries()) {
    const at = ['routes', index];
    if (!Object.hasOwn(services, route.service)) {
      context.refuse([...at, 'service'], `names no service; ${suggest(route.service, Object.keys(services))}`);
    } else if (route.backlog?.resend === false && !services[route.service]?.healthCheck) {
      const problem = 'is false, so each failed probe would cost an entry; give the service a healthCheck';
      context.refuse([...at, 'backlog', 'resend'], problem);
    }
    if (route.stale !== undefined && route.methods?.includes('GET') === false) {
      context.refuse([...at, 'stale'], 'is only for GET; add that to methods, or remove stale');
    }
    if (route.fallback && route.backlog) {
      const problem = 'cannot go with a backlog; give the reads and the writes a route each, by methods';
      context.refuse([...at, 'fallback'], problem);
    }
    if (route.fallback) checkFallback(route.fallback, [...at, 'fallback'], context);
    checkBacklog(route, [...at, 'backlog'], context);
    checkAgainstEarlier(route, routes.slice(0, index), context);
  }
  if (context.mistakes.length === 0) checkOrder(routes, context);
  return routes;
}

function planRoute({ backlog, stale, ...rest }: RouteConfig): RoutePlan {
  const { maxAge, ignoreHeaders } = typeof stale === 'object' ? stale : { maxAge: stale, ignoreHeaders: undefined };
  const route = { ...rest, stale: maxAge, staleIgnoreHeaders: ignoreHeaders };
  const path = `/${segmentsOf(route.path).map(encodeURIComponent).join('/')}`;
  if (!backlog) return { ...route, path };
  // The name does not depend on the route's position in the file. It starts with the service's name, so that a route
  // that is pointed at another service does not replay the old service's entries to it.
  const { name: part = route.path.replace(/\/$/, ''), ...options } = backlog === true ? {} : backlog;
  const name = part === '' ? route.service : `${route.service}:${part}`;
  return { ...route, path, backlog: { ...options, name } as RoutePlan['backlog'] };
}

function checkBacklog({ backlog, methods }: RoutePlan, at: Path, context: Context): void {
  if (backlog === undefined) return;
  const { keyHeader, maxBody, resend, when, ...limits } = backlog;
  context.askLibrary(at, () => readBacklogLimits(limits, ''));
  if (methods && !methods.some(isStored)) {
    context.refuse(at, 'is only for POST, PUT, PATCH and DELETE; add one to methods, or remove backlog');
  }
}

function checkAgainstEarlier(route: RoutePlan, earlier: readonly RoutePlan[], context: Context): void {
  const at = ['routes', earlier.length];
  const twin = earlier.findIndex((other) => other.path === route.path && sharesMethod(route, other));
  if (twin >= 0) {
    context.refuse([...at, 'path'], `is also that of routes[${twin}]; merge the two, or give them different methods`);
  }
  const sharer = earlier.findIndex(({ backlog }) => backlog && backlog.name === route.backlog?.name);
  if (sharer >= 0 && !isDeepStrictEqual(earlier[sharer]?.backlog, route.backlog)) {
    const problem = `is shared with routes[${sharer}], whose options differ; make them the same, or give one a name`;
    context.refuse([...at, 'backlog'], problem);
  }
}

/** A route without methods takes what the others of its path leave. */
function sharesMethod({ methods }: RoutePlan, { methods: others }: RoutePlan): boolean {
  return methods && others ? methods.some((method) => others.includes(method)) : methods === others;
}

/** A backlog orders only what goes through it, so a replayed PUT could undo a DELETE that took another route. */
function checkOrder(routes: readonly RoutePlan[], context: Context): void {
  const router = new Router(routes);
  for (const path of new Set(routes.map((route) => route.path))) {
    const writes = ORDERED_BY_PATH.flatMap((method) => {
      const routing = router.find(method, path);
      return routing.kind === 'found' ? [{ method, route: routing.route }] : [];
    });
    for (const { method, route } of writes) {
      const { service, backlog } = route;
      const rival = writes.find(
        (other) => other.route.service === service && other.route.backlog?.name !== backlog?.name,
      );
      if (!backlog || !rival) continue;
      context.refuse(
        ['routes', routes.indexOf(route), 'backlog'],
        `could replay a ${method} after a newer ${rival.method} that went through routes[${routes.indexOf(rival.route)}]; ` +
          'let one route take PUT, PATCH and DELETE, or give both a backlog with the same name',
      );
      return;
    }
  }
}
