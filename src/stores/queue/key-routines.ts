// What a store knows of a gateway's encryption keys. It never has a key itself. `gateway/stores/encryption/` explains them.
import { collect, each, routine, run } from './steps.js';

/** Encrypted text starts with this, and then has its key's id in eight characters. */
export const ENCRYPTED_TEXT = 'enc.';

/** The index key `indexId`, as encrypted by the key `keyId`. Where the two ids are equal, it only notes that key. */
export interface KeyRecord {
  readonly keyId: string;
  readonly indexId: string;
  readonly secret: string;
}

/** How many entries and results of a backlog have their content, their id and their order key under these keys. */
export interface KeyUse {
  readonly backlog: string;
  readonly dataKey: string | undefined;
  readonly idKey: string | undefined;
  readonly orderKey: string | undefined;
  readonly entries: number;
  readonly results: number;
}

export interface KeyTable {
  /** The records, in the order in which they were added. */
  read(): Promise<KeyRecord[]>;
  /** Adds those that are new, and gives all. */
  add(records: readonly KeyRecord[]): Promise<KeyRecord[]>;
  uses(): Promise<KeyUse[]>;
}

const TELL_KEYS = collect('keys', 'SELECT key_id, index_id, secret FROM recloser_keys ORDER BY number, key_id');

const addKeys = routine(
  { writes: true, takes: 'name, #records', gives: 'keys' },
  each(
    'records',
    'key_id, index_id, secret',
    run(`INSERT INTO recloser_keys (key_id, index_id, secret, number)
         VALUES (@key_id, @index_id, @secret, (SELECT count(*) FROM recloser_keys)) ON CONFLICT DO NOTHING`),
  ),
  TELL_KEYS,
);

const keyIdIn = (column: string, start = 1): string =>
  `CASE WHEN substr(${column}, ${start}, ${ENCRYPTED_TEXT.length}) = '${ENCRYPTED_TEXT}'
   THEN substr(${column}, ${start + ENCRYPTED_TEXT.length}, 8) END`;

/** The kind of an encrypted payload ends with its key's id. A plain entry's order key is a client's text, and no sign. */
const IS_ENCRYPTED = `payload_kind LIKE '%:%'`;

const keyUses = routine(
  { writes: false, takes: '', gives: 'uses' },
  collect(
    'uses',
    `SELECT (SELECT name FROM recloser_backlogs WHERE id = used.backlog) AS name, data_key, id_key, order_key,
       sum(is_entry) AS entries, sum(1 - is_entry) AS results
     FROM (
       SELECT backlog, 1 AS is_entry,
         CASE WHEN ${IS_ENCRYPTED} THEN substr(payload_kind, length(payload_kind) - 7) END AS data_key,
         CASE WHEN ${IS_ENCRYPTED} THEN ${keyIdIn('id')} END AS id_key,
         CASE WHEN ${IS_ENCRYPTED} THEN ${keyIdIn('key')} END AS order_key
       FROM recloser_entries
       UNION ALL SELECT backlog, 0, ${keyIdIn('result', 2)}, ${keyIdIn('id')}, NULL
       FROM recloser_results WHERE kept_until > @time
     ) AS used GROUP BY used.backlog, data_key, id_key, order_key`,
  ),
);

export const KEY_ROUTINES = { keys: routine({ writes: false, takes: '', gives: 'keys' }, TELL_KEYS), addKeys, keyUses };

type KeyLists = { keys: Record<'key_id' | 'index_id' | 'secret', string>[] };
type UseRow = Record<'data_key' | 'id_key' | 'order_key', string | null> & Pick<KeyUse, 'entries' | 'results'>;

/** `ask` runs a routine, and gives its lists. */
export function keyTable(ask: (name: keyof typeof KEY_ROUTINES, request: object) => Promise<unknown>): KeyTable {
  const recordsIn = (lists: unknown): KeyRecord[] =>
    (lists as KeyLists).keys.map(({ key_id: keyId, index_id: indexId, secret }) => ({ keyId, indexId, secret }));
  return {
    read: () => ask('keys', {}).then(recordsIn),
    add(records) {
      const rows = records.map(({ keyId, indexId, secret }) => ({ key_id: keyId, index_id: indexId, secret }));
      // Writers with one name take turns, and no backlog has this one.
      return ask('addKeys', { name: '', records: rows }).then(recordsIn);
    },
    async uses() {
      const { uses } = (await ask('keyUses', {})) as { uses: (UseRow & { name: string })[] };
      return uses.map((row) => ({
        backlog: row.name,
        dataKey: row.data_key ?? undefined,
        idKey: row.id_key ?? undefined,
        orderKey: row.order_key ?? undefined,
        entries: row.entries,
        results: row.results,
      }));
    },
  };
}
