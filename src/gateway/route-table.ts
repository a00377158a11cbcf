import type { Logger } from 'pino';
import { AccessLog } from './access-log.js';
import type { Bodies } from './backlog/bodies.js';
import { RequestBacklog } from './backlog/request-backlog.js';
import { logCircuit, logHosts } from './circuit-log.js';
import { FallbackReply } from './client/fallback.js';
import type { RoutePlan } from './plan.js';
import { Router } from './router.js';
import type { Service } from './service/service.js';
import type { StaleLimits } from './stale/cache.js';
import { StaleAnswers } from './stale/stale-answers.js';
import type { OpenedBacklogStore, OpenedStore } from './stores/open.js';

/** Where a request goes, and what stands in when the service cannot take it. */
export interface Route extends Omit<RoutePlan, 'service' | 'backlog' | 'fallback'> {
  readonly service: Service;
  readonly backlog: RequestBacklog | undefined;
  readonly fallback: FallbackReply | undefined;
}

/** The routes, with their services, backlogs and stale answers. A request uses one table from its start to its end. */
export interface RouteTable {
  readonly router: Router<Route>;
  readonly services: readonly Service[];
  readonly backlogs: readonly RequestBacklog[];
  /** Missing if no route keeps answers. */
  readonly stale: StaleAnswers | undefined;
  /** Missing if requests are not logged. */
  readonly accessLog?: AccessLog | undefined;
  dispose(): Promise<void>;
}

export interface RouteTableOptions {
  readonly services: readonly Service[];
  readonly routes: readonly (Omit<RoutePlan, 'service'> & Pick<Route, 'service'>)[];
  /** The store that the services' circuits were given. */
  readonly store?: OpenedStore | undefined;
  /** Required if a route has a backlog. */
  readonly backlogStore?: OpenedBacklogStore | undefined;
  readonly log: Logger;
  readonly accessLog?: boolean | undefined;
  readonly limits?: Partial<StaleLimits>;
}

/** Opens the routes' backlogs, which start to replay. The table owns the services, and disposes of them if it fails. */
export async function openRouteTable(options: RouteTableOptions, bodies: Bodies): Promise<RouteTable> {
  const { services, log } = options;
  const store = options.backlogStore as OpenedBacklogStore;
  const backlogs: RequestBacklog[] = [];
  const backlogFor = (service: Service, plan: NonNullable<RoutePlan['backlog']>): RequestBacklog => {
    const name = plan.name ?? service.circuit.name;
    const shared = backlogs.find(({ entries }) => entries.name === name);
    const backlog = shared ?? new RequestBacklog(service, { ...plan, name, store }, bodies, log);
    if (!shared) backlogs.push(backlog);
    return backlog;
  };
  const hostLogs = services.map(({ circuit }) => logHosts(circuit, log));
  // The backlogs go first. They store the requests that are still being tried, whose attempts a service would end.
  const dispose = async (): Promise<void> => {
    for (const stop of hostLogs) stop();
    await Promise.all(backlogs.map((backlog) => backlog.dispose()));
    await Promise.all(services.map((service) => service.dispose()));
  };

  try {
    for (const { circuit } of services) logCircuit(circuit, options.store, log);
    // Each circuit learns its fleet's state first, so that a gateway that starts during an outage sends nothing.
    await Promise.all(services.map(({ circuit }) => circuit.ready()));
    const routes = options.routes.map((route) => ({
      ...route,
      backlog: route.backlog && backlogFor(route.service, route.backlog),
      fallback: route.fallback && new FallbackReply(route.fallback, route.methods),
    }));
    const stale = routes.some(({ stale }) => stale !== undefined)
      ? new StaleAnswers(routes, options.limits)
      : undefined;
    for (const { reporter } of backlogs) await reporter.start(store.location);
    const accessLog = options.accessLog ? new AccessLog(log) : undefined;
    return { router: new Router(routes), services, backlogs, stale, accessLog, dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}
