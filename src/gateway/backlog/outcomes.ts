// Tells the sender of a stored request, and nobody else, what became of it.
// While the request is stored, its own headers say who sent it. Once it is delivered they are gone, and its result has
// only a digest of them.
import { LRUCache } from 'lru-cache';
import type { Message } from '../../backlog/store.js';
import type { Backlog, EntryResult } from '../../index.js';
import { RequestError } from '../errors.js';
import type { RawHeaders } from '../headers.js';
import { bodyDigest, senderDigest } from './identity.js';
import { requestIn, tryDecodeRequest } from './stored-request.js';

/** The ids that a gateway makes are UUIDs and digests. The store is not asked about anything else. */
const ID = /^[\da-f-]{32,36}$/;

/** With `max`, the cache would take its whole room at once, which is 220 kB for each backlog that nobody polls. */
const SENDERS_REMEMBERED = { maxSize: 10_000, sizeCalculation: () => 1 };

const WORST_FIRST = ['dead', 'pending', 'delivered'];

/** The digests in a delivered request's result. Only a request with its sender's own id has one of its body. */
interface Kept {
  readonly sender?: string;
  readonly content?: string;
}

/** What is kept with a delivered request's result. Its key is not, since that is a path or a header, and may be secret. */
export function keptOfRequest({ id, payload }: Message): { key: undefined; result: string } {
  const { headers, body, hasSenderId } = requestIn(payload);
  const sender = senderDigest(id, headers);
  return { key: undefined, result: JSON.stringify(hasSenderId ? { sender, content: bodyDigest(id, body) } : sender) };
}

export function keptIn({ value }: EntryResult): Kept {
  return typeof value === 'string' ? { sender: value } : ((value ?? {}) as Kept);
}

/**
 * Finds the outcome for a poll with these headers. Another sender's id is refused exactly as an unknown one is.
 * A sender that has used one idempotency key on two routes has one id in two backlogs, and hears the worse outcome.
 */
export async function findOutcome(all: readonly Outcomes[], id: string, headers: RawHeaders): Promise<EntryResult> {
  const sender = senderDigest(id, headers);
  const found = ID.test(id) ? await Promise.all(all.map((outcomes) => outcomes.find(id, sender))) : [];
  const [worst] = WORST_FIRST.flatMap((state) => found.filter((result) => result?.state === state));
  if (!worst) throw new RequestError('UNKNOWN_REQUEST');
  return worst;
}

type Entries = Pick<Backlog, 'get' | 'result' | 'storage'>;

/** The outcomes of one backlog's requests. */
export class Outcomes {
  readonly #entries: Entries;
  /** The senders of stored requests, by id. Reading a request brings its body along, so that is done only once. */
  readonly #senders = new LRUCache<string, string>(SENDERS_REMEMBERED);
  #lastRead: Promise<unknown> = Promise.resolve();

  constructor(entries: Entries) {
    this.#entries = entries;
  }

  async find(id: string, sender: string): Promise<EntryResult | undefined> {
    if (await this.#lacks(id)) return undefined;
    let result = await this.#entries.result(id);
    if (result && result.state !== 'delivered') {
      const storedBy = this.#senders.get(id) ?? (await this.#readInTurn(id));
      if (storedBy !== undefined) return storedBy === sender ? result : undefined;
      // The request has left the backlog between the two questions.
      result = await this.#entries.result(id);
    }
    return result && keptIn(result).sender === sender ? result : undefined;
  }

  /**
   * A poll asks every backlog, and `result` costs each a commit. A request is on disk before its 202, so a plain read
   * shows which backlogs to leave alone. If that read fails, `result` reports the trouble.
   */
  #lacks(id: string): Promise<boolean> {
    return this.#entries.storage.result(id).then(
      (result) => result === undefined,
      () => false,
    );
  }

  /** Requests are read one at a time, so that a crowd of polls holds only one body in memory. */
  #readInTurn(id: string): Promise<string | undefined> {
    const reading = this.#lastRead.then(() => this.#senders.get(id) ?? this.#readSender(id));
    this.#lastRead = reading.catch(() => {});
    return reading;
  }

  async #readSender(id: string): Promise<string | undefined> {
    const request = tryDecodeRequest((await this.#entries.get(id))?.payload);
    const sender = request && senderDigest(id, request.headers);
    this.#senders.set(id, sender);
    return sender;
  }
}
