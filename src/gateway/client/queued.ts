import type { Reply } from './reply.js';

/** Tells the client that its request is stored, as the entry with this id. */
export function queuedReply(id: string): Reply {
  const body = JSON.stringify({ id });
  const headers = { 'Content-Type': 'application/json', 'Content-Length': body.length, 'Recloser-Source': 'backlog' };
  return { sendTo: (response) => response.writeHead(202, headers).end(body) };
}
