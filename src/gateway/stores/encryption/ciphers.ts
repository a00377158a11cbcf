// The two ciphers of a store. Each takes a `context`, which says what the data is and whose. The context is not stored,
// and decryption fails under any other, so a ciphertext cannot be moved to another entry or column.
import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes, timingSafeEqual } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { ENCRYPTED_TEXT } from '../../../stores/queue/key-routines.js';

/** The first byte of a ciphertext. No format of a stored request starts with it. */
const MARK = 0xe1;

const ID_BYTES = 4;
const SALT_BYTES = 16;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const SALT_START = 1 + ID_BYTES;
const NONCE_START = SALT_START + SALT_BYTES;
const HEAD_BYTES = NONCE_START + NONCE_BYTES;

/** A subkey encrypts about this much. AES-GCM's bounds are far above it, however short or long the messages are. */
const BYTES_PER_SUBKEY = 2 ** 30;

function derive(secret: Uint8Array, purpose: string, salt: Uint8Array | string = ''): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, salt, `recloser ${purpose}`, 32));
}

const toText = (id: string, bytes: Buffer): string => `${ENCRYPTED_TEXT}${id}.${bytes.toString('base64url')}`;
const TEXT_HEAD = ENCRYPTED_TEXT.length + 2 * ID_BYTES + 1;
const fromText = (text: string): Buffer => Buffer.from(text.slice(TEXT_HEAD), 'base64url');

/** The id of the key that has encrypted this text, if one has. */
export function keyIdOfText(text: string): string | undefined {
  return text.startsWith(ENCRYPTED_TEXT) ? text.slice(ENCRYPTED_TEXT.length, TEXT_HEAD - 1) : undefined;
}

/** The id of the key that has encrypted these bytes, if one has. */
export function keyIdOfBytes(bytes: Uint8Array): string | undefined {
  return bytes[0] === MARK ? Buffer.from(bytes.subarray(1, SALT_START)).toString('hex') : undefined;
}

/**
 * One of `backlogStore.keys`. It encrypts with AES-256-GCM, as: mark, key id, salt, nonce, ciphertext, tag.
 *
 * With random nonces, one key is good for 2^32 messages, which a busy gateway stores in two weeks. So the key itself
 * encrypts nothing. Each process derives a subkey from a random salt, counts its nonces, and renews it from time to time.
 */
export class DataKey {
  /** It names the key in the store and to operators, and tells nothing of it. */
  readonly id: string;
  /** The secret of this key's `IndexKey`. */
  readonly indexSecret: Buffer;
  readonly #secret: Buffer;
  readonly #subkeys = new LRUCache<string, Buffer>({
    max: 1_000,
    memoMethod: (salt) => derive(this.#secret, 'data', Buffer.from(salt, 'hex')),
  });
  #current: { readonly head: Buffer; readonly subkey: Buffer; messages: number; bytes: number } | undefined;

  constructor(secret: Buffer) {
    this.#secret = secret;
    this.id = derive(secret, 'id').toString('hex', 0, ID_BYTES);
    this.indexSecret = derive(secret, 'index');
  }

  encrypt(plain: Uint8Array, context: string): Buffer {
    if (!this.#current || this.#current.bytes >= BYTES_PER_SUBKEY) {
      const salt = randomBytes(SALT_BYTES);
      const head = Buffer.concat([Buffer.of(MARK), Buffer.from(this.id, 'hex'), salt], HEAD_BYTES);
      this.#current = { head, subkey: this.#subkeys.memo(salt.toString('hex')), messages: 0, bytes: 0 };
    }
    const { head, subkey } = this.#current;
    head.writeUInt32BE(this.#current.messages++, HEAD_BYTES - 4);
    this.#current.bytes += HEAD_BYTES + plain.length;
    const cipher = createCipheriv('aes-256-gcm', subkey, head.subarray(NONCE_START)).setAAD(Buffer.from(context));
    return Buffer.concat([head, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  /** Gives `undefined` for anything that `encrypt` did not make with this key and context. */
  decrypt(stored: Uint8Array, context: string): Buffer | undefined {
    if (stored.length < HEAD_BYTES + TAG_BYTES) return undefined;
    const subkey = this.#subkeys.memo(Buffer.from(stored.subarray(SALT_START, NONCE_START)).toString('hex'));
    const decipher = createDecipheriv('aes-256-gcm', subkey, stored.subarray(NONCE_START, HEAD_BYTES));
    decipher.setAAD(Buffer.from(context)).setAuthTag(stored.subarray(-TAG_BYTES));
    const plain = decipher.update(stored.subarray(HEAD_BYTES, -TAG_BYTES));
    try {
      decipher.final();
      return plain;
    } catch {
      return undefined;
    }
  }

  encryptText(text: string, context: string): string {
    return toText(this.id, this.encrypt(Buffer.from(text), context));
  }

  decryptText(stored: string, context: string): string | undefined {
    return this.decrypt(fromText(stored), context)?.toString();
  }
}

const IV_BYTES = 16;

/**
 * Encrypts what the store has to compare: ids and order keys. So one text in one context always has one ciphertext.
 * This is the SIV construction: an HMAC of the context and the text is both the tag and the IV of AES-256-CTR.
 */
export class IndexKey {
  /** That of the `DataKey` from which it comes. */
  readonly id: string;
  readonly secret: Buffer;
  readonly #macKey: Buffer;
  readonly #cipherKey: Buffer;

  constructor(id: string, secret: Buffer) {
    this.id = id;
    this.secret = secret;
    this.#macKey = derive(secret, 'index mac');
    this.#cipherKey = derive(secret, 'index cipher');
  }

  encryptText(text: string, context: string): string {
    const iv = this.#ivOf(text, context);
    return toText(this.id, Buffer.concat([iv, this.#flip(Buffer.from(text), iv)]));
  }

  decryptText(stored: string, context: string): string | undefined {
    const bytes = fromText(stored);
    if (bytes.length < IV_BYTES) return undefined;
    const iv = bytes.subarray(0, IV_BYTES);
    const text = this.#flip(bytes.subarray(IV_BYTES), iv).toString();
    return timingSafeEqual(iv, this.#ivOf(text, context)) ? text : undefined;
  }

  #ivOf(text: string, context: string): Buffer {
    return createHmac('sha256', this.#macKey).update(`${context}\0${text}`).digest().subarray(0, IV_BYTES);
  }

  /** In CTR mode, encrypting and decrypting are one operation. */
  #flip(bytes: Buffer, iv: Buffer): Buffer {
    return createCipheriv('aes-256-ctr', this.#cipherKey, iv).update(bytes);
  }
}
