import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { codeOf } from '../errors.js';
import { fileProblem } from './context.js';
import { ConfigError } from './mistakes.js';

export const LARGEST_FILE = 4 * 2 ** 20;

/** How many milliseconds a pipe has to get a writer, and to end. `<(sops -d …)` may have to ask a server for its key. */
const PIPE_WAIT = { forWriter: 500, forEnd: 10_000, poll: 5 };

/** The text of a config. The file may be a pipe or a device, whose size is known only by reading it. */
export function readText(file: string): string {
  let problem = 'is larger than 4 MiB, the most that a config may be';
  try {
    const bytes = readUpTo(file, LARGEST_FILE + 1);
    if (bytes.length <= LARGEST_FILE) return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    problem =
      error instanceof TypeError ? 'is not UTF-8; save it in that encoding' : `cannot be read: ${fileProblem(error)}`;
  }
  throw new ConfigError(file, [{ path: [], problem }]);
}

function readUpTo(file: string, most: number): Buffer {
  // A blocking open or read of a pipe could last for ever.
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const isPipe = fstatSync(descriptor).isFIFO();
    const bytes = Buffer.allocUnsafe(most);
    const start = performance.now();
    let size = 0;
    while (size < most) {
      const count = readReady(descriptor, bytes.subarray(size));
      const waited = performance.now() - start;
      if (count === 0 && (size > 0 || !isPipe)) break;
      if (count === 0 && waited > PIPE_WAIT.forWriter) throw new Error('it is a pipe that nothing writes to');
      if (waited > PIPE_WAIT.forEnd && (isPipe || !count)) throw new Error('it did not end within 10 s');
      if (count) size += count;
      else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PIPE_WAIT.poll);
    }
    return bytes.subarray(0, size);
  } finally {
    closeSync(descriptor);
  }
}

/** Gives 0 at the end, and `undefined` if the writer has sent nothing new. */
function readReady(descriptor: number, into: Buffer): number | undefined {
  try {
    return readSync(descriptor, into);
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return undefined;
    throw error;
  }
}
