// The story that `npm start` tells: a service hangs and comes back, with the real gateway in front of it.
import { on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type RunningGateway, startGateway, startService } from './processes.js';
import { Timeline } from './timeline.js';
import { startTraffic } from './traffic.js';

const CALLS_A_SECOND = 20;
const CALM_MS = 3_000;
const OUTAGE_MS = 8_000;
const RECOVERY_LIMIT_MS = 30_000;

// An orderly exit, which takes the other processes along.
process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));

const service = await startService();
const args = ['serve', '--upstream', service.url, '--listen', '127.0.0.1:0', '--name', 'orders', '--timeout', '1s'];
const gateway = await startGateway(args);

console.log(`
An order service is about to hang. Its callers send ${CALLS_A_SECOND} requests a second, through Recloser:

  recloser ${args.join(' ')}
`);

const timeline = new Timeline();
gateway.log.on('state', (change) => timeline.stateChanged(change));
const stopTraffic = startTraffic(gateway.url, CALLS_A_SECOND, (call) => timeline.record(call));
await sleep(CALM_MS);

timeline.announce('The service hangs: it takes requests and answers none');
service.tell('hang');
await sleep(OUTAGE_MS);

timeline.announce('The service is back, and nobody tells the gateway');
service.tell('recover');
await circuitCloses(gateway);
await sleep(CALM_MS);

await stopTraffic();
timeline.finish();
await Promise.all([gateway.stop(), service.stop()]);

console.log(`
While the circuit was open, callers were refused at once instead of waiting on a hung service.
One probe at a time went through, until the service answered and the circuit closed by itself.

Try it on a service of your own:  npm start -- serve --upstream http://127.0.0.1:4000
`);

async function circuitCloses({ log }: RunningGateway): Promise<void> {
  for await (const [{ to }] of on(log, 'state', { signal: AbortSignal.timeout(RECOVERY_LIMIT_MS) })) {
    if (to === 'closed') return;
  }
}
