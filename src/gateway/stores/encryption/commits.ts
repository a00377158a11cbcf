// Encrypts a backlog's batches, and decrypts their receipts.
import type {
  Added,
  Addition,
  BacklogStorage,
  Batch,
  Claimed,
  Message,
  Payload,
  PayloadKind,
  Receipt,
  ReplayRequest,
  Settlement,
} from '../../../backlog/store.js';
import { keyIdOfBytes } from './ciphers.js';
import { type Fields, splitKind, storedKind } from './fields.js';

export class EncryptedCommits {
  readonly #storage: BacklogStorage;
  readonly #onMissingKey: () => void;
  /** The ids of the entries that are claimed, by `seq`. A settlement has no id, and its text must be bound to one. */
  readonly #claimedIds = new Map<number, string>();
  /** The stored form of each payload that an `exists` gave. A repeat has to send those very bytes. */
  readonly #storedForms = new WeakMap<Payload, Payload>();

  constructor(storage: BacklogStorage, onMissingKey: () => void) {
    this.#storage = storage;
    this.#onMissingKey = onMissingKey;
  }

  /** With `refusal`, additions that have an order key are refused for that reason, and the rest of the batch goes on. */
  async commit(batch: Batch, fields: Fields, refusal: Error | undefined): Promise<Receipt> {
    const { terms, add = [], settle = [] } = batch;
    const refusalOf = ({ key }: Addition): Error | undefined => (key === undefined ? undefined : refusal);
    const receipt = await this.#storage.commit({
      ...batch,
      terms: { ...terms, otherKinds: fields.keys.data.map(({ id }) => storedKind(terms.payloadKind, id)) },
      add: add.filter((each) => !refusalOf(each)).map((each) => this.#encryptAddition(each, terms.payloadKind, fields)),
      settle: settle.map((settlement) => this.#encryptSettlement(settlement, fields)),
      results: batch.results?.map((result) => fields.encryptResult(result)),
      replay: batch.replay?.map((request) => encryptGap(request, fields)),
    });

    for (const { seq } of settle) this.#claimedIds.delete(seq);
    for (const seq of receipt.lost) this.#claimedIds.delete(seq);
    const outcomes = receipt.added.values();
    return {
      ...receipt,
      added: add.map((addition) => {
        const error = refusalOf(addition);
        return error
          ? { status: 'refused', error }
          : this.#decryptAdded(outcomes.next().value as Added, addition, fields);
      }),
      abandoned: receipt.abandoned.map((entry) => this.#decryptClaim(entry, fields)),
      claimed: receipt.claimed.map((entry) => this.#decryptEntry(entry, fields)),
      prefetched: receipt.prefetched.map((entry) => this.#decryptEntry(entry, fields)),
      expired: receipt.expired.map((entry) => fields.decryptSummary(entry)),
      conflicting: receipt.conflicting.map((entry) => fields.decryptSummary(entry)),
      partitions: receipt.partitions.map((view) => fields.decryptGap(view)),
    };
  }

  #encryptAddition(addition: Addition, kind: PayloadKind, fields: Fields): Addition {
    const [id, ...ids] = fields.formsOf('id', addition.id);
    const [key, ...keys] = addition.key === undefined ? [] : fields.formsOf('key', addition.key);
    const payload = this.#storedForms.get(addition.payload) ?? fields.encryptPayload(addition.payload, addition.id);
    return {
      ...addition,
      id,
      key,
      aliases: { ids, keys },
      payload,
      payloadKind: storedKind(kind, keyIdOfBytes(payload.bytes)),
      failedAttempt: addition.failedAttempt && fields.encryptAttempt(addition.failedAttempt, addition.id),
    };
  }

  #encryptSettlement(settlement: Settlement, fields: Fields): Settlement {
    const { seq, result } = settlement;
    if (typeof result !== 'object') return settlement;
    // Without an id, the claim is no longer ours, and the store ignores its settlement.
    return { ...settlement, result: fields.encryptAttempt(result, this.#claimedIds.get(seq) ?? '') };
  }

  #decryptAdded(added: Added, { id, payload: sent }: Addition, fields: Fields): Added {
    if (added.status === 'claimed') this.#claimedIds.set(added.seq, id);
    if (added.status !== 'exists' || fields.keys.data.length === 0) return added;
    const payload = fields.decryptPayload(added.entry.payload, id);
    this.#storedForms.set(payload, added.entry.payload);
    const entry = { ...fields.decryptLabels(added.entry), payload };
    return { ...added, entry, wantsStoredPayload: !this.#storedForms.has(sent) };
  }

  #decryptClaim<Entry extends Claimed>(stored: Entry, fields: Fields): Entry {
    const { id, key } = fields.decryptLabels(stored);
    this.#claimedIds.set(stored.seq, id);
    const { lastError } = fields.decryptFailure(stored.history, id);
    return { ...stored, id, key, history: { ...stored.history, lastError } };
  }

  #decryptEntry(stored: Claimed & Message, fields: Fields): Claimed & Message {
    const entry = this.#decryptClaim(stored, fields);
    const [payloadKind, keyId] = splitKind(stored.payloadKind);
    if (keyId === undefined) return entry;
    const payload = fields.decryptPayload(stored.payload, entry.id);
    if (payload !== stored.payload) return { ...entry, payloadKind, payload };
    this.#onMissingKey();
    return { ...entry, whyUndecrypted: fields.problemOf(keyId) };
  }
}

function encryptGap(request: ReplayRequest, fields: Fields): ReplayRequest {
  const { gap, partition } = request;
  if (typeof gap !== 'object') return request;
  return { ...request, gap: { ...gap, state: fields.encryptText('gap', gap.state, partition) } };
}
