import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { headerValue } from '../headers.js';
import type { Answer, BodyReader } from '../service/answer.js';
import { EventBoundaries } from './boundaries.js';
import { writeHead } from './head.js';
import { isEventSubscription, subscriptions, tunnel } from './subscriptions.js';

const NOTHING = Buffer.alloc(0);

/** The service is held back once more than this waits for the client. It is two full reads from a socket. */
const WAITING_BYTES = 128 * 1024;

/** Passes a service's answer to a client, no faster than the client takes it. */
export function relay(answer: Answer, response: ServerResponse): void {
  if (answer.socket !== undefined) {
    tunnel(response.req.socket, answer.socket, answer.headers);
    return;
  }

  const body = answer.whole();
  if (body !== undefined) {
    endSoon(begin(answer, response), body);
    return;
  }

  const client = response.req.socket;
  response.on('drain', () => answer.resume());
  response.on('close', () => answer.discard());
  const writer: BodyReader = {
    data(chunk) {
      // An empty chunk sends the headers too, and leaves their bytes alone, as flushHeaders() does not.
      if (!response.headersSent) begin(answer, response);
      corkForThisTurn(client);
      return response.write(chunk) || response.writableLength <= WAITING_BYTES;
    },
    end() {
      // A closing server takes an ended response for a sent one, and would cut off what a slow client has yet to get.
      if (response.writableLength === 0) response.end();
      else response.write(NOTHING, () => response.end());
    },
    fail() {
      client.uncork();
      // end() would make half an answer look whole.
      response.destroy();
    },
  };
  answer.read(isEventSubscription(response.req, answer) ? subscribe(answer, response, writer) : writer);
}

/** Passes an event stream on to `writer`, and lets a gateway that stops end it between two events. */
function subscribe(answer: Answer, response: ServerResponse, writer: BodyReader): BodyReader {
  const client = response.req.socket;
  response.on('close', () => subscriptions.delete(client));
  // Compressed events cannot be told apart, so such a stream is cut. Its client drops half an event, and reconnects.
  if ((headerValue(answer.headers, 'content-encoding') ?? 'identity') !== 'identity') {
    subscriptions.set(client, () => response.destroy());
    return writer;
  }

  const events = new EventBoundaries();
  let isOver = false;
  const end = (): void => {
    if (!isOver) writer.end();
    isOver = true;
  };
  subscriptions.set(client, () => {
    // Its headers offered to keep the connection, and a balancer must not send another request on it.
    response.once('finish', () => client.destroySoon());
    events.endAtNext();
    if (events.hasEnded) end();
  });
  return {
    data(chunk) {
      if (isOver) return false;
      const wantsMore = writer.data(events.take(chunk));
      if (events.hasEnded) end();
      return wantsMore;
    },
    end,
    fail(error) {
      if (!isOver) writer.fail(error);
    },
  };
}

/** Has all that one turn of the event loop writes go out in one system call, which makes large answers a tenth cheaper. */
function corkForThisTurn(socket: Socket): void {
  if (socket.writableCorked > 0) return;
  socket.cork();
  setImmediate(() => socket.uncork());
}

function begin({ status, statusText, headers }: Answer, response: ServerResponse): ServerResponse {
  return writeHead(response, status, headers, statusText);
}

/** Up to this size, copying a body costs less than writing it as a piece of its own. */
const SMALL_BYTES = 2_048;

const due: { readonly response: ServerResponse; readonly body: Buffer }[] = [];

/**
 * Ends a response with its whole body, at the end of this turn of the event loop. A write to a socket drives our code
 * out of the processor's caches, so it is a tenth cheaper to read all the answers that have come, and then write them.
 */
function endSoon(response: ServerResponse, body: Buffer): void {
  if (due.push({ response, body }) === 1) setImmediate(endAll);
}

function endAll(): void {
  for (const { response, body } of due.splice(0)) {
    if (response.destroyed) continue;
    // node:http joins text to the headers, but not bytes, and in latin1 a character is a byte.
    if (body.length <= SMALL_BYTES) response.end(body.toString('latin1'), 'latin1');
    else response.end(body);
  }
}
