import { manualClock } from 'recloser/testing';
import { onTestFinished } from 'vitest';
import { GatewayServer } from '../../dist/gateway/client/server.js';
import { Forwarder } from '../../dist/gateway/forward.js';
import { Service } from '../../dist/gateway/service/service.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { send } from './clients.js';
import { httpService } from './servers.js';

/** A service on a manual clock, whose circuit does not trip by itself. It answers with `reply`, which a test may change. */
export async function scriptedService(options = {}) {
  const script = { reply: (_request, response) => response.end('good'), clock: manualClock() };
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

/** One forwarder with a port for each route, so that the very same request can be sent through any of them. */
export function serveRoutes(routes, limits) {
  const forwarder = new Forwarder(routes, limits);
  return Promise.all(
    routes.map(async (route) => {
      const handle = (request, response) => forwarder.forward(route, request, response);
      const server = new GatewayServer(handle, { drain: 0, ...limits });
      const url = await server.listen({ host: '127.0.0.1', port: 0 });
      onTestFinished(() => server.close(() => undefined));
      const ask = (path = '/', { headers, ...options } = {}) =>
        send(url + path, { headers: { host: 'gateway.test', ...headers }, ...options });
      return { url, ask };
    }),
  );
}
