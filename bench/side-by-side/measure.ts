// Serves one service through its outage, to one contender, and prints the result: measure.ts SERVICE CONTENDER
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { loadavg } from 'node:os';
import { json } from 'node:stream/consumers';
import { startRedis } from '../../tools/store-servers.js';
import type { OrderEvent } from './outbox.js';
import { RecordedService } from './recorded-service.js';
import type { Run } from './results.js';
import { END_AT, eventsDue, SERVICES, type ServiceName } from './scenario.js';

const [name, contenderName] = process.argv.slice(2) as [ServiceName, string];
const contender = contenderName === 'recloser' ? contenderName : Number(contenderName);
const profile = SERVICES[name];

const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/events`;
const redis = contender === 'recloser' ? undefined : await startRedis();
const peerArgs = redis ? [redis.url, contenderName] : [];
const application = fork(new URL('./application.ts', import.meta.url), [name, url, ...peerArgs]);
application.on('exit', (code) => {
  if (code !== 0) throw new Error(`the application ended with code ${code}`);
});
await once(application, 'message');

const service = new RecordedService(profile);
server.on('request', async (request, response) => {
  try {
    await service.process((await json(request)) as OrderEvent);
    response.writeHead(204).end();
  } catch {
    response.destroy();
  }
});
application.send(service.world.start);
const [kept] = (await once(application, 'message')) as [OrderEvent[]];

const accountedFor = new Set([...service.processedAt.keys(), ...kept.map(({ number }) => number)]);
const lost = eventsDue(profile, END_AT) - accountedFor.size;
const load = Number(loadavg()[0]?.toFixed(1));
console.log(JSON.stringify({ service: name, contender, lost, load, ...service.timeline() } satisfies Run));

application.disconnect();
server.close().closeAllConnections();
await redis?.stop();
