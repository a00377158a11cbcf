// Tells a store that is down, which the gateway waits for, from one that is set up wrongly, which it refuses.
import { monotonicClock } from '../../support/clock.js';
import { within } from '../../support/within.js';
import { codeOf } from '../errors.js';
import type { OpenedBacklogStore } from './open.js';
import { describeError } from './redact.js';

/** The code of the gateway's own errors that mean an outage. */
export const UNREACHABLE = 'STORE_UNREACHABLE';

/** How long a start or a reload waits for a server. */
const CHECK_WITHIN = 3_000;

const OUTAGE_CODES = [
  // The network. A name may have no address while its server is not running.
  /^E(CONNREFUSED|CONNRESET|CONNABORTED|PIPE|TIMEDOUT|(HOST|NET)(UNREACH|DOWN)|ADDRNOTAVAIL|NOTFOUND|AI_AGAIN|AI_FAIL)$/,
  // PostgreSQL is starting or stopping, has no connection to spare, waited too long for a lock, or lost its connection.
  /^(57P0[123]|53300|55P03|0800[0136])$/,
  // Another process has the file's lock.
  /^SQLITE_BUSY/,
];

const OUTAGE_MESSAGES = [
  // pg and the store give these no code.
  /Connection terminated|(did not answer|no connection came) in time|still being migrated/,
  // A server's socket is gone. The code alone could also be that of a SQLite file's folder.
  /connect ENOENT/,
  // PgBouncer gives these the same code as a wrong password.
  /cannot connect to server|server login has been failing|no more connections allowed|(query_wait|client_login)_timeout/,
];

/** Whether the error of a store may pass with no change to the gateway's settings. */
export function isStoreOutage(error: unknown): boolean {
  const [code = '', message] = [codeOf(error), describeError(error)];
  if (code === UNREACHABLE || OUTAGE_CODES.some((pattern) => pattern.test(code))) return true;
  return OUTAGE_MESSAGES.some((pattern) => pattern.test(message));
}

/** Rejects if the store cannot be used just now. A file gets all the time that it needs, as for a migration. */
export function checkStore(store: OpenedBacklogStore): Promise<unknown> {
  if (store.isLocal) return store.backlogs();
  return within(monotonicClock, CHECK_WITHIN, store.backlogs(), () => {
    throw Object.assign(new Error(`no answer within ${CHECK_WITHIN / 1_000} s`), { code: UNREACHABLE });
  });
}
