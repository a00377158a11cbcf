// The thread that owns the connection. It answers requests one at a time, in order; `null` asks it to end.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Database } from './database.js';
import { OPERATIONS, type Reply, type Request } from './operations.js';
import { largeBuffersIn } from './transfer.js';

const port = parentPort as MessagePort;
const path: string = workerData.path;
let db: Database | undefined;

port.on('message', (request: Request | null) => {
  if (request) {
    // Used buffers go back to be freed. This thread allocates so little that it would seldom collect them.
    port.postMessage(answer(request), largeBuffersIn(request.args));
  } else {
    db?.close();
    port.close();
  }
});

function answer({ operation, args, now }: Request): Reply {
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
