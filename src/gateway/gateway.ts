import type { Logger } from 'pino';
import { type Admin, startAdmin } from '../admin/admin.js';
import type { ListenAddress } from '../admin/listen-address.js';
import { Bodies, type BodyLimits } from './backlog/bodies.js';
import { REDACTION } from './backlog/redaction.js';
import { RequestBacklog } from './backlog/request-backlog.js';
import { findUnused } from './backlog/unused.js';
import { logCircuit } from './circuit-log.js';
import { sendProblem } from './client/problem.js';
import { GatewayServer, type Handler, type ServerLimits } from './client/server.js';
import { RequestError } from './errors.js';
import { Forwarder, type ForwardLimits, type Route } from './forward.js';
import type { AdminPlan, RoutePlan } from './plan.js';
import { Router } from './router.js';
import type { Service } from './service/service.js';
import type { OpenedBacklogStore, OpenedStore } from './stores/open.js';
import { TroubleLog } from './trouble-log.js';
import type { Subnet } from './trusted-proxies.js';

/** What a gateway is made of. It owns the services and the stores from here on. */
export interface GatewayOptions {
  readonly listen: ListenAddress;
  readonly trustedProxies?: readonly Subnet[] | undefined;
  readonly admin?: AdminPlan | undefined;
  readonly services: readonly Service[];
  readonly routes: readonly (Omit<RoutePlan, 'service'> & Pick<Route, 'service' | 'address'>)[];
  /** The store that the services' circuits were given. */
  readonly store?: OpenedStore | undefined;
  /** Required if a route has a backlog. */
  readonly backlogStore?: OpenedBacklogStore | undefined;
  readonly log: Logger;
  readonly limits?: Partial<ServerLimits & ForwardLimits> & BodyLimits;
}

/** A running gateway. */
export interface Gateway {
  /** Where clients reach it. */
  readonly url: string;
  readonly adminUrl: string | undefined;
  readonly backlogs: readonly RequestBacklog[];
  /** Turns unready, finishes the requests and replays in flight within a bound, and frees everything. */
  close(): Promise<void>;
}

const NO_ROUTE = { 'bad-path': 'BAD_PATH', 'no-route': 'NO_ROUTE', 'wrong-method': 'METHOD_NOT_ALLOWED' } as const;

/** Puts a server in front of the services, and resolves once it listens. It rejects if a backlog's store is unusable. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { services, store, backlogStore, log } = options;
  const backlogs: RequestBacklog[] = [];
  const troubles = new TroubleLog(log);
  let admin: Admin | undefined;
  let isReady = false;
  // In this order: a backlog stores what is still being tried, and its service would end those attempts.
  // The circuits then send their store the last calls.
  const dispose = async (): Promise<void> => {
    await Promise.all(backlogs.map((backlog) => backlog.dispose()));
    await Promise.all(services.map((service) => service.dispose()));
    await admin?.close();
    await Promise.all([...new Set([store, backlogStore])].map((opened) => opened?.close()));
    troubles.flush();
  };

  try {
    for (const { circuit } of services) logCircuit(circuit, store, log);
    // Before any request or replay, so that a gateway that starts during an outage adds nothing to it.
    await Promise.all(services.map(({ circuit }) => circuit.ready()));

    const server = serverFor(openRoutes(options, backlogs), options, troubles);
    for (const { reporter } of backlogs) await reporter.start(backlogStore?.location as string);
    const inUse = new Set(backlogs.map(({ entries }) => entries.name));
    const unused = backlogStore && (await findUnused(backlogStore, inUse, log));
    admin =
      options.admin &&
      (await startAdmin({
        ...options.admin,
        services,
        backlogs,
        unused,
        redaction: REDACTION,
        isReady: () => isReady,
        log,
      }));

    const url = await server.listen(options.listen);
    isReady = true;
    const close = async (): Promise<void> => {
      isReady = false;
      // A replay that is cut has to be repeated, so those under way get the same time as requests.
      const replays = backlogs.map(({ entries }) => entries.stopReplay());
      await server.close(() => Promise.all([...replays, ...backlogs.map((backlog) => backlog.idle())]));
      await dispose();
    };
    return { url, adminUrl: admin?.url, backlogs, close };
  } catch (error) {
    await dispose();
    throw error;
  }
}

/** Adds each backlog to `backlogs` as it is opened, so that the caller can dispose of them whatever happens next. */
function openRoutes(options: GatewayOptions, backlogs: RequestBacklog[]): Route[] {
  const bodies = new Bodies(options.limits);
  const store = options.backlogStore as OpenedBacklogStore;
  return options.routes.map(({ backlog: wanted, ...route }) => {
    if (wanted === undefined) return { ...route, backlog: undefined };
    const name = wanted.name ?? route.service.circuit.name;
    const shared = backlogs.find(({ entries }) => entries.name === name);
    const backlog = shared ?? new RequestBacklog(route.service, { ...wanted, name, store }, bodies, options.log);
    if (!shared) backlogs.push(backlog);
    return { ...route, backlog };
  });
}

function serverFor(routes: readonly Route[], options: GatewayOptions, troubles: TroubleLog): GatewayServer {
  const { limits, trustedProxies } = options;
  const router = new Router(routes);
  const forwarder = new Forwarder(routes, { ...limits, trustedProxies }, troubles);
  const handle: Handler = (request, response) => {
    const routing = router.find(request.method as string, request.url as string);
    if (routing.kind === 'found') return forwarder.forward(routing.route, request, response);
    if (routing.kind === 'wrong-method') response.setHeader('Allow', routing.allowed.join(', '));
    return sendProblem(response, new RequestError(NO_ROUTE[routing.kind]));
  };
  return new GatewayServer(handle, limits, troubles);
}
