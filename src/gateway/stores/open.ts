// Turns a store's URL into a store. A driver is loaded only for a URL that needs it, and connects on first use.
import { isIP } from 'node:net';
import type { BacklogStore } from '../../backlog/store.js';
import type { FleetStore } from '../../fleet/link.js';
import { postgresStore } from '../../stores/postgres/index.js';
import { keyTable } from '../../stores/queue/key-routines.js';
import { ENGINE, type Engine } from '../../stores/queue/queue-store.js';
import { redisStore } from '../../stores/redis/index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { monotonicClock } from '../../support/clock.js';
import { within } from '../../support/within.js';
import { Keyring } from './encryption/keyring.js';
import { encrypting } from './encryption/store.js';
import { postgresSettings } from './postgres/settings.js';
import { describeError, redact, redactingBacklogs, throwRedacted } from './redact.js';
import type { BacklogStoreUrl, StoreUrl } from './url.js';

/** A store that the gateway opened, and has to close. */
export interface OpenedStore extends FleetStore {
  /** Where it is, in words fit for a log. */
  readonly location: string;
  /** Puts the `problem` of a lost store in words fit for a log, with whatever its driver knows of the cause. */
  explain(problem: string): string;
  close(): Promise<void>;
}

/** One that can keep backlogs too. Their errors hold no password. */
export interface OpenedBacklogStore extends OpenedStore, BacklogStore {
  /** Whether it is a file on this machine. */
  readonly isLocal: boolean;
  /** The keys by which its backlogs are encrypted. It has none until it is given some. */
  readonly keyring: Keyring;
}

type PlainStore = Omit<OpenedBacklogStore, 'keyring'> & { readonly [ENGINE]?: Engine };

const CONNECT_TIMEOUT = 5_000;
const KEEP_ALIVE = 10_000;
const LONGEST_RECONNECT_WAIT = 1_000;
const CLOSE_WITHIN = 1_000;

/** Opens the stores for circuits and for backlogs. Where they are the same, they share their connections. */
export async function openStores(
  stateUrl: StoreUrl | undefined,
  backlogUrl: BacklogStoreUrl | undefined,
): Promise<{ store: OpenedStore | undefined; backlogStore: OpenedBacklogStore | undefined }> {
  const backlogStore = backlogUrl && (await openBacklogStore(backlogUrl));
  const store = stateUrl?.target === backlogUrl?.target ? backlogStore : stateUrl && (await openStore(stateUrl));
  return { store, backlogStore };
}

function openStore({ kind, ...url }: StoreUrl): Promise<OpenedStore> {
  return kind === 'redis' ? openRedis({ kind, ...url }) : openBacklogStore({ kind, ...url });
}

/** `schema` is for PostgreSQL, where the library may keep its backlogs in another schema than the gateway does. */
export async function openBacklogStore(url: BacklogStoreUrl, schema?: string): Promise<OpenedBacklogStore> {
  const store = await openPlainStore(url, schema);
  const table = keyTable((routine, request) =>
    (store[ENGINE] as Engine)
      .run(routine, () => request)
      .then(
        ({ lists }) => lists,
        (error) => throwRedacted(error, url.secrets),
      ),
  );
  const keyring = new Keyring(table);
  return { ...store, ...encrypting(store, keyring), keyring };
}

async function openPlainStore(url: BacklogStoreUrl, schema: string | undefined): Promise<PlainStore> {
  switch (url.kind) {
    case 'postgres':
      return openPostgres(url, schema);
    case 'sqlite':
      return { ...sqliteStore(url.target), location: url.location, isLocal: true, explain: (problem) => problem };
  }
}

async function openPostgres({ target, location, secrets }: StoreUrl, schema?: string): Promise<PlainStore> {
  const { poolFor } = await import('./postgres/client.js');
  const pool = poolFor(postgresSettings(target, process.env));
  // An idle connection broke. The pool has dropped it, and the next query tells whether that matters.
  pool.on('error', () => {});
  const store = postgresStore(pool, { schema });
  return {
    ...store,
    ...redactingBacklogs(store, secrets),
    location: schema === undefined ? location : `${location} (schema ${schema})`,
    isLocal: false,
    explain: (problem) => redact(problem, secrets),
    close: () => within(monotonicClock, CLOSE_WITHIN, pool.end(), () => {}),
  };
}

async function openRedis({ target, location, secrets }: StoreUrl): Promise<OpenedStore> {
  const { Redis } = await import('ioredis');
  const { protocol, hostname } = new URL(target);
  const isNamed = !hostname.startsWith('[') && !isIP(hostname);
  const client = new Redis(target, {
    lazyConnect: true,
    connectTimeout: CONNECT_TIMEOUT,
    keepAlive: KEEP_ALIVE,
    // A connection that answers nothing is replaced, along with the commands that wait on it.
    socketTimeout: CONNECT_TIMEOUT,
    autoResendUnfulfilledCommands: false,
    retryStrategy: (attempt) => Math.min(100 * attempt, LONGEST_RECONNECT_WAIT),
    // After a failover the old address is a replica, until its name is looked up again.
    reconnectOnError: ({ message }) => message.includes('READONLY'),
    disconnectTimeout: 0,
    // ioredis names no server in its handshake, and hosted ones are often found by that name.
    ...(protocol === 'rediss:' && isNamed && { tls: { servername: hostname } }),
  });
  let cause: string | undefined;
  client.on('ready', () => {
    cause = undefined;
  });
  client.on('error', (error: Error & { command?: { name: string } }) => {
    cause = describeError(error);
    // ioredis would go on in database 0, and share the circuit with whoever is there.
    if (error.command?.name === 'select') client.disconnect(true);
  });
  return {
    ...redisStore(client),
    location,
    explain: (problem) => redact(cause ? `${problem}: ${cause}` : problem, secrets),
    close: async () => client.disconnect(),
  };
}
