// Tells a store that is down from one that is set up wrongly. The gateway waits for the first, and refuses the second.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { BacklogStore } from '../../backlog/store.js';
import { monotonicClock } from '../../support/clock.js';
import { within } from '../../support/within.js';
import { codeOf } from '../errors.js';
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
export function checkStore(store: BacklogStore & { readonly isLocal?: boolean }): Promise<unknown> {
  if (store.isLocal) return store.backlogs();
  return within(monotonicClock, CHECK_WITHIN, store.backlogs(), () => {
    throw Object.assign(new Error(`no answer within ${CHECK_WITHIN / 1_000} s`), { code: UNREACHABLE });
  });
}

const RETRY_EVERY = 1_000;

/**
 * Logs that the backlogs' store is down, and repeats `check` until that passes or `signal` aborts.
 * Each new cause is logged too, since a server that comes up may then refuse the gateway's password.
 */
export async function waitForStore(
  { location: store, error }: { location: string; error: unknown },
  check: () => Promise<unknown>,
  signal: AbortSignal,
  log: Logger,
): Promise<void> {
  const outlook = 'The gateway keeps trying, and until then answers 503 to the writes that need it';
  let cause: string | undefined = describeError(error);
  let logged: string | undefined;
  while (cause !== undefined) {
    if (cause !== logged) log.warn({ store, cause }, `The backlog store ${store} cannot be used: ${cause}. ${outlook}`);
    logged = cause;
    await sleep(RETRY_EVERY, undefined, { ref: false });
    if (!signal.aborted) cause = await check().then(() => undefined, describeError);
    if (signal.aborted) return;
  }
  log.info({ store }, `The backlog store ${store} can be used now`);
}
