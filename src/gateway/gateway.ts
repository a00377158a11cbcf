import type { Logger } from 'pino';
import { Bodies, type BodyLimits } from './backlog/bodies.js';
import { RequestBacklog, type RequestBacklogOptions } from './backlog/request-backlog.js';
import type { OpenedStore } from './backlog/store-url.js';
import { Forwarder, type ForwardLimits, type Route } from './forward.js';
import { GatewayServer, type ListenAddress, type ServerLimits } from './server.js';
import type { Service } from './service.js';

/** What a gateway is made of. It owns the service and the backlog's store from here on. */
export interface GatewayOptions {
  readonly service: Service;
  /** Keeps the writes that the service cannot take. */
  readonly backlog?: (RequestBacklogOptions & { readonly store: OpenedStore }) | undefined;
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

/** Puts a server in front of a service, and resolves once it listens. It rejects if the store is unusable. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { service, listen, log, limits } = options;
  const store = options.backlog?.store;
  let backlog: RequestBacklog | undefined;
  // In this order: the backlog stores what is still being tried, and the service would end those attempts.
  const dispose = async (): Promise<void> => {
    await backlog?.dispose();
    await Promise.all([store?.close(), service.dispose()]);
  };

  try {
    logCircuit(service, log);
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

function logCircuit({ circuit }: Service, log: Logger): void {
  circuit.on('state', ({ from, to, reason }) => {
    const fields = { circuit: circuit.name, from, to, reason };
    const message = `Circuit ${circuit.name} is ${to}: ${reason}`;
    if (to !== 'open') {
      log.info(fields, message);
      return;
    }
    // Clients are not told what went wrong, so this is where an operator learns of, say, an expired certificate.
    const { status, code, name } = circuit.snapshot().lastFailure ?? {};
    const lastFailure = status ?? code ?? name;
    log.warn({ ...fields, lastFailure }, lastFailure ? `${message} (last failure: ${lastFailure})` : message);
  });
  circuit.on('error', (error) => log.error({ circuit: circuit.name, err: error }, 'A circuit reported an error'));
}
