import { existsSync } from 'node:fs';
import type { Logger } from 'pino';
import { fitConnections, logFit } from './descriptors.js';
import { type Gateway, startGateway } from './gateway.js';
import type { Plan } from './plan.js';
import { Service } from './service/service.js';
import { openStores } from './stores/open.js';

/** Makes the parts that a plan describes, and starts a gateway of them. */
export async function assemble(plan: Plan, log: Logger): Promise<Gateway> {
  const fit = fitConnections(plan.limits?.connections);
  const { store, backlogStore } = await openStores(plan.store, needsBacklogStore(plan) ? plan.backlogStore : undefined);
  const services = new Map(
    plan.services.map(({ upstreams, ...options }) => [
      options.name,
      new Service(upstreams, { ...options, store, log }),
    ]),
  );
  const gateway = await startGateway({
    ...plan,
    limits: { ...plan.limits, connections: fit.connections, surplus: fit.surplus },
    services: [...services.values()],
    routes: plan.routes.map((route) => ({ ...route, service: services.get(route.service) as Service })),
    store,
    backlogStore,
    log,
  });
  logFit(fit, log);
  return gateway;
}

/** Removing the last backlog route must not hide its entries, so a store that may hold some is opened too. */
function needsBacklogStore({ routes, backlogStore }: Plan): boolean {
  return routes.some(({ backlog }) => backlog) || backlogStore.kind !== 'sqlite' || existsSync(backlogStore.target);
}
