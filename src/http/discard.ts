/** A web stream or a Node stream, by shape. */
interface Stream {
  cancel?(): Promise<void>;
  destroy?(): void;
  on?(event: string, listener: (source: Stream) => void): void;
  listenerCount?(event: string): number;
}

interface Message extends Stream {
  readonly headers?: unknown;
  readonly $metadata?: unknown;
  readonly response?: Message;
  readonly body?: Stream;
  readonly Body?: Stream;
  readonly data?: Stream;
}

const ignore = (): void => {};

/** Frees the connection behind an HTTP answer that nobody will read, whether a client returned it or threw it. */
export function discardResponse(valueOrError: unknown): void {
  if (typeof valueOrError !== 'object' || valueOrError === null) return;
  try {
    for (const message of [valueOrError as Message, (valueOrError as Message).response]) {
      // A stream in anything but an HTTP message is the user's own.
      if (!message?.headers && !message?.$metadata) continue;
      // axios has the body in `data`, and the AWS SDK in `Body`. In node:http and got, the message is the stream.
      for (const stream of [message.body, message.data, message.Body, message]) release(stream);
    }
  } catch {
    // A getter threw, as on a strict proxy. Then it is no HTTP answer.
  }
}

/** Leaves alone a stream that somebody is reading. A web stream then refuses to be cancelled. */
function release(stream: Stream | undefined): void {
  if (stream && 'getReader' in Object(stream)) stream.cancel?.().catch(ignore);
  else if (stream?.listenerCount?.('data') === 0) destroy(stream);
}

function destroy(stream: Stream): void {
  // undici reports a destroyed body as an error, which would end the process if nobody listened.
  stream.on?.('error', ignore);
  // node-fetch 2 joins the body to the socket with `pipe`, which leaves the source open.
  stream.on?.('unpipe', destroy);
  stream.destroy?.();
}
