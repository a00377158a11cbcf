import { isResponse } from '../http/answer.js';

type Bytes = Uint8Array<ArrayBuffer>;

const MOST_BYTES = 8 * 2 ** 20;

/** Some clients give an object shaped like a `Response`, but with its body already read into plain data. */
export function isStreamed(value: unknown): value is Response {
  return isResponse(value) && typeof value.bodyUsed === 'boolean';
}

/**
 * A `Response` can be read only once, so this gives the way to make one for each caller, if its body is an untouched
 * web stream. `onLost` hears if that breaks off or is too large. A clone would not do: while one lies unread,
 * cancelling the other never ends.
 */
export function keepResponse(response: Response, onLost: () => void): (() => Response) | undefined {
  const { body, bodyUsed, status, statusText, url, redirected } = response;
  // A Node stream, as node-fetch has, is left alone: an unread copy of one stalls the original.
  if (bodyUsed || (body && body.locked !== false)) return undefined;
  const clone = response.clone();
  if (!clone.body) return () => clone.clone();

  const Class = response.constructor as typeof Response;
  const init = { status, statusText, headers: [...response.headers] };
  const content = readWhole(clone.body);
  content.catch(onLost);
  return () => {
    const copy = new Class(streamOf(content), init);
    return Object.defineProperties(copy, { url: { value: url }, redirected: { value: redirected } });
  };
}

async function readWhole(stream: ReadableStream<Bytes>): Promise<Blob> {
  const reader = stream.getReader();
  const chunks: Bytes[] = [];
  let bytes = 0;
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    chunks.push(read.value);
    bytes += read.value.length;
    if (bytes <= MOST_BYTES) continue;
    // Not awaited, since it lasts as long as the caller's own reading.
    reader.cancel().catch(() => {});
    throw new RangeError('The stale answer is too large to keep');
  }
  return new Blob(chunks);
}

function streamOf(content: Promise<Blob>): ReadableStream<Bytes> {
  return new ReadableStream({
    async pull(controller) {
      controller.enqueue(new Uint8Array(await (await content).arrayBuffer()));
      controller.close();
    },
  });
}
