// A service may send a `100 Continue`, or its final answer, before it has the whole request.
// Without these two patches to a socket, undici would lose the answer in either case.
import type { Socket } from 'node:net';
import { isHangUp } from '../errors.js';

/** The one method that we use of the HTTP/1.1 parser that undici keeps on each socket. */
interface Parser {
  onHeadersComplete(status: number, isUpgrade: boolean, isKeptAlive: boolean): number;
}

/**
 * Makes undici skip a `100 Continue`, as RFC 9110 §15.2 asks. Call it once undici has taken the socket.
 * undici skips every other interim answer, but closes the connection on a 100, and has no option for that.
 * So this socket's parser is told that each 100 is a 102.
 */
export function skipContinue(socket: Socket): void {
  const key = Object.getOwnPropertySymbols(socket).find(({ description }) => description === 'parser');
  const parser: Parser | null | undefined = key && Reflect.get(socket, key);
  // undici gives no parser to a socket that it no longer wants.
  if (!parser) return;
  const { onHeadersComplete } = parser;
  parser.onHeadersComplete = (status, isUpgrade, isKeptAlive) =>
    onHeadersComplete.call(parser, status === 100 ? 102 : status, isUpgrade, isKeptAlive);
}

type WriteCallback = (error?: Error | null) => void;

/**
 * Makes a write that fails because the service hung up wait until all that the service sent has been read.
 * A service may refuse an upload with a 413 and close. Our next write then fails, and Node would destroy the socket
 * with the 413 still unread. The wait is short, since reading a connection that was reset ends too.
 */
export function readBeforeFailing(socket: Socket): void {
  const afterReading =
    (done: WriteCallback): WriteCallback =>
    (error) => {
      if (isHangUp(error) && socket.readable) socket.once('end', () => done(error));
      else done(error);
    };
  const { _write: write, _writev: writeMany } = socket;
  socket._write = (chunk, encoding, done) => write.call(socket, chunk, encoding, afterReading(done));
  socket._writev = (chunks, done) => writeMany?.call(socket, chunks, afterReading(done));
}
