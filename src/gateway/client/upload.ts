import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { RequestError } from '../errors.js';
import { replaceClose } from '../internals/node-http.js';

/** A body up to this size is read whole before the call, so it can be sent again and holds no place while it comes. */
export const SMALL_BODY_BYTES = 64 * 1024;

/** How long a client may go on sending after an answer that closes its connection. */
const LINGER_MS = 30_000;

/**
 * A client's request body, as a stream that fails if the body is cut. Unlike the request itself, it can be
 * destroyed without closing the client's connection, on which an answer is still to go.
 */
export class Upload extends Readable {
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  #owesContinue: boolean;

  /** The body of `request`, if it has one. */
  static of(request: IncomingMessage, response: ServerResponse): Upload | undefined {
    const { 'content-length': length = '0', 'transfer-encoding': coding } = request.headers;
    if (coding === undefined && Number(length) === 0) return undefined;
    if (coding !== undefined && coding.toLowerCase() !== 'chunked') throw new RequestError('UNSUPPORTED_ENCODING');
    return new Upload(request, response);
  }

  private constructor(request: IncomingMessage, response: ServerResponse) {
    // It counts chunks, not bytes. So one full chunk does not pause the client, and two are never copied into one.
    super({ objectMode: true, highWaterMark: 2 });
    this.#request = request;
    this.#response = response;
    // node:http has refused any expectation but 100-continue, which HTTP/1.0 does not have.
    this.#owesContinue = request.headers.expect !== undefined && request.httpVersion === '1.1';
    request.on('data', this.#take).on('end', this.#end);
    response.prependListener('finish', () => this.#lingerIfEarly());
    response.on('close', () => this.#settle());
    // A refused request's body has no reader to hear that it was cut.
    this.on('error', () => {});
  }

  /** Its `Content-Length`. A chunked body has none. */
  get statedLength(): number | undefined {
    const length = this.#request.headers['content-length'];
    return length === undefined ? undefined : Number(length);
  }

  /** Whether we are waiting for the client's next bytes. It is false while the client waits for us to take some. */
  get isStarved(): boolean {
    return !this.#request.complete && !this.#owesContinue && this.readableLength + this.#request.readableLength === 0;
  }

  /** The body in the form to send it in: whole if it is small and on its way, or else as this stream. */
  body(): Promise<Buffer | Readable> {
    const isSmall = (this.statedLength ?? Infinity) <= SMALL_BODY_BYTES;
    if (!isSmall || this.#owesContinue) return Promise.resolve(this);
    if (this.errored) return Promise.reject(this.errored);
    // Events cost much less than `for await`, which sets up more than a body of one chunk ever needs.
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      this.on('data', (chunk) => chunks.push(chunk));
      this.on('end', () => resolve(Buffer.concat(chunks)));
      this.on('error', reject);
    });
  }

  override _read(): void {
    // Asked for only now that the service is there to take it, so a refused client never sends its body.
    if (this.#owesContinue && !this.#response.headersSent) this.#response.writeContinue();
    this.#owesContinue = false;
    this.#request.resume();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    // The rest is read and dropped: many clients look for an answer only after they have sent everything.
    this.#detach().resume();
    done(error);
  }

  readonly #take = (chunk: Buffer): void => {
    if (!this.push(chunk)) this.#request.pause();
  };

  readonly #end = (): void => {
    this.push(null);
  };

  #detach(): IncomingMessage {
    return this.#request.off('data', this.#take).off('end', this.#end);
  }

  /**
   * node:http is about to close the connection if this was its last answer. With a body still arriving,
   * that would reset the connection, and the client could lose the answer. So only our half is closed (RFC 9112 §9.6).
   */
  #lingerIfEarly(): void {
    const { complete, socket } = this.#request;
    if (complete) return;
    replaceClose(this.#response, () => {
      const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
      socket.end().once('close', () => clearTimeout(timer));
    });
  }

  /** The client has left, or has had its answer. */
  #settle(): void {
    if (this.destroyed || this.#request.readableEnded) return;
    if (!this.#request.complete) {
      this.destroy(new RequestError('UPLOAD_CUT'));
      return;
    }
    // A body that was sent in full still goes on, but the request ends with its socket and would keep the tail.
    const tail = this.#detach().pause().read();
    if (tail !== null) this.push(tail);
    this.push(null);
  }
}
