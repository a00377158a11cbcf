import { isResponse } from '../../http/answer.js';
import { cloneResponse } from '../../http/clone.js';
import { isEventStream, MOST_BODY_BYTES } from '../../http/stale-rule.js';

type Bytes = Uint8Array<ArrayBuffer>;

/** About what a header takes beyond its text. */
const HEADER_BYTES = 128;

/** Hears how the body of a kept `Response` arrives. */
export interface BodyListener {
  grew(bytes: number): void;
  ended(ending: 'whole' | 'cut' | 'too large'): void;
}

/** Some clients give an object shaped like a `Response`, but with its body already read into plain data. */
export function isStreamed(value: unknown): value is Response {
  return isResponse(value) && typeof value.bodyUsed === 'boolean';
}

/** Whether the body is an untouched web stream that can be expected to end, or there is none. */
export function canCopy({ body, bodyUsed, headers }: Response): boolean {
  // A Node stream, as node-fetch has, is left alone: an unread copy of one stalls the original.
  return !bodyUsed && (!body || body.locked === false) && !isEventStream(headers.get('content-type'));
}

/**
 * A `Response` can be read only once, so this reads a copy of its body and makes a new `Response` for each caller.
 * A clone would not do: while one lies unread, cancelling the other never ends.
 */
export class KeptResponse {
  readonly headBytes: number;
  readonly #make: (body: ReadableStream<Bytes> | null) => Response;
  readonly #content: Promise<Blob> | undefined;
  /** Set while the body is arriving. */
  #reader: ReadableStreamDefaultReader<Bytes> | undefined;
  #isGiven = false;

  constructor(response: Response, listener: BodyListener) {
    const { status, statusText, url, redirected } = response;
    const Class = response.constructor as typeof Response;
    const init = { status, statusText, headers: [...response.headers] };
    this.headBytes = init.headers.reduce(
      (sum, [name, value]) => sum + HEADER_BYTES + name.length + value.length,
      url.length,
    );
    this.#make = (body) =>
      Object.defineProperties(new Class(body, init), { url: { value: url }, redirected: { value: redirected } });
    this.#reader = cloneResponse(response).body?.getReader();
    this.#content = this.#reader && this.#readWhole(this.#reader, listener);
    this.#content?.catch(() => {});
  }

  get isArriving(): boolean {
    return this.#reader !== undefined;
  }

  /** Resolves when the body has stopped arriving, whole or not. */
  ended(): Promise<unknown> {
    return Promise.allSettled([this.#content]);
  }

  give(): Response {
    this.#isGiven = true;
    return this.#make(this.#content ? streamOf(this.#content) : null);
  }

  /** Stops reading a body that is no longer kept, unless a caller has been given it. */
  abandon(): void {
    if (!this.#isGiven) this.#cancel();
  }

  async #readWhole(reader: ReadableStreamDefaultReader<Bytes>, listener: BodyListener): Promise<Blob> {
    const chunks: Bytes[] = [];
    let bytes = 0;
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        bytes += read.value.length;
        if (bytes > MOST_BODY_BYTES) throw new RangeError('The stale answer is too large to keep');
        chunks.push(read.value);
        listener.grew(read.value.length);
      }
    } catch (error) {
      this.#cancel();
      listener.ended(bytes > MOST_BODY_BYTES ? 'too large' : 'cut');
      throw error;
    }
    this.#reader = undefined;
    listener.ended('whole');
    return new Blob(chunks);
  }

  #cancel(): void {
    // Not awaited, since it lasts as long as the caller's own reading.
    this.#reader?.cancel().catch(() => {});
    this.#reader = undefined;
  }
}

function streamOf(content: Promise<Blob>): ReadableStream<Bytes> {
  return new ReadableStream({
    async pull(controller) {
      controller.enqueue(new Uint8Array(await (await content).arrayBuffer()));
      controller.close();
    },
  });
}
