// Which keys a gateway encrypts and searches with. Payloads are simple: the first key encrypts, and any decrypts.
//
// Ids and order keys are harder, since gateways with different lists must find each other's entries. Every key has an
// index key. The store records the order in which it has met the keys, and each older index key encrypted by the newer
// keys. A gateway writes with the index key of its oldest key, and searches with all that it can get:
//
//   keys     payloads   ids and order keys   also searches
//   [A]      A          A                    plain text
//   [B, A]   B          A                    B, plain text
//   [B]      B          B                    A, plain text
//
// So each row finds what its neighbours write, and once A has gone, it reveals nothing that is written afterwards.
import type { KeysView } from '../../../admin/backlog-views.js';
import type { KeyRecord, KeyTable, KeyUse } from '../../../stores/queue/key-routines.js';
import { DataKey, IndexKey } from './ciphers.js';

/** The keys of a gateway at one moment. */
export interface Keys {
  /** As in the config. The first encrypts. */
  readonly data: readonly DataKey[];
  /** The first encrypts. */
  readonly index: readonly IndexKey[];
  /** The backlogs that have order keys which none of these can read, each with the id of a key that could. */
  readonly missing: ReadonlyMap<string, string>;
}

/** Reading the keys again may count all entries. It happens at most this often, and for a twentieth of the time. */
const REFRESH = { shortestGap: 5_000, gapPerDuration: 20 };

export class Keyring {
  readonly #table: KeyTable;
  #data: readonly DataKey[] = [];
  #keys: Promise<Keys> | undefined;
  #refreshAt = 0;

  constructor(table: KeyTable) {
    this.#table = table;
  }

  /** Rejects if the store cannot be asked. The next call then asks again. */
  keys(): Promise<Keys> {
    if (this.#keys) return this.#keys;
    const loading = this.#load();
    loading.catch(() => {
      if (this.#keys === loading) this.#keys = undefined;
    });
    this.#keys = loading;
    return loading;
  }

  /** Everything that starts from now on uses these keys. */
  use(secrets: readonly Buffer[] = []): void {
    const data = secrets.map((secret) => new DataKey(secret));
    if (data.map(({ id }) => id).join() === this.#data.map(({ id }) => id).join()) return;
    this.#data = data;
    this.#keys = undefined;
    // The store learns of them now, for the sake of other gateways. If it is down, the next use tells it.
    void this.keys();
  }

  /** Call it when a key is missing. A move may have brought that key since, or its entries may have gone. */
  refresh(): void {
    if (performance.now() >= this.#refreshAt) this.#keys = undefined;
  }

  /** Counts what each key has encrypted. It reads every entry and result. */
  async view(): Promise<KeysView> {
    const ids = this.#data.map(({ id }) => id);
    const uses = await this.#table.uses();
    const countsOf = (id: string | undefined) => {
      const own = uses.filter(({ dataKey }) => dataKey === id);
      const sum = (field: 'entries' | 'results') => own.reduce((total, use) => total + use[field], 0);
      return { entries: sum('entries'), results: sum('results') };
    };
    const keys = [...new Set([...ids, ...uses.flatMap(({ dataKey }) => dataKey ?? [])])].map((id) => {
      const counts = countsOf(id);
      const position = ids.indexOf(id);
      const ofOlder = counts.entries + counts.results > 0 ? 'needed' : 'unused';
      return { id, state: position < 0 ? 'missing' : position === 0 ? 'encrypts' : ofOlder, ...counts } as const;
    });
    return { keys, unencrypted: countsOf(undefined) };
  }

  async #load(): Promise<Keys> {
    const data = this.#data;
    const began = performance.now();
    this.#refreshAt = Infinity;
    // Of keys that are new to the store, the last in the list counts as the oldest.
    const records = await (data.length > 0
      ? this.#table.add(data.toReversed().map(({ id }) => ({ keyId: id, indexId: id, secret: '' })))
      : this.#table.read());
    const met = records.filter(({ keyId, indexId }) => keyId === indexId).map(({ keyId }) => keyId);
    const oldestFirst = data.toSorted((a, b) => met.indexOf(a.id) - met.indexOf(b.id));
    const index = indexKeysOf(oldestFirst, records);

    const uses = met.some((id) => !data.some((key) => key.id === id)) ? await this.#table.uses() : [];
    const inherited = inheritance(oldestFirst, index, uses);
    if (inherited.length > 0) await this.#table.add(inherited);
    const missing = new Map<string, string>();
    for (const { backlog, orderKey } of uses) {
      if (orderKey !== undefined && !index.some(({ id }) => id === orderKey)) missing.set(backlog, orderKey);
    }
    const now = performance.now();
    this.#refreshAt = now + Math.max(REFRESH.shortestGap, REFRESH.gapPerDuration * (now - began));
    return { data, index, missing };
  }
}

const contextOf = (indexId: string): string => `index key\0${indexId}`;

/** The keys' own index keys, and then those that the store keeps for them. */
function indexKeysOf(keys: readonly DataKey[], records: readonly KeyRecord[]): IndexKey[] {
  const found = new Map(keys.map(({ id, indexSecret }) => [id, new IndexKey(id, indexSecret)]));
  for (const { keyId, indexId, secret } of records) {
    if (found.has(indexId)) continue;
    const hex = keys.find(({ id }) => id === keyId)?.decryptText(secret, contextOf(indexId));
    if (hex) found.set(indexId, new IndexKey(indexId, Buffer.from(hex, 'hex')));
  }
  return [...found.values()];
}

/**
 * What each key needs so that the older ones can go: their index keys. That of a key which has gone already is passed
 * on only while the store uses it, so a search does not grow with every change of key.
 */
function inheritance(
  oldestFirst: readonly DataKey[],
  index: readonly IndexKey[],
  uses: readonly KeyUse[],
): KeyRecord[] {
  const isInUse = ({ id }: IndexKey): boolean => uses.some(({ idKey, orderKey }) => id === idKey || id === orderKey);
  const retired = index.slice(oldestFirst.length).filter(isInUse);
  return oldestFirst.flatMap((key, age) =>
    [...index.slice(0, age), ...retired].map(({ id, secret }) => ({
      keyId: key.id,
      indexId: id,
      secret: key.encryptText(secret.toString('hex'), contextOf(id)),
    })),
  );
}
