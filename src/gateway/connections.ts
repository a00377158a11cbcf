import { buildConnector, type Dispatcher, Pool } from 'undici';
import { isHangUp } from './errors.js';

// The circuit times the wait for an answer, and the client's connection has the idle limit for bodies.
const NO_TIMERS = { headersTimeout: 0, bodyTimeout: 0 };

/** The sockets to one service. The circuit's limit bounds how many wait for an answer. */
export class Connections {
  /** Keeps its sockets alive between requests. */
  readonly pooled: Dispatcher;
  /** Opens a new socket for every request. */
  readonly fresh: Dispatcher;
  readonly #errorsOfUsedSockets = new WeakSet<Error>();

  constructor(origin: string) {
    const connect = buildConnector({});
    this.fresh = new Pool(origin, { ...NO_TIMERS, connect, pipelining: 0 });
    this.pooled = new Pool(origin, {
      ...NO_TIMERS,
      // undici does not say which socket a request had, but fails the request with that socket's own error.
      connect: (options, callback) =>
        connect(options, (...result) => {
          const [, socket] = result;
          socket?.on('error', (error) => {
            if (socket.bytesRead > 0) this.#errorsOfUsedSockets.add(error);
          });
          callback(...result);
        }),
    });
  }

  /**
   * Whether `error`, met before any byte of an answer, is the service closing a kept-alive socket.
   * It may do that to an idle one at any moment, also as our next request is on its way.
   */
  isKeepAliveRace(error: Error): boolean {
    return isHangUp(error) && this.#errorsOfUsedSockets.has(error);
  }

  /** Ends every request and closes every socket. */
  async destroy(): Promise<void> {
    await Promise.all([this.pooled.destroy(), this.fresh.destroy()]);
  }
}
