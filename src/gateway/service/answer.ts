import type { IncomingHttpHeaders } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { CallContext, OpenBody } from '../../circuit/contract.js';
import { retryAfterOf } from '../../http/retry-after.js';
import { answerHeaders, type RawHeaders } from '../headers.js';
import { rawHeadersOf } from '../internals/undici.js';

/** Takes an answer's body as it comes. */
export interface BodyReader {
  /** Returns false to hold the service back until `Answer.resume` is called. */
  data(chunk: Buffer): boolean;
  end(): void;
  /** The body was cut short. */
  fail(error: Error): void;
}

/** How much of a body is read ahead while it has no reader. */
const READ_AHEAD_BYTES = 64 * 1024;

/** An unwanted body is read to its end to save the socket, unless that would cost more than a new one. */
const DRAIN_LIMIT = { bytes: 1024 * 1024, milliseconds: 1_000 };

/** A service may hang up on a client that has held it back for more milliseconds than this. That is no failure. */
const SLOW_CLIENT = 1_000;

// undici decodes the phrase as UTF-8, so the bytes of one that is not ASCII are lost.
const PRINTABLE_ASCII = /^[\t -~]*$/;

/**
 * A service's answer, from its headers on. Its owner must take the body (`whole` or `read`), `drain` or `discard` it.
 * It is no Node stream, since most bodies have arrived by the time anyone asks, and then need none.
 */
export class Answer {
  readonly status: number;
  readonly statusText: string | undefined;
  /** End-to-end headers only. */
  readonly headers: RawHeaders;
  readonly retryAfter: string | undefined;
  /** False if only the closing of the connection ends the body. A service that dies halfway closes it too. */
  readonly isFramed: boolean;
  /** It came over a connection that a user has signed in on, so it is that user's, whatever the request's headers. */
  isConnectionBound = false;
  /** The id of the host that gave it. */
  host: string | undefined;
  /** After a 101, the connection itself, in place of a body. */
  socket: Duplex | undefined;
  readonly #controller: Dispatcher.DispatchController;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #ending: 'whole' | Error | undefined;
  #reader: BodyReader | undefined;
  #copy: BodyReader | undefined;
  #openBody: OpenBody | undefined;
  /** For how many milliseconds the body has waited for its reader, not counting a wait that is still going on. */
  #readerDelay = 0;

  constructor(
    controller: Dispatcher.DispatchController,
    status: number,
    statusText: string,
    parsed: IncomingHttpHeaders = {},
  ) {
    this.#controller = controller;
    this.status = status;
    this.statusText = PRINTABLE_ASCII.test(statusText) ? statusText : undefined;
    this.headers = answerHeaders(rawHeadersOf(controller));
    this.retryAfter = retryAfterOf(status, (name) => parsed[name]?.toString());
    this.isFramed = 'content-length' in parsed || 'transfer-encoding' in parsed;
  }

  /** Whether some of the body has yet to come. */
  get isStreaming(): boolean {
    return this.#ending === undefined;
  }

  /** Lets the attempt's circuit hear how the body ends, unless it is whole already. */
  reportTo(context: CallContext): void {
    if (this.#ending === 'whole' || this.socket !== undefined) return;
    this.#openBody = context.openBody();
    if (this.#ending !== undefined) this.#reportEnd(this.#ending);
  }

  /** The body, if all of it is here already. */
  whole(): Buffer | undefined {
    return this.#ending === 'whole' ? this.#bodySoFar() : undefined;
  }

  /** Gives `reader` what has come so far, even if that is nothing, and then the rest as it comes. */
  read(reader: BodyReader): void {
    if (this.#ending instanceof Error) {
      reader.fail(this.#ending);
      return;
    }
    const wantsMore = reader.data(this.#bodySoFar());
    this.#chunks = [];
    this.#reader = reader;
    if (this.#ending === 'whole') reader.end();
    else if (wantsMore) this.resume();
    else this.#pause();
  }

  /** Gives the body to `copy` as well, until its `data` returns false. Call it before the body is taken. */
  copyTo(copy: BodyReader): void {
    if (!this.#chunks.every((chunk) => copy.data(chunk))) return;
    if (this.#ending === undefined) this.#copy = copy;
    else if (this.#ending === 'whole') copy.end();
    else copy.fail(this.#ending);
  }

  /** Lets the service go on, after the reader held it back. */
  resume(): void {
    // Once the body has ended, the socket may be serving another request.
    if (this.#ending !== undefined) return;
    this.#readerDelay += this.#openBody?.pausedFor ?? 0;
    this.#openBody?.resume();
    this.#controller.resume();
  }

  /** Drops the body, and keeps the socket if the rest of it comes soon. */
  drain(): void {
    if (this.#ending !== undefined) return;
    const timer = setTimeout(() => this.discard(), DRAIN_LIMIT.milliseconds).unref();
    const stopTimer = () => clearTimeout(timer);
    let bytes = 0;
    this.read({
      data(chunk) {
        bytes += chunk.length;
        return bytes <= DRAIN_LIMIT.bytes;
      },
      end: stopTimer,
      fail: stopTimer,
    });
  }

  /** Gives up the rest of the body, and with it the socket. */
  discard(): void {
    if (this.socket !== undefined) this.socket.destroy();
    else if (this.#ending === undefined) this.#controller.abort(new Error('The answer is no longer wanted'));
  }

  /** The exchange calls this when more of the body has come. */
  push(chunk: Buffer): void {
    if (this.#copy?.data(chunk) === false) this.#copy = undefined;
    if (this.#reader !== undefined) {
      if (!this.#reader.data(chunk)) this.#pause();
      return;
    }
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes > READ_AHEAD_BYTES) this.#pause();
  }

  /** The exchange calls this when the body has ended. An `error` means that it was cut short. */
  finish(error?: Error): void {
    this.#ending = error ?? 'whole';
    this.#reportEnd(error);
    if (error === undefined) {
      this.#copy?.end();
      this.#reader?.end();
    } else {
      this.#copy?.fail(error);
      this.#reader?.fail(error);
    }
  }

  #bodySoFar(): Buffer {
    return this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks);
  }

  #pause(): void {
    this.#openBody?.pause();
    this.#controller.pause();
  }

  #reportEnd(error: Error | undefined): void {
    const body = this.#openBody;
    if (body === undefined) return;
    const isOurDoing = this.#controller.aborted || this.#readerDelay + body.pausedFor > SLOW_CLIENT;
    body.end(error === undefined || isOurDoing ? undefined : { error });
  }
}
