// How each field of a backlog is stored.
//
//   payload, error, answer, result   by the first key, for that field of that entry
//   the replay's gap                 by the first key, since it has hashes of ids
//   id, order key                    by the index key, so that the store can compare them
//   sizes, times, counts, status     as they are, and so is the cause of a failure, such as `HTTP 422`
//
// What was stored in plain text is read as it is.
import type {
  EntrySummary,
  FailedAttempt,
  KeptResult,
  Message,
  PartitionView,
  Payload,
  PayloadKind,
} from '../../../backlog/store.js';
import { keyIdOfBytes, keyIdOfText } from './ciphers.js';
import type { Keys } from './keyring.js';

/** An id that the backlog made up says nothing of its request, and keeps the store's index in order of time. */
const MADE_UP_ID = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[\da-f]{4}-[\da-f]{12}$/;

type Label = 'id' | 'key';
type TextField = 'error' | 'answer' | 'result' | 'gap';

/** Encrypts and decrypts the fields of one backlog. Every `id` that a method takes beside its data is a plain one. */
export class Fields {
  readonly keys: Keys;
  readonly #backlog: string;

  constructor(backlog: string, keys: Keys) {
    this.#backlog = backlog;
    this.keys = keys;
  }

  /** Every form in which an id or an order key may be stored. The first is the one to write, and the last is plain. */
  formsOf(label: Label, text: string): [string, ...string[]] {
    const encrypted = this.#indexKeysFor(label, text).map((key) => key.encryptText(text, this.#context(label)));
    return [...encrypted, text] as string[] as [string, ...string[]];
  }

  encryptLabel(label: Label, text: string): string {
    return this.#indexKeysFor(label, text)[0]?.encryptText(text, this.#context(label)) ?? text;
  }

  /** One that cannot be decrypted is given as it is stored, and still finds its entries. */
  decryptLabel<Text extends string | undefined>(label: Label, stored: Text): string | Text {
    if (stored === undefined) return stored;
    const keyId = keyIdOfText(stored);
    return this.keys.index.find(({ id }) => id === keyId)?.decryptText(stored, this.#context(label)) ?? stored;
  }

  encryptPayload(payload: Payload, id: string): Payload {
    const bytes = this.keys.data[0]?.encrypt(payload.bytes, this.#context('payload', id));
    return bytes ? { format: payload.format, bytes } : payload;
  }

  /** One that is plain, or cannot be decrypted, is given as it is stored. */
  decryptPayload(stored: Payload, id: string): Payload {
    const bytes = this.#dataKey(keyIdOfBytes(stored.bytes))?.decrypt(stored.bytes, this.#context('payload', id));
    return bytes ? { format: stored.format, bytes } : stored;
  }

  encryptText<Text extends string | undefined>(field: TextField, text: Text, id: string): string | Text {
    return text === undefined ? text : (this.keys.data[0]?.encryptText(text, this.#context(field, id)) ?? text);
  }

  /** Gives `undefined` if it cannot be decrypted. */
  decryptText(field: TextField, stored: string | undefined, id: string): string | undefined {
    const keyId = stored && keyIdOfText(stored);
    return keyId ? this.#dataKey(keyId)?.decryptText(stored, this.#context(field, id)) : stored;
  }

  encryptAttempt({ next, failure }: FailedAttempt, id: string): FailedAttempt {
    // That text is our own, and says which key is missing. Every gateway must be able to show it.
    if (failure.kind === 'unreadable') return { next, failure };
    const error = this.encryptText('error', failure.error, id);
    return { next, failure: { ...failure, error, answer: this.encryptText('answer', failure.answer, id) } };
  }

  /** The store parses a result, so the ciphertext goes as a JSON string. */
  encryptResult(kept: KeptResult): KeptResult {
    if (this.keys.data.length === 0) return kept;
    const { id, key, secretKey, result } = kept;
    return {
      ...kept,
      id: this.encryptLabel('id', id),
      key: key && this.encryptLabel('key', key),
      secretKey: secretKey && this.encryptLabel('key', secretKey),
      result: result && JSON.stringify(this.encryptText('result', result, id)),
    };
  }

  decryptValue(stored: unknown, id: string): unknown {
    if (typeof stored !== 'string' || keyIdOfText(stored) === undefined) return stored;
    const json = this.decryptText('result', stored, id);
    return json && JSON.parse(json);
  }

  decryptLabels(stored: Pick<Message, Label>): Pick<Message, Label> {
    return { id: this.decryptLabel('id', stored.id), key: this.decryptLabel('key', stored.key) };
  }

  decryptFailure(stored: Partial<Pick<EntrySummary, 'lastError' | 'answer'>>, id: string) {
    const lastError = stored.lastError && (this.decryptText('error', stored.lastError, id) ?? 'it cannot be decrypted');
    return { lastError, answer: this.decryptText('answer', stored.answer, id) };
  }

  decryptSummary<Summary extends EntrySummary>(stored: Summary): Summary {
    const labels = this.decryptLabels(stored);
    const earlier = stored.errorBeforeExpiry && {
      errorBeforeExpiry: this.decryptText('error', stored.errorBeforeExpiry, labels.id),
    };
    return { ...stored, ...labels, ...this.decryptFailure(stored, labels.id), ...earlier };
  }

  /** A gap that cannot be decrypted is left out. */
  decryptGap<View extends Pick<PartitionView, 'partition' | 'gap'>>(view: View): View {
    const state = this.decryptText('gap', view.gap?.state, view.partition);
    return view.gap ? { ...view, gap: state === undefined ? undefined : { ...view.gap, state } } : view;
  }

  /** Why a payload that `decryptPayload` left as it was cannot be read. */
  problemOf(keyId: string): string {
    return this.#dataKey(keyId)
      ? `it does not match its key ${keyId}, so it has been damaged or altered`
      : `it needs the key ${keyId}; add that to backlogStore.keys`;
  }

  #indexKeysFor(label: Label, text: string): Keys['index'] {
    return label === 'id' && MADE_UP_ID.test(text) ? [] : this.keys.index;
  }

  #dataKey(keyId: string | undefined) {
    return this.keys.data.find(({ id }) => id === keyId);
  }

  #context(field: Label | TextField | 'payload', id = ''): string {
    return `${field}\0${this.#backlog}\0${id}`;
  }
}

/**
 * An encrypted payload's kind names its key, as in `request-1:0a1b2c3d`. A process delivers and expires only the kinds
 * that it knows, so one without that key, or of a release without encryption, leaves the entry alone.
 */
export function storedKind(kind: PayloadKind, keyId: string | undefined): PayloadKind {
  return keyId === undefined ? kind : (`${kind}:${keyId}` as PayloadKind);
}

export function splitKind(stored: PayloadKind): [kind: PayloadKind, keyId: string | undefined] {
  return stored.split(':') as [PayloadKind, string | undefined];
}
