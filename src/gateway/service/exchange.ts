import type { IncomingHttpHeaders } from 'node:http';
import { type Duplex, Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { isLocalTrouble } from '../../http/unreached.js';
import type { CallContext } from '../../index.js';
import { isHangUp, markUnreached, RequestError, ServiceError } from '../errors.js';
import type { FirstByteHandler } from '../internals/undici.js';
import { Answer } from './answer.js';
import type { Channel, Connections } from './connections.js';
import { isRepeatable, type ServiceRequest } from './request.js';

/** What an exchange needs of its attempt. */
export type ExchangeContext = Pick<CallContext, 'onAbort' | 'recordSent' | 'pauseTimeout' | 'restartTimeout'>;

/** Sends `request` as one attempt of a circuit's call, and resolves as soon as the answer's headers are in. */
export function exchange(connections: Connections, request: ServiceRequest, context: ExchangeContext): Promise<Answer> {
  return new Promise((resolve, reject) => new Exchange(connections, request, context, resolve, reject).start());
}

class Exchange implements FirstByteHandler {
  readonly #connections: Connections;
  readonly #channel: Channel;
  readonly #request: ServiceRequest;
  readonly #context: ExchangeContext;
  readonly #resolve: (answer: Answer) => void;
  readonly #reject: (error: Error) => void;
  #controller: Dispatcher.DispatchController | undefined;
  #abortReason: Error | undefined;
  #answer: Answer | undefined;
  #mayResend: boolean;
  /** What ended the first try, if there is a second. */
  #hangUp: Error | undefined;
  #uploading = false;
  /** Whether any byte of the request may have left this process, on either try. */
  #isSent = false;

  constructor(
    connections: Connections,
    request: ServiceRequest,
    context: ExchangeContext,
    resolve: (answer: Answer) => void,
    reject: (error: Error) => void,
  ) {
    this.#connections = connections;
    this.#channel = connections.channelFor(request);
    this.#request = request;
    this.#context = context;
    this.#resolve = resolve;
    this.#reject = reject;
    this.#mayResend = isRepeatable(request);
  }

  start(): void {
    const { body } = this.#request;
    this.#context.recordSent(false);
    // Several attempts may share one abort reason. It is wrapped, so that marking this one as unsent marks no other.
    this.#context.onAbort((reason) => this.#abort(new ServiceError(Object(reason))));
    if (body instanceof Readable) body.on('error', (error) => this.#abort(error));
    this.#dispatch(this.#channel.first);
  }

  /** There is a connection, past any proxy and TLS handshake, and undici is about to write to it. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#abortReason !== undefined) {
      // There was nothing to abort while connecting.
      controller.abort(this.#abortReason);
      return;
    }
    this.#isSent = true;
    this.#context.recordSent(true);
  }

  /** The first byte of an answer: whatever happens now, the service had the request. */
  onResponseStarted(): void {
    this.#mayResend = false;
  }

  onResponseStart(
    controller: Dispatcher.DispatchController,
    status: number,
    headers: IncomingHttpHeaders,
    statusText = '',
  ): void {
    // A 100, 102 or 103 is not yet the answer.
    if (status < 200) return;
    this.#succeed(new Answer(controller, status, statusText, headers));
  }

  onRequestUpgrade(controller: Dispatcher.DispatchController, status: number, _headers: unknown, socket: Duplex): void {
    const answer = new Answer(controller, status, '');
    // An error also closes the socket, and the tunnel listens for that.
    answer.socket = socket.on('error', () => {});
    this.#succeed(answer);
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#answer?.push(chunk);
  }

  onResponseEnd(): void {
    this.#answer?.finish();
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    if (this.#answer !== undefined) {
      // A 204 or 304 has no body, but undici reports a cut one if the answer has a Content-Length.
      const { status } = this.#answer;
      this.#answer.finish(status === 204 || status === 304 ? undefined : this.#blame(error));
    } else if (this.#mayResend && this.#connections.isKeepAliveRace(error)) {
      this.#mayResend = false;
      this.#hangUp = error;
      this.#controller = undefined;
      // The channel is chosen again, since a signed-in client may have left, which closes its private socket.
      this.#dispatch(this.#connections.channelFor(this.#request).again);
    } else {
      this.#fail(this.#blame(error));
    }
  }

  /** Wraps the transport's error in one that says whose fault it is. */
  #blame(error: Error): RequestError | ServiceError {
    if (isLocalTrouble(error)) return new RequestError('GATEWAY_BUSY', { cause: error });
    // Healthy services hang up on a body that is too large or too slow, so any client could bring this about.
    if (this.#uploading && isHangUp(error)) return new RequestError('UPLOAD_NOT_TAKEN', { cause: error });
    // A service that is gone by the second try may have died of the first, so the first error says more.
    return new ServiceError(this.#controller === undefined ? (this.#hangUp ?? error) : error);
  }

  #dispatch(dispatcher: Dispatcher): void {
    const { method, path, headers, body, upgrade = null } = this.#request;
    // undici takes any async iterable, though its types say otherwise.
    const payload = body instanceof Readable ? (this.#upload(body) as unknown as Readable) : body;
    // undici closes the socket after a HEAD unless it is told not to. It also does after a GET or DELETE with a body,
    // and there it must: a service that ignores the body would read it as a request, and answer that to another client.
    const reset = method === 'HEAD' && body === undefined ? false : undefined;
    const { servername } = this.#connections;
    dispatcher.dispatch(
      { method, path, headers, body: payload, upgrade, reset, servername } as Dispatcher.DispatchOptions,
      this,
    );
  }

  /**
   * Runs the timeout while we wait for the service, and pauses it while we wait for the client.
   * Each `yield` lasts until undici is ready for the next chunk, so it is time spent waiting for the service.
   */
  async *#upload(body: Readable): AsyncGenerator<Buffer> {
    this.#uploading = true;
    this.#context.pauseTimeout();
    for await (const chunk of body) {
      this.#context.restartTimeout();
      yield chunk;
      this.#context.pauseTimeout();
    }
    this.#uploading = false;
    this.#context.restartTimeout();
  }

  #succeed(answer: Answer): void {
    answer.isConnectionBound = this.#channel.isPrivate;
    this.#answer = answer;
    this.#resolve(answer);
  }

  #fail(error: Error): void {
    if (!this.#isSent) markUnreached(error);
    this.#reject(error);
  }

  #abort(reason: Error): void {
    this.#abortReason = reason;
    this.#fail(reason);
    this.#controller?.abort(reason);
  }
}
