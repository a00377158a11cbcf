// What the gateway needs of undici beyond its documented API. package.json pins undici's version for this file's sake.
import type { Socket } from 'node:net';
import type { buildConnector, Dispatcher } from 'undici';

/** The one method that we use of the HTTP/1.1 parser that undici keeps on each socket. */
interface Parser {
  onHeadersComplete(status: number, isUpgrade: boolean, isKeptAlive: boolean): number;
}

let hasWarned = false;

/**
 * Makes undici skip a `100 Continue`, as RFC 9110 §15.2 asks. Call it once undici has taken the socket.
 * undici skips every other interim answer, but closes the connection on a 100, and has no option for that.
 * So this socket's parser is told that each 100 is a 102.
 */
export function skipContinue(socket: Socket): void {
  // undici destroys a socket that it no longer wants, and gives it no parser.
  if (socket.destroyed) return;
  const key = Object.getOwnPropertySymbols(socket).find(({ description }) => description === 'parser');
  const parser: Parser | null | undefined = key && Reflect.get(socket, key);
  if (typeof parser?.onHeadersComplete !== 'function') {
    warnOfUnknownParser();
    return;
  }
  const { onHeadersComplete } = parser;
  parser.onHeadersComplete = (status, isUpgrade, isKeptAlive) =>
    onHeadersComplete.call(parser, status === 100 ? 102 : status, isUpgrade, isKeptAlive);
}

/** The request may be on its way already, so failing the connection would lose the answer to a write. */
function warnOfUnknownParser(): void {
  if (hasWarned) return;
  hasWarned = true;
  process.emitWarning(
    'With this version of undici, an answer that follows a 100 Continue is lost; ' +
      "install the version that recloser's package.json names",
    { code: 'RECLOSER_UNKNOWN_UNDICI' },
  );
}

/** Starts a connection, and returns its socket while it is still connecting. undici's types say that it returns nothing. */
export function startConnecting(
  connect: buildConnector.connector,
  ...targetAndCallback: Parameters<buildConnector.connector>
): Socket {
  return connect(...targetAndCallback) as unknown as Socket;
}

/** An answer's header names and values in turn, as they were sent. undici's types allow other forms, or none. */
export function rawHeadersOf(controller: Dispatcher.DispatchController): Buffer[] {
  return controller.rawHeaders as Buffer[];
}

/** A handler that hears of an answer's first byte. The hook is deprecated, but no other is called before the headers end. */
export interface FirstByteHandler extends Dispatcher.DispatchHandler {
  onResponseStarted(): void;
}

/** Remembers which errors ended a socket that had been read from. */
export class UsedSockets {
  readonly #errors = new WeakSet<Error>();

  watch(socket: Socket): void {
    socket.on('error', (error) => {
      if (socket.bytesRead > 0) this.#errors.add(error);
    });
  }

  /** undici does not say which socket a request had, but fails the request with that socket's own error. */
  failedWith(error: Error): boolean {
    return this.#errors.has(error);
  }
}
