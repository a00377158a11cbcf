// What finding a route costs, and whether that grows with the number of routes.
import { Router } from '../../dist/gateway/router.js';
import { alternate } from '../rounds.js';
import { ratios, withSpread } from '../statistics.js';

const ROUTES = 2_000;
const FINDS = 200_000;
const ROUNDS = 15;

/** It counts processor time, so that other programs on the machine disturb it less. */
async function nanosecondsPerFind(router: Router<{ path: string }>, target: string, host?: string): Promise<number> {
  const start = process.cpuUsage();
  for (let find = 0; find < FINDS; find++) {
    if (router.find('GET', target, host).kind !== 'found') throw new Error(`${target} has no route`);
  }
  const { user, system } = process.cpuUsage(start);
  return (1_000 * (user + system)) / FINDS;
}

export async function run(): Promise<void> {
  for (const hasHosts of [false, true]) {
    const routeAt = (index: number) => {
      const name = `s${String(index).padStart(4, '0')}`;
      return { path: `/api/${name}`, host: hasHosts ? `${name}.example.com` : undefined };
    };
    const router = new Router(Array.from({ length: ROUTES }, (_, index) => routeAt(index)));
    const asked = { first: routeAt(0), last: routeAt(ROUTES - 1) };
    const measure = (rounds: number) =>
      alternate(['first', 'last'] as const, rounds, (name) =>
        nanosecondsPerFind(router, `${asked[name].path}/orders/1?full`, asked[name].host),
      );
    // These rounds only warm the code up.
    await measure(2);
    const { first, last } = await measure(ROUNDS);
    console.log(`${ROUTES} routes, ${hasHosts ? 'each with its own host' : 'without hosts'}`);
    console.log(`  the first: ${withSpread(first)} ns, the last: ${withSpread(last)} ns`);
    console.log(`  the last over the first: ${withSpread(ratios(last, first), 2)}`);
  }
}
