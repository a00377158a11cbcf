// A sample service, run as a process of its own. It knows nothing of Recloser, and hangs when its parent says so.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** What the parent may tell the service to do. */
export type Order = 'hang' | 'recover';

let hung = false;

const server = createServer(async (request, response) => {
  if (hung) return;
  await sleep(10 + Math.random() * 20); // its database
  response.setHeader('Content-Type', 'application/json');
  response.end(JSON.stringify({ id: request.url?.split('/').at(-1), status: 'shipped' }));
});

server.listen(0, '127.0.0.1', () => process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
process.on('message', (order: Order) => {
  hung = order === 'hang';
});
process.on('disconnect', () => process.exit());
