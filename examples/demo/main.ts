// The story that `npm start` tells: a service dies and comes back cold, with the real gateway in front of it.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Journal } from './journal.js';
import { paint } from './paint.js';
import { type RunningService, startGateway, startService } from './processes.js';
import { MOST_REQUESTS } from './service-model.js';
import { Timeline } from './timeline.js';
import { EVENTS_A_SECOND, postEvent, READS_A_SECOND, Traffic } from './traffic.js';

const CALM_MS = 2_100;
const OUTAGE_MS = 5_000;
const PATIENCE_MS = 30_000;
const LINGER_MS = 60_000;

// An orderly exit, which takes the other processes and the folder along.
process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
const folder = mkdtempSync(join(tmpdir(), 'recloser-demo-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));

const journal = new Journal(join(folder, 'journal'));
let service = await startService(journal, 'warm');
const args = ['serve', '--upstream', service.url, '--listen', '127.0.0.1:0', '--admin', '127.0.0.1:0', '--backlog'];
const gateway = await startGateway(args, folder);

console.log(`
An order service gets ${EVENTS_A_SECOND} events and ${READS_A_SECOND} reads a second. It is slow after a start, and
crashes if it holds over ${MOST_REQUESTS} requests at once. Recloser is told none of this:

  recloser ${args.join(' ')}

Watch it on the dashboard: ${paint('bold', gateway.dashboard)}
`);

const traffic = new Traffic(gateway.url);
const timeline = new Timeline(traffic, journal);
gateway.log.on('line', (line) => timeline.hear(line));
await sleep(CALM_MS);

timeline.announce('The service is killed');
await service.kill();
await sleep(OUTAGE_MS);

service = await restartCold(service);
const restartedAt = performance.now();
const pile = journal.missing(traffic.queued);
timeline.announce(`The service is back, cold, with ${pile.length} events waiting for it`);
if (await catchesUp()) {
  timeline.announce(`Caught up, ${((performance.now() - restartedAt) / 1_000).toFixed(1)} s after the restart`);
}
await sleep(CALM_MS);

timeline.stop();
await traffic.stop();
await catchesUp();
printCount();
await floodWithoutRecloser(pile);
console.log('\nTry it on your own service:  npm start -- serve --upstream URL --backlog /PATH\n');
if (process.stdin.isTTY && process.stdout.isTTY) await linger();
await gateway.stop();
await service.kill();

/** As a supervisor would: on the same port, and again whenever it crashes. */
async function restartCold({ port }: RunningService): Promise<RunningService> {
  const restarted = await startService(journal, 'cold', port);
  void restarted.crashed.then(async () => {
    timeline.announce('The service was flooded, and crashed');
    service = await restartCold(restarted);
  });
  return restarted;
}

async function catchesUp(): Promise<boolean> {
  while (journal.missing(traffic.queued).length > 0) {
    if (performance.now() - restartedAt > PATIENCE_MS) return false;
    await sleep(100);
  }
  return true;
}

function printCount(): void {
  const processed = journal.events();
  const delivered = new Set(processed).size;
  const lost = journal.missing(traffic.sent).length;
  const crashes = journal.crashes();
  const row = (label: string, count: number) => `  ${label.padEnd(12)}${String(count).padStart(5)}`;
  const verdict = (label: string, count: number) => paint(count === 0 ? 'green' : 'red', row(label, count));
  console.log(`
By the service's own record:

${row('events sent', traffic.sent.length)}
${row('delivered', delivered)}   ${traffic.queued.length} from the backlog, ${processed.length - delivered} twice
${verdict('lost', lost)}
${verdict('crashes', crashes)}`);
  if (lost > 0) process.exitCode = 1;
}

/** Shows that the danger was real, on another copy of the service. */
async function floodWithoutRecloser(ids: number[]): Promise<void> {
  const record = new Journal(join(folder, 'flood-journal'));
  const unguarded = await startService(record, 'cold');
  await Promise.all(ids.map((id) => postEvent(unguarded.url, id)));
  await unguarded.kill();
  const fate = record.crashes() > 0 ? paint('red', 'it crashed') : 'it held';
  console.log(`
For comparison, those ${ids.length} waiting events were just sent all at once to a cold
copy of the service, without Recloser: ${fate}, having processed ${record.events().length}.`);
}

/** The story is over sooner than most people can open a browser. */
async function linger(): Promise<void> {
  console.log(`The dashboard stays at ${gateway.dashboard} for ${LINGER_MS / 1_000} s more. Enter ends it now.`);
  await Promise.race([once(process.stdin, 'data'), sleep(LINGER_MS, undefined, { ref: false })]);
  process.stdin.destroy();
}
