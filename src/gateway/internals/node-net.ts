// What the gateway needs of node:net beyond its documented API.
import type { Socket } from 'node:net';
import { isHangUp } from '../errors.js';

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
  // A stream without `_writev` sends everything through `_write`.
  if (writeMany) socket._writev = (chunks, done) => writeMany.call(socket, chunks, afterReading(done));
}
