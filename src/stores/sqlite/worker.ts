// The thread that owns the connection. It answers requests one at a time, in order; `null` asks it to end.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Database } from './database.js';
import { OPERATIONS, type Request, type WorkerResponse } from './operations.js';
import { largeBuffersIn } from './transfer.js';

/** Deleted data is gone from the files this long after a request. Emptying the WAL takes syncs, so it is not done at once. */
const TIDY_AFTER = 1_000;

const port = parentPort as MessagePort;
const path: string = workerData.path;
let db: Database | undefined;
let nextTidying: NodeJS.Timeout | undefined;

port.on('message', (request: Request | null) => {
  if (request) {
    // Used buffers go back to be freed. This thread allocates so little that it would seldom collect them.
    port.postMessage(answer(request), largeBuffersIn(request.args));
    nextTidying ??= setTimeout(tidyInSteps, TIDY_AFTER);
  } else {
    clearTimeout(nextTidying);
    while (tidy(true));
    db?.close();
    port.close();
  }
});

/** Requests are answered between the steps. */
function tidyInSteps(): void {
  nextTidying = tidy(false) ? setTimeout(tidyInSteps) : undefined;
}

/** Tells whether there is more to do. */
function tidy(isClosing: boolean): boolean {
  try {
    if (!db?.isInPlace) return false;
    if (db.erase(isClosing)) return true;
    db.releaseSpace();
  } catch {
    // Whatever is wrong with the file, the next request reports it, and has this tried again.
  }
  return false;
}

function answer({ operation, args, now }: Request): WorkerResponse {
  try {
    if (db && !db.isInPlace) {
      db.close();
      db = undefined;
      throw new Error('the file was deleted or replaced while in use');
    }
    // Opened on demand, so that a file that was locked, damaged or out of reach works again once it is mended.
    db ??= new Database(path);
    const session = { db, now: () => now ?? Date.now() };
    return { result: Reflect.apply(OPERATIONS[operation], undefined, [session, ...args]) };
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    return { error: `${path}: ${message}`, code };
  }
}
