// What `recloser_requests_total` costs a plain request. A gateway counts only if it has an admin port, so one with the
// port is compared with one without. The clients and the service are in another process, whose time is not counted.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { pino } from 'pino';
import { Gateway } from '../../dist/gateway/gateway.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { alternate } from '../rounds.js';
import { ratios, withSpread } from '../statistics.js';

const REQUESTS = 1_000;
const ROUNDS = 150;
const listen = { host: '127.0.0.1', port: 0 };

export async function run(): Promise<void> {
  const peer = fork(new URL('./counting-peer.ts', import.meta.url));
  const [upstream] = await once(peer, 'message');
  const plan = {
    listen,
    services: [{ name: 'app', upstreams: [parseUpstream(upstream)] }],
    routes: [{ path: '/orders', service: 'app' }],
    log: pino({ enabled: false }),
  };
  const gateways = {
    plain: await Gateway.start(plan),
    control: await Gateway.start(plan),
    counting: await Gateway.start({ ...plan, admin: { listen } }),
  };

  const measure = (rounds: number) =>
    alternate(['plain', 'control', 'counting'] as const, rounds, async (name) => {
      const start = process.cpuUsage();
      peer.send({ url: gateways[name].url, requests: REQUESTS });
      const [served] = await once(peer, 'message');
      if (served !== REQUESTS) throw new Error(`Only ${served} of ${REQUESTS} requests were served`);
      const { user, system } = process.cpuUsage(start);
      return (user + system) / REQUESTS;
    });
  try {
    // These rounds only warm the code up.
    await measure(20);
    const { plain, control, counting } = await measure(ROUNDS);
    console.log(
      `processor time for a request: ${withSpread(plain, 1)} µs, and ${withSpread(counting, 1)} µs if it is counted`,
    );
    console.log(`counted over plain: ${withSpread(ratios(counting, plain), 3)}`);
    console.log(`a second plain one over plain, which shows the noise: ${withSpread(ratios(control, plain), 3)}`);
  } finally {
    peer.kill();
    await Promise.all(Object.values(gateways).map((gateway) => gateway.close()));
  }
}
