// When a connection fails because this process has run out of file descriptors, ports or memory.
import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { isLocalTrouble } from '../../http/unreached.js';

/** The error that says what this process has run out of, if that is why it could not connect. */
export function shortageBehind(error: Error): Error | undefined {
  // A proxy's tunnel keeps the network's error as its cause.
  const cause = (error.cause ?? error) as NodeJS.ErrnoException;
  if (isLocalTrouble(cause)) return cause;
  if (cause.syscall !== 'getaddrinfo') return undefined;
  // A resolver that has no descriptor to read its own files with may report ENOTFOUND, so see whether there is one.
  try {
    closeSync(openSync(devNull, 'r'));
    return undefined;
  } catch (failure) {
    return isLocalTrouble(failure) ? (failure as Error) : undefined;
  }
}
