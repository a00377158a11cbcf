import { onTestFinished } from 'vitest';
import { FallbackReply } from '../../dist/gateway/client/fallback.js';
import { GatewayServer } from '../../dist/gateway/client/server.js';
import { Forwarder } from '../../dist/gateway/forward.js';
import { Service } from '../../dist/gateway/service/service.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { StaleAnswers } from '../../dist/gateway/stale/stale-answers.js';
import { TrustedProxies } from '../../dist/gateway/trusted-proxies.js';
import { send } from './clients.js';
import { seededClock } from './clock.js';
import { httpService } from './servers.js';

/** A service on a manual clock, whose circuit does not trip by itself. It answers with `reply`, which a test may change. */
export async function scriptedService(options = {}) {
  const script = { reply: (_request, response) => response.end('good'), clock: seededClock() };
  const server = await httpService((request, response) => script.reply(request, response));
  const service = new Service(parseUpstream(server.url), {
    clock: script.clock,
    trip: { consecutive: 1_000 },
    ...options,
  });
  onTestFinished(() => service.dispose());
  return Object.assign(script, server, {
    service,
    circuit: service.circuit,
    answers(status, body = '', headers = {}) {
      script.reply = (_request, response) => response.writeHead(status, headers).end(body);
    },
  });
}

/** A port for each route, with one stale cache, so that the very same request can be sent through any of them. */
export function serveRoutes(plans, limits) {
  const routes = plans.map((plan) => ({
    ...plan,
    fallback: plan.fallback && new FallbackReply(plan.fallback, plan.methods),
  }));
  const stale = routes.some((route) => route.stale !== undefined) ? new StaleAnswers(routes, limits) : undefined;
  const proxies = new TrustedProxies(limits?.trustedProxies);
  let table: unknown;
  const forwarder = new Forwarder(() => table, limits);
  return Promise.all(
    routes.map(async (route) => {
      const handle = (request, response) => {
        table = { stale, proxies, backlogs: [], router: { find: () => ({ kind: 'found', route }) } };
        return forwarder.forward(request, response);
      };
      const server = new GatewayServer(handle, limits);
      const url = await server.listen({ host: '127.0.0.1', port: 0 });
      onTestFinished(() => server.close(() => undefined, 0));
      const ask = (path = '/', { headers, ...options } = {}) =>
        send(url + path, { headers: { host: 'gateway.test', ...headers }, ...options });
      return { url, ask };
    }),
  );
}
