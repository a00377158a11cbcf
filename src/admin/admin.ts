import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Logger } from 'pino';
import { apiEndpoints } from './api.js';
import { dashboardAssets } from './assets.js';
import { type BacklogInUse, Backlogs, type Redaction, type UnusedBacklogs } from './backlogs.js';
import { Circuits, type GuardedService } from './circuits.js';
import { type Endpoint, get, post } from './endpoint.js';
import { Guard } from './guard.js';
import { createHttpServer, replaceCertificate, urlOf } from './http-server.js';
import type { Certificate, ListenAddress } from './listen-address.js';
import { startMetrics } from './metrics.js';
import { AdminProblem, asProblem } from './problem.js';
import { jsonReply, problemReply, type Reply, send, textReply } from './reply.js';
import type { Reload } from './views.js';

/** What the admin port shows and acts on. It owns none of it. */
export interface Shown {
  readonly services: readonly GuardedService[];
  readonly backlogs: readonly BacklogInUse[];
  readonly unused?: UnusedBacklogs | undefined;
}

export interface AdminOptions extends Shown {
  readonly listen: ListenAddress;
  /** Required unless `listen` is a loopback address. */
  readonly token?: string | undefined;
  readonly redaction: Redaction;
  /** How often each of a gateway's limits has refused a client. */
  readonly refusals?: ReadonlyMap<string, number> | undefined;
  /** Whether the gateway is taking requests. An open circuit or a lost store is no reason to say no. */
  readonly isReady: () => boolean;
  /** Has the gateway read its config again. */
  readonly reload?: (() => Promise<Reload>) | undefined;
  readonly log: Logger;
}

/** A running admin port. */
export interface Admin {
  readonly url: string;
  /** Replaces what it shows. The circuits and backlogs that stay keep their history and their metrics. */
  show(shown: Shown): void;
  /** Replaces the token, and the certificate for new connections. There must be one if the port began with one. */
  setAccess(token: string | undefined, tls: Certificate | undefined): void;
  /** Close it after the gateway has drained, so that `/readyz` can say 503 until then. */
  close(): Promise<void>;
}

const SERVER_LIMITS = { headersTimeout: 10_000, requestTimeout: 10_000, connectionsCheckingInterval: 1_000 };
const IDLE_LIMIT = 90_000;
const MAX_CONNECTIONS = 1_000;

/** Resolves once it listens. Rejects with an `AdminTokenError` rather than face a network unguarded. */
export async function startAdmin(options: AdminOptions): Promise<Admin> {
  const { listen, reload, log } = options;
  // Resolved first, so that the address that is judged is the one that is bound.
  const { address } = await lookup(listen.host);
  let guard = new Guard(listen.host, address, options.token);
  const pages = publicEndpoints(options);
  const server = createHttpServer(SERVER_LIMITS, listen.tls).setTimeout(IDLE_LIMIT);
  server.maxConnections = MAX_CONNECTIONS;
  // closeAllConnections() knows nothing of a connection that is still in its TLS handshake.
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(listen.port, address), 'listening');

  const backlogs = new Backlogs(options.redaction);
  const circuits = new Circuits((circuit) => backlogs.pendingFor(circuit));
  const metrics = startMetrics(options.refusals);
  const endpoints = new Map([...pages, ['/metrics', metrics.endpoint], ...apiEndpoints(circuits, backlogs, log)]);
  if (reload)
    endpoints.set(
      '/api/reload',
      post(async () => jsonReply(await reload())),
    );
  const show = ({ services, backlogs: inUse, unused }: Shown): void => {
    backlogs.show(inUse, unused);
    circuits.show(services);
    metrics.show([...services.map(({ circuit }) => circuit), ...backlogs.all]);
  };
  show(options);

  server.on('request', async (request, response) => {
    const reply = await answer(request, endpoints, guard).catch((error) => {
      const problem = asProblem(error);
      if (problem.code === 'INTERNAL_ERROR') log.error({ err: error }, 'An admin request could not be answered');
      return problemReply(problem);
    });
    send(response, reply);
  });

  return {
    url: urlOf(server),
    show,
    setAccess(token, tls) {
      guard = new Guard(listen.host, address, token);
      if (tls) replaceCertificate(server, tls);
    },
    async close() {
      circuits.stop();
      metrics.show([]);
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}

/** What needs no token, since neither an orchestrator's probe nor a browser's address bar can send one. */
function publicEndpoints({ isReady }: AdminOptions): Map<string, Endpoint> {
  const open = (reply: () => Reply): Endpoint => ({ ...get(reply), isPublic: true });
  return new Map([
    ...[...dashboardAssets()].map(([path, asset]) => [path, open(() => ({ status: 200, ...asset }))] as const),
    ['/healthz', open(() => textReply(200, 'ok'))],
    ['/readyz', open(() => (isReady() ? textReply(200, 'ready') : textReply(503, 'not ready')))],
  ]);
}

async function answer(request: IncomingMessage, endpoints: Map<string, Endpoint>, guard: Guard): Promise<Reply> {
  const [, path = '', query] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') ?? [];
  const endpoint = endpoints.get(path);
  guard.check(request, endpoint?.isPublic ?? false);
  if (!endpoint) throw new AdminProblem('NOT_FOUND', 'The admin port has nothing at this path.');
  if (!endpoint.methods.includes(request.method ?? '')) {
    const allow = endpoint.methods.join(', ');
    throw new AdminProblem('METHOD_NOT_ALLOWED', `This path takes only ${allow}.`, { allow });
  }
  return endpoint.reply(new URLSearchParams(query), request);
}
