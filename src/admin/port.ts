import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { Admin, type AdminSettings, type Shown } from './admin.js';
import { portGuard, type Tokens } from './http/guard.js';
import type { Certificate, ListenAddress } from './http/listen-address.js';
import { createHttpServer, replaceCertificate, urlOf } from './http/server.js';

export interface AdminPortOptions extends AdminSettings, Tokens {
  /** Any but a loopback address needs a token. */
  readonly listen: ListenAddress;
}

/** A running admin port. */
export interface AdminPort {
  readonly url: string;
  show(shown: Shown): void;
  /** Replaces the tokens, and the certificate for new connections. There must be one if the port began with one. */
  setAccess(tokens: Tokens, tls: Certificate | undefined): void;
  /** Close it after the gateway has drained, so that `/readyz` can say 503 until then. */
  close(): Promise<void>;
}

const SERVER_LIMITS = { headersTimeout: 10_000, requestTimeout: 10_000, connectionsCheckingInterval: 1_000 };
const IDLE_LIMIT = 90_000;
const MAX_CONNECTIONS = 1_000;

/** Resolves once it listens. Rejects with an `AdminTokenError` rather than face a network unguarded. */
export async function openAdminPort(options: AdminPortOptions): Promise<AdminPort> {
  const { listen, log } = options;
  // Resolved first, so that the address that is judged is the one that is bound.
  const { address } = await lookup(listen.host);
  const guard = portGuard(listen.host, address, options);
  const server = createHttpServer(SERVER_LIMITS, listen.tls).setTimeout(IDLE_LIMIT);
  server.maxConnections = MAX_CONNECTIONS;
  // closeAllConnections() knows nothing of a connection that is still in its TLS handshake.
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(listen.port, address), 'listening');

  const admin = new Admin(options, guard);
  server.on('request', (request, response) => admin.answer(request, response));
  // With no listener, a connection that could not be accepted would end the process.
  server.on('error', (error) => log.error({ err: error }, 'The admin port could not accept a connection'));
  return {
    url: urlOf(server),
    show: (shown) => admin.show(shown),
    setAccess(tokens, tls) {
      admin.guard = portGuard(listen.host, address, tokens);
      if (tls) replaceCertificate(server, tls);
    },
    async close() {
      admin.stop();
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
