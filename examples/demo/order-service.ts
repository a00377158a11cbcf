// A sample service, run as a process of its own. It knows nothing of Recloser. Like many real ones it has a few
// database connections, is slow until its cache has filled, and dies when it holds too many requests.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Journal } from './journal.js';
import { CONNECTIONS, MOST_REQUESTS, queryTime } from './service-model.js';

const [journalPath = '', port, start] = process.argv.slice(2);
const journal = new Journal(journalPath);
const startedAt = start === 'cold' ? performance.now() : -Infinity;
const line: (() => void)[] = [];
let held = 0;

const server = createServer(async (request, response) => {
  const body = await text(request);
  const load = ++held;
  if (load > MOST_REQUESTS) {
    journal.write({ kind: 'crash', load });
    process.exit(1);
  }

  if (load > CONNECTIONS) await new Promise<void>((resolve) => line.push(resolve));
  await sleep(queryTime(performance.now() - startedAt));
  line.shift()?.();
  held--;

  journal.write(request.method === 'POST' ? { kind: 'event', id: JSON.parse(body).id, load } : { kind: 'read', load });
  response.setHeader('Content-Type', 'application/json').end('{"ok":true}');
});

server.listen(Number(port), '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
