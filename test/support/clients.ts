// Clients that, unlike fetch, send what they are given and show what came back.
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** Starts a request and leaves it open. `response` resolves at the answer's headers. */
export function begin(url, { headers = {}, ...options } = {}) {
  const open = String(url).startsWith('https:') ? httpsRequest : httpRequest;
  const request = open(url, { agent: false, headers: { connection: 'keep-alive', ...headers }, ...options });
  const response = once(request, 'response').then(([message]) => message);
  // Many tests cut the request on purpose, and never look at its answer.
  response.catch(() => {});
  request.on('error', () => {});
  onTestFinished(() => void request.destroy());
  return { request, response };
}

/** Reads an answer to its end. */
export async function collect(response) {
  const message = await response;
  const body = await buffer(message);
  const { statusCode: status, statusMessage, headers, rawHeaders } = message;
  const text = body.toString();
  const problem = text && headers['content-type'] === 'application/problem+json' ? JSON.parse(text) : undefined;
  return { status, statusMessage, headers, rawHeaders, body, text, problem };
}

/** Sends a whole request, and reads the whole answer. */
export function send(url, { body, ...options } = {}) {
  const { request, response } = begin(url, options);
  request.end(body);
  return collect(response);
}

/** Writes exactly these bytes on a new connection. `received` grows as the server writes back. */
export function rawClient(url, bytes) {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  const client = { socket, received: '', closed: new Promise((resolve) => socket.on('close', resolve)) };
  socket.on('error', () => {}).on('data', (chunk) => (client.received += chunk.toString('latin1')));
  socket.write(bytes, 'latin1');
  onTestFinished(() => void socket.destroy());
  return client;
}

/** Writes to `stream` until it has taken nothing for a while, or has taken `limit` bytes. Returns how many it took. */
export async function fillUntilBlocked(stream, limit) {
  const chunk = Buffer.alloc(64 * 1024);
  let written = 0;
  while (written < limit) {
    written += chunk.length;
    if (stream.write(chunk)) continue;
    const drained = await once(stream, 'drain', { signal: AbortSignal.timeout(500) }).catch(() => false);
    if (!drained) break;
  }
  return written;
}
