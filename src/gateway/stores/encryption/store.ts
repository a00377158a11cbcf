// `backlogStore.keys`, as a wrapper around a store. The rest of the gateway sees only plain entries.
// `fields.ts` says how each field is stored, and `keyring.ts` which keys are used.
import type { BacklogStorage, BacklogStore, EntryFilter, Selection } from '../../../backlog/store.js';
import { eraseAll } from '../../../backlog/sweeps.js';
import { EncryptedCommits } from './commits.js';
import { Fields } from './fields.js';
import type { Keyring } from './keyring.js';

/** A gateway without keys needs it too, since its store may hold what another has encrypted. */
export function encrypting(store: BacklogStore, keyring: Keyring): Pick<BacklogStore, 'backlog'> {
  return { backlog: (name) => encryptingStorage(store.backlog(name), name, keyring) };
}

function encryptingStorage(storage: BacklogStorage, name: string, keyring: Keyring): BacklogStorage {
  const commits = new EncryptedCommits(storage, () => keyring.refresh());
  const using =
    <Args extends unknown[], Answer>(work: (fields: Fields, ...args: Args) => Promise<Answer>) =>
    async (...args: Args): Promise<Answer> =>
      work(new Fields(name, await keyring.keys()), ...args);

  /** Without an entry's index key, there is no telling whether a new write belongs behind it, or an erasure means it. */
  function refusalOfOrder({ keys }: Fields): Error | undefined {
    const keyId = keys.missing.get(name);
    if (keyId === undefined) return undefined;
    keyring.refresh();
    return new Error(
      `it holds writes whose order cannot be known without the key ${keyId}; ` +
        'add that key to backlogStore.keys, or drop those entries',
    );
  }

  /** Asks under every form of an id, and gives the answers that there are. */
  async function findAll<Found>(fields: Fields, id: string, find: (id: string) => Promise<Found | undefined>) {
    return (await Promise.all(fields.formsOf('id', id).map(find))).filter((found) => found !== undefined);
  }

  /** The entries of a key all have one form of it, since a new one takes that of those ahead. */
  async function storedFilter<Filter extends EntryFilter>(fields: Fields, filter: Filter): Promise<Filter> {
    if (filter.key === undefined) return filter;
    const [first, ...others] = fields.formsOf('key', filter.key);
    for (const key of others) {
      if ((await storage.list({ key, state: undefined, limit: 1 })).entries.length > 0) return { ...filter, key };
    }
    return { ...filter, key: first };
  }

  const change = (action: 'retry' | 'drop') =>
    using(async (fields, selection: Selection) => {
      if (!('id' in selection)) return storage[action](await storedFilter(fields, selection));
      const counts = await findAll(fields, selection.id, (id) => storage[action]({ ...selection, id }));
      return counts.reduce((sum, count) => sum + count, 0);
    });

  return {
    commit: using((fields, batch) => commits.commit(batch, fields, refusalOfOrder(fields))),
    storedAmong: using(async (fields, ids) => {
      const plainIds = new Map(ids.flatMap((id) => fields.formsOf('id', id).map((form) => [form, id])));
      return (await storage.storedAmong([...plainIds.keys()])).map((form) => plainIds.get(form) as string);
    }),
    summary: using(async (fields, id) => {
      const [found] = await findAll(fields, id, storage.summary);
      return found && fields.decryptSummary(found);
    }),
    get: using(async (fields, id, payloadBytes) => {
      // Only a whole payload can be authenticated.
      const bytesToRead = fields.keys.data.length > 0 ? undefined : payloadBytes;
      const [found] = await findAll(fields, id, (form) => storage.get(form, bytesToRead));
      if (!found) return undefined;
      const { format, bytes } = fields.decryptPayload(found.payload, id);
      return { ...fields.decryptSummary(found), payload: { format, bytes: bytes.subarray(0, payloadBytes) } };
    }),
    result: using(async (fields, id) => {
      const all = await findAll(fields, id, storage.result);
      // An id may have been used again since a change of key. Its entry counts, or else its latest delivery.
      const [found] = all.sort((a, b) => (b.deliveredAt ?? Number.MAX_VALUE) - (a.deliveredAt ?? Number.MAX_VALUE));
      if (!found) return undefined;
      const key = fields.decryptLabel('key', found.key);
      if (found.state === 'delivered') return { ...found, key, value: fields.decryptValue(found.value, id) };
      return { ...found, key, ...fields.decryptFailure(found, id) };
    }),
    list: using(async (fields, query) => {
      // A write that is not stored asks by its key whether it may go, and "none" would be a guess.
      const refusal = query.key === undefined ? undefined : refusalOfOrder(fields);
      const { entries, next } = await storage.list(await storedFilter(fields, query));
      if (refusal && entries.length === 0) throw refusal;
      return { entries: entries.map((entry) => fields.decryptSummary(entry)), next };
    }),
    causes: using(async (fields, filter) => storage.causes(await storedFilter(fields, filter))),
    retry: change('retry'),
    drop: change('drop'),
    erase: using(async (fields, selector, next) => {
      if (selector.key === undefined) return storage.erase(selector, next);
      // Results and dead entries keep the form that their key had, so any form may be there.
      let [entries, unassigned] = [0, 0];
      for (const key of fields.formsOf('key', selector.key)) {
        const erased = await eraseAll(storage, { ...selector, key });
        [entries, unassigned] = [entries + erased.entries, erased.unassigned];
      }
      const refusal = entries === 0 && refusalOfOrder(fields);
      if (refusal) throw refusal;
      return { entries, results: 0, unassigned, next: undefined };
    }),
    announce: () => storage.announce?.(),
    partitions: storage.partitions,
    standings: using(async (fields, query) => (await storage.standings(query)).map((each) => fields.decryptGap(each))),
    waiting: storage.waiting,
    pause: storage.pause,
    resume: storage.resume,
  };
}
