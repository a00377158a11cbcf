import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { describeError } from './redact.js';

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
