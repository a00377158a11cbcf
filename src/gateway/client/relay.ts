import type { ServerResponse } from 'node:http';
import type { Answer } from '../service/answer.js';
import { endSoon } from './end-soon.js';
import { writeHead } from './head.js';
import { tunnel } from './tunnel.js';

const NOTHING = Buffer.alloc(0);

/**
 * The service is held back once more than this waits for the client. It is room for one read from a socket, with the
 * headers. By node:http's own mark, each full read would pause the service, though it goes out within the same turn.
 */
const WAITING_BYTES = 80 * 1024;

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

  response.on('drain', () => answer.resume());
  response.on('close', () => answer.discard());
  answer.read({
    data(chunk) {
      // An empty chunk sends the headers too, and leaves their bytes alone, as flushHeaders() does not.
      if (!response.headersSent) begin(answer, response);
      return response.write(chunk) || response.writableLength <= WAITING_BYTES;
    },
    end() {
      // A closing server takes an ended response for a sent one, and would cut off what a slow client has yet to get.
      if (response.writableLength === 0) response.end();
      else response.write(NOTHING, () => response.end());
    },
    fail() {
      // end() would make half an answer look whole.
      response.destroy();
    },
  });
}

function begin({ status, statusText, headers }: Answer, response: ServerResponse): ServerResponse {
  return writeHead(response, status, headers, statusText);
}
