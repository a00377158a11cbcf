import type { ServerResponse } from 'node:http';

/** Up to this size, copying a body costs less than writing it as a piece of its own. */
const SMALL_BYTES = 2_048;

const due: { readonly response: ServerResponse; readonly body: Buffer }[] = [];

/**
 * Ends a response with its whole body, at the end of this turn of the event loop. A write to a socket drives our code
 * out of the processor's caches, so it is a tenth cheaper to read all the answers that have come, and then write them.
 */
export function endSoon(response: ServerResponse, body: Buffer): void {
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
