import type { AccessLog, GatewayLog } from './access-log.js';
import type { Bodies } from './backlog/bodies.js';
import type { RequestBacklog } from './backlog/request-backlog.js';
import { FallbackReply } from './client/fallback.js';
import type { Limits, Plan, RoutePlan } from './plan.js';
import type { Route } from './route.js';
import { Router } from './router.js';
import type { Service } from './service/service.js';
import { StaleAnswers } from './stale/stale-answers.js';
import { TrustedProxies } from './trusted-proxies.js';
import { Lookalikes } from './verify/lookalikes.js';
import { Verifier } from './verify/verifier.js';

/** All that a request needs of the config. A request uses one table from its start to its end. */
export interface RouteTable {
  readonly router: Router<Route>;
  /** Missing if no route has `verify`. */
  readonly lookalikes: Lookalikes | undefined;
  readonly proxies: TrustedProxies;
  readonly backlogs: readonly RequestBacklog[];
  readonly bodies: Bodies;
  /** Missing if no route keeps answers. */
  readonly stale: StaleAnswers | undefined;
  /** Missing if requests are not logged. */
  readonly accessLog: AccessLog | undefined;
}

export type RouteTablePlan = Pick<Plan, 'routes' | 'trustedProxies' | 'accessLog'>;

/** The parts that a plan's routes name. A table does not own them, since they may outlive it. */
export interface RouteTableParts {
  readonly services: ReadonlyMap<string, Service>;
  readonly backlogs: ReadonlyMap<string, RequestBacklog>;
  readonly bodies: Bodies;
  readonly limits: Limits | undefined;
  readonly log: GatewayLog;
}

/** The new table takes over the stale answers of the `previous` one. */
export function buildRouteTable(plan: RouteTablePlan, parts: RouteTableParts, previous?: RouteTable): RouteTable {
  const routes = plan.routes.map((route) => ({
    ...route,
    service: parts.services.get(route.service) as Service,
    backlog: route.backlog && parts.backlogs.get(backlogNameOf(route)),
    fallback: route.fallback && new FallbackReply(route.fallback, route.methods),
    verify: route.verify && new Verifier(route.verify, route.path, parts.log),
  }));
  for (const backlog of parts.backlogs.values()) {
    backlog.renewal.verifiers = routes.flatMap((route) => (route.backlog === backlog && route.verify) || []);
  }
  for (const service of parts.services.values()) service.onSend = undefined;
  const keepsAnswers = routes.some(({ stale }) => stale !== undefined);
  return {
    router: new Router(routes),
    lookalikes: routes.some(({ verify }) => verify) ? new Lookalikes(routes) : undefined,
    proxies: new TrustedProxies(plan.trustedProxies),
    backlogs: [...parts.backlogs.values()],
    bodies: parts.bodies,
    stale: keepsAnswers ? new StaleAnswers(routes, parts.limits, previous?.stale) : undefined,
    accessLog: accessLogOf(plan, parts.log),
  };
}

function accessLogOf({ accessLog }: RouteTablePlan, { access: log }: GatewayLog): AccessLog | undefined {
  return accessLog && log ? { log, fields: accessLog === true ? [] : accessLog.fields } : undefined;
}

export function backlogNameOf({ backlog, service }: RoutePlan): string {
  return backlog?.name ?? service;
}
