import type { ServerResponse } from 'node:http';

/** Tells the client that its request is on disk, as the entry with this id. */
export function sendQueued(response: ServerResponse, id: string): void {
  const body = JSON.stringify({ id });
  const headers = { 'Content-Type': 'application/json', 'Content-Length': body.length, 'Recloser-Source': 'backlog' };
  response.writeHead(202, headers).end(body);
}
