import type { Logger } from 'pino';
import { forward } from './forward.js';
import { GatewayServer, type ListenAddress, type ServerLimits } from './server.js';
import type { Service } from './service.js';

/** What a gateway is made of. It owns the service from here on. */
export interface GatewayOptions {
  readonly service: Service;
  readonly listen: ListenAddress;
  readonly log: Logger;
  readonly limits?: Partial<ServerLimits>;
}

/** A running gateway. */
export interface Gateway {
  /** Where clients reach it. */
  readonly url: string;
  /** Finishes the requests in flight, within a bound, and frees everything. */
  close(): Promise<void>;
}

/** Puts a server in front of a service, and resolves once it listens. */
export async function startGateway({ service, listen, log, limits }: GatewayOptions): Promise<Gateway> {
  logCircuit(service, log);
  const server = new GatewayServer((request, response) => {
    forward(service, request, response).catch((error) => {
      log.error({ err: error }, 'A request could not be answered');
      response.destroy();
    });
  }, limits);

  try {
    const url = await server.listen(listen);
    return { url, close: () => server.close().then(() => service.dispose()) };
  } catch (error) {
    await service.dispose();
    throw error;
  }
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
