import type { IncomingHttpHeaders } from 'node:http';
import { type Duplex, Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { CallContext } from '../../index.js';
import { isHangUp, isUnreached, RequestError, ServiceError } from '../errors.js';
import { Answer } from './answer.js';
import type { Connections } from './connections.js';
import { isRepeatable, type ServiceRequest } from './request.js';

/** Sends `request` as one attempt of a circuit's call, and resolves as soon as the answer's headers are in. */
export function exchange(connections: Connections, request: ServiceRequest, context: CallContext): Promise<Answer> {
  return new Promise((resolve, reject) => new Exchange(connections, request, context, resolve, reject).start());
}

class Exchange implements Dispatcher.DispatchHandler {
  readonly #connections: Connections;
  readonly #request: ServiceRequest;
  readonly #context: CallContext;
  readonly #resolve: (answer: Answer) => void;
  readonly #reject: (error: Error) => void;
  #controller: Dispatcher.DispatchController | undefined;
  #abortReason: Error | undefined;
  #answer: Answer | undefined;
  #mayResend: boolean;
  /** What ended the first try, if there is a second. */
  #hangUp: Error | undefined;
  #uploading = false;

  constructor(
    connections: Connections,
    request: ServiceRequest,
    context: CallContext,
    resolve: (answer: Answer) => void,
    reject: (error: Error) => void,
  ) {
    this.#connections = connections;
    this.#request = request;
    this.#context = context;
    this.#resolve = resolve;
    this.#reject = reject;
    this.#mayResend = isRepeatable(request);
  }

  start(): void {
    const { body } = this.#request;
    this.#context.onAbort((reason) => this.#abort(reason as Error));
    if (body instanceof Readable) body.on('error', (error) => this.#abort(error));
    this.#dispatch(this.#connections.pooled);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    // There was nothing to abort while connecting.
    if (this.#abortReason !== undefined) controller.abort(this.#abortReason);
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
    // A 102 or 103 is not yet the answer.
    if (status < 200) return;
    this.#answer = new Answer(controller, status, statusText, headers);
    this.#resolve(this.#answer);
  }

  onRequestUpgrade(controller: Dispatcher.DispatchController, status: number, _headers: unknown, socket: Duplex): void {
    this.#answer = new Answer(controller, status, '');
    // An error also closes the socket, and the tunnel listens for that.
    this.#answer.socket = socket.on('error', () => {});
    this.#resolve(this.#answer);
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    this.#answer?.push(chunk);
  }

  onResponseEnd(): void {
    this.#answer?.finish();
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    if (this.#answer !== undefined) {
      // These two have no body to cut, though undici misses one when they state a length.
      const { status } = this.#answer;
      this.#answer.finish(status === 204 || status === 304 ? undefined : error);
    } else if (this.#mayResend && this.#connections.isKeepAliveRace(error)) {
      this.#mayResend = false;
      this.#hangUp = error;
      this.#controller = undefined;
      this.#dispatch(this.#connections.fresh);
    } else if (this.#uploading && isHangUp(error)) {
      // Healthy services hang up on a body that is too large or too slow, so any client could bring this about.
      this.#reject(new RequestError('UPLOAD_NOT_TAKEN', { cause: error }));
    } else {
      // A service that is gone by the second try may have died of the first, so the request must not pass for unsent.
      this.#reject(new ServiceError(isUnreached(error) ? (this.#hangUp ?? error) : error));
    }
  }

  #dispatch(dispatcher: Dispatcher): void {
    const { method, path, headers, body, upgrade = null } = this.#request;
    // undici takes any async iterable, though its types say otherwise.
    const payload = body instanceof Readable ? (this.#upload(body) as unknown as Readable) : body;
    dispatcher.dispatch({ method, path, headers, body: payload, upgrade }, this);
  }

  /** Keeps the timeout running only while it is the service that we wait for. undici stays in `yield` until it reads. */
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

  #abort(reason: Error): void {
    this.#abortReason = reason;
    this.#reject(reason);
    this.#controller?.abort(reason);
  }
}
