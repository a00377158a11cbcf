// A backlog orders only what goes through it, so a replayed PUT could undo a DELETE that took another route.
// Two routes can reach one path of a service if they differ in their methods or hosts, or if one strips its prefix.
import type { RoutePlan } from '../plan.js';
import { strippedBy } from '../route.js';
import { Router } from '../router.js';
import type { Context } from './context.js';

const ORDERED_BY_PATH = ['PUT', 'PATCH', 'DELETE'];

/** Refuses routes that would take the ordered writes for one path of a service through different backlogs, or past one. */
export function checkWriteOrder(routes: readonly RoutePlan[], context: Context): void {
  const router = new Router(routes);
  // By the service's name, followed by the path that the service sees for the route's prefix: `orders/events`.
  const byPlace = new Map<string, RoutePlan[]>();
  for (const route of routes) {
    if (route.methods?.some((method) => ORDERED_BY_PATH.includes(method)) === false) continue;
    const place = route.service + (route.stripPrefix || route.path === '/' ? '' : route.path);
    const neighbours = byPlace.get(place) ?? [];
    neighbours.push(route);
    byPlace.set(place, neighbours);
  }

  for (const place of byPlace.keys()) {
    const segments = place.split('/');
    const covering = segments.flatMap((_, index) => byPlace.get(segments.slice(0, index + 1).join('/')) ?? []);
    if (covering.every(({ backlog }) => backlog?.name === covering[0]?.backlog?.name)) continue;
    const writes = writesTo(`/${segments.slice(1).join('/')}`, covering, router);
    const stored = writes.find(({ route }) => route.backlog && route.backlog.order !== 'none');
    const rival = stored && writes.find(({ route }) => route.backlog?.name !== stored.route.backlog?.name);
    if (!stored || !rival) continue;
    context.refuse(
      ['routes', routes.indexOf(stored.route), 'backlog'],
      `could replay a ${stored.method} after a newer ${rival.method} that went through routes[${routes.indexOf(rival.route)}]; ` +
        (stored.method === rival.method
          ? 'give both a backlog with the same name, or a service each if their paths are different resources'
          : 'let one route take PUT, PATCH and DELETE, or give both a backlog with the same name'),
    );
    return;
  }
}

/** The ordered writes that these routes would send to `path` at their service. */
function writesTo(
  path: string,
  routes: readonly RoutePlan[],
  router: Router<RoutePlan>,
): { method: string; route: RoutePlan }[] {
  return ORDERED_BY_PATH.flatMap((method) =>
    routes.flatMap((route) => {
      const routing = router.find(method, strippedBy(route) + path, route.host);
      return routing.kind === 'found' && routing.route === route ? [{ method, route }] : [];
    }),
  );
}
