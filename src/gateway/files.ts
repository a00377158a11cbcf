// Reads the files that the gateway is told of, without ever waiting for another process on the event loop.
import { closeSync, constants, fstatSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from './errors.js';

export const LARGEST_FILE = 4 * 2 ** 20;

const TOO_LARGE = 'it is larger than 4 MiB';

/** How many milliseconds a pipe has to get a writer, and to end. `<(sops -d …)` may have to ask a server for its key. */
const PIPE_WAIT = { forWriter: 500, forEnd: 10_000, poll: 5 };

/** Whether it is a pipe or a device. Reading one may take any time, and a second read gives other bytes. */
export function isStream(file: string): boolean {
  const stats = statSync(file);
  return !stats.isFile() && !stats.isDirectory();
}

/** Throws for a pipe or a device, and does not open it. */
export function readRegularFile(file: string): Buffer {
  if (isStream(file)) throw new Error('it is a pipe or a device, and not a regular file');
  if (statSync(file).size > LARGEST_FILE) throw new Error(TOO_LARGE);
  return readFileSync(file);
}

/** Reads a pipe or a device to its end. It polls, since a blocking read would keep one of libuv's threads for ever. */
export async function readStream(file: string): Promise<Buffer> {
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const isPipe = fstatSync(descriptor).isFIFO();
    const bytes = Buffer.allocUnsafe(LARGEST_FILE + 1);
    const start = performance.now();
    let size = 0;
    while (size <= LARGEST_FILE) {
      const count = readReady(descriptor, bytes.subarray(size));
      const waited = performance.now() - start;
      if (count === 0 && (size > 0 || !isPipe)) return bytes.subarray(0, size);
      if (count === 0 && waited > PIPE_WAIT.forWriter) throw new Error('it is a pipe that nothing writes to');
      if (waited > PIPE_WAIT.forEnd && (isPipe || !count)) throw new Error('it did not end within 10 s');
      if (count) size += count;
      else await sleep(PIPE_WAIT.poll);
    }
    throw new Error(TOO_LARGE);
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

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EACCES: 'this user may not read it',
  EISDIR: 'it is a folder',
};

/** Why a file could not be read, without its path: that may be a key, pasted where its file's name belongs. */
export function fileProblem(error: unknown): string {
  const { code, message } = error as NodeJS.ErrnoException;
  return code === undefined ? message : (FILE_PROBLEMS[code] ?? code);
}
