import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { jsonLog } from '../../dist/cli/log.js';
import { Gateway } from '../../dist/gateway/gateway.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { seededClock } from './clock.js';

/**
 * A gateway in this process, whose circuit follows a manual clock. One failure opens it,
 * so a circuit that is still closed shows that none was counted.
 */
export async function gatewayTo(
  upstream,
  { limits, backlog, trustedProxies, accessLog, route, timeoutOnStop = 0, ...options } = {},
) {
  const clock = seededClock();
  const upstreams = [upstream].flat().map(parseUpstream);
  const plan = {
    name: upstreams[0].url,
    upstreams,
    clock,
    timeout: 1_000,
    trip: { consecutive: 1 },
    cooldown: 2_500,
    ...options,
  };
  const log = [];
  const write = (line) => log.push(JSON.parse(line));
  const gateway = await Gateway.start({
    services: [plan],
    routes: [{ path: '/', service: plan.name, backlog, ...route }],
    trustedProxies,
    accessLog,
    backlogStore: backlog?.store,
    listen: { host: '127.0.0.1', port: 0 },
    log: Object.assign(pino({}, { write }), { access: jsonLog(write) }),
    limits,
    shutdown: { delay: 0, timeout: timeoutOnStop },
  });
  onTestFinished(() => gateway.close());
  const [service] = gateway.services;
  return {
    url: gateway.url,
    close: () => gateway.close(),
    backlog: gateway.backlogs[0],
    clock,
    log,
    service,
    circuit: service.circuit,
  };
}
