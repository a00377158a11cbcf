import type { Logger } from 'pino';
import { Bodies, type BodyLimits } from './backlog/bodies.js';
import { RequestBacklog, type RequestBacklogOptions } from './backlog/request-backlog.js';
import { logCircuit } from './circuit-log.js';
import { Forwarder, type ForwardLimits, type Route } from './forward.js';
import { GatewayServer, type ListenAddress, type ServerLimits } from './server.js';
import type { Service } from './service.js';
import type { OpenedBacklogStore, OpenedStore } from './stores/open.js';

/** What a gateway is made of. It owns the service and the stores from here on. */
export interface GatewayOptions {
  readonly service: Service;
  /** The store that the service's circuit was given. */
  readonly store?: OpenedStore | undefined;
  /** Keeps the writes that the service cannot take. */
  readonly backlog?: (RequestBacklogOptions & { readonly store: OpenedBacklogStore }) | undefined;
  readonly listen: ListenAddress;
  readonly log: Logger;
  readonly limits?: Partial<ServerLimits & ForwardLimits> & BodyLimits;
}

/** A running gateway. */
export interface Gateway {
  /** Where clients reach it. */
  readonly url: string;
  readonly backlog: RequestBacklog | undefined;
  /** Finishes the requests in flight, within a bound, and frees everything. */
  close(): Promise<void>;
}

/** Puts a server in front of a service, and resolves once it listens. It rejects if the backlog's store is unusable. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { service, store, listen, log, limits } = options;
  const stores = new Set([store, options.backlog?.store]);
  let backlog: RequestBacklog | undefined;
  // In this order: the backlog stores what is still being tried, and the service would end those attempts.
  // The service's circuit then sends its store the last calls.
  const dispose = async (): Promise<void> => {
    await backlog?.dispose();
    await service.dispose();
    await Promise.all([...stores].map((opened) => opened?.close()));
  };

  try {
    logCircuit(service.circuit, store, log);
    // Before any request or replay, so that a gateway that starts during an outage adds nothing to it.
    await service.circuit.ready();
    if (options.backlog) {
      backlog = new RequestBacklog(service, options.backlog, new Bodies(limits), log);
      await backlog.reporter.start(options.backlog.store.location);
    }
    const server = serverFor({ service, backlog }, options);
    const url = await server.listen(listen);
    return { url, backlog, close: () => server.close(() => backlog?.idle()).then(dispose) };
  } catch (error) {
    await dispose();
    throw error;
  }
}

function serverFor(route: Route, { log, limits }: GatewayOptions): GatewayServer {
  const forwarder = new Forwarder([route], limits);
  return new GatewayServer((request, response) => {
    forwarder.forward(route, request, response).catch((error) => {
      log.error({ err: error }, 'A request could not be answered');
      response.destroy();
    });
  }, limits);
}
