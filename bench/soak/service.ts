// The service behind the gateways, as a process: node service.js PORT JOURNAL
import { appendFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Arrival, bodyOf, isBad, STREAM_EVENTS } from './protocol.js';

const [port, journal = ''] = process.argv.slice(2);
const LATENCY = 10;

async function read(request: IncomingMessage, response: ServerResponse): Promise<void> {
  await sleep(LATENCY);
  response.end(request.url);
}

async function stream(response: ServerResponse): Promise<void> {
  response.setHeader('content-type', 'text/event-stream');
  for (const event of STREAM_EVENTS) {
    response.write(event);
    await sleep(200);
  }
  response.end();
}

/** The journal is written before the answer, so a kill can lose an answer but never the record of one. */
async function write(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const body = await text(request);
  const id = String(request.headers['idempotency-key']);
  const arrival: Arrival = { id, at: Date.now(), isIntact: body === bodyOf(id) };
  appendFileSync(journal, `${JSON.stringify(arrival)}\n`);
  await sleep(LATENCY);
  response.writeHead(isBad(id) ? 400 : 200).end();
}

function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method !== 'GET') return write(request, response);
  return request.url === '/stream' ? stream(response) : read(request, response);
}

createServer((request, response) => answer(request, response).catch(() => response.destroy())).listen(
  Number(port),
  '127.0.0.1',
  () => console.log('Listening'),
);
