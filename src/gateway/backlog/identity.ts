// Decides which requests are repeats of one another, which come from one sender, and which must keep their order.
import { createHash, hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { firstValue, headerValue, type RawHeaders } from '../headers.js';
import { isIncidentalToRetry } from '../incidental-headers.js';
import { resourceOf } from '../path.js';
import { hostNameOf } from '../router.js';
import type { RequestHead, StoredRequest } from './stored-request.js';

export const IDEMPOTENCY_KEY = 'idempotency-key';

const LONGEST_KEY = 512;

/** The key of every write under `order: all`. No path is spelt like it. */
const ONE_KEY = '*';

/** Which of a backlog's writes keep their order. It has at most one of the two. */
export interface Ordering {
  /** With `path`, the default, they are the PUTs, PATCHes and DELETEs to one path. */
  readonly order?: 'path' | 'all' | 'none' | undefined;
  /** They are the requests with one value of this header. */
  readonly keyHeader?: string | undefined;
}

/** Headers that a write has and a poll lacks. None says who is asking: a CSRF token goes with a cookie. */
const ONLY_ON_WRITES =
  /^(idempotency-key|prefer|origin|repr-digest|x-[cx]srf-?token|x-http-method-override|x-forwarded-prefix)$/;

/** For a header's name as it was typed: that name in lower case, or false if the header identifies no sender. */
const identifyingNames = new LRUCache<string, string | false>({
  max: 500,
  memoMethod: (name) => !isIncidentalToRetry(name.toLowerCase()) && name.toLowerCase(),
});

/** The client's `Idempotency-Key`, as typed. An empty key is ignored, or all requests with one would count as repeats. */
export function clientKey(headers: RawHeaders): string | undefined {
  const key = headerValue(headers, IDEMPOTENCY_KEY);
  return key === '' || key === '""' ? undefined : key;
}

/**
 * The entry's id, if the client gave a key. It is a digest of the key and of the headers that may identify the sender.
 * An unknown header is included, because that is the safer mistake. Taking two senders for one would lose a request,
 * while taking one sender for two only repeats the request, with its key.
 */
export function entryId({ headers }: StoredRequest): string | undefined {
  return clientKey(headers) === undefined ? undefined : digest(JSON.stringify(identifying(headers)));
}

/**
 * The entry's id, if the sender has put an id of its own in `idHeader`. Each URL has its own ids, since a sender gives an
 * event the same id at every endpoint. A signature has shown who the sender is, and differs in each repeat, so the other
 * headers count only without one.
 */
export function senderEntryId(request: RequestHead, idHeader: string | undefined): string | undefined {
  const { method, path, headers, verified } = request;
  const id = idHeader && headerValue(headers, idHeader.toLowerCase());
  if (!id) return undefined;
  const url = [keyIn(headers, 'host'), headerValue(headers, 'x-forwarded-prefix'), path];
  return digest(JSON.stringify([id, method, url, verified ?? identifying(headers)]));
}

/** Stands for the body of the entry `id`, once that is gone. The id salts it. */
export function bodyDigest(id: string, body: Buffer): string {
  return createHash('sha256').update(id).update(body).digest('hex').slice(0, 32);
}

/**
 * Is the same for the write that became the entry `id`, and for its sender's polls. The id salts it, so the digests
 * of one sender's entries are all different.
 */
export function senderDigest(id: string, headers: RawHeaders): string {
  return digest(JSON.stringify([id, identifying(headers).filter(([name]) => !ONLY_ON_WRITES.test(name))]));
}

/** The headers that may identify a sender, sorted by their names in lower case. Repeats of a header are one list. */
function identifying(headers: RawHeaders): [name: string, value: string][] {
  const values = new Map<string, string>();
  for (let i = 0; i < headers.length; i += 2) {
    const name = identifyingNames.memo(headers[i] as string);
    if (!name) continue;
    const [earlier, value] = [values.get(name), headers[i + 1] as string];
    values.set(name, earlier === undefined ? value : `${earlier}, ${value}`);
  }
  // A host may name a tenant, while its port only tells which of a machine's gateways a retry came through.
  const host = values.get('x-forwarded-host');
  if (host) values.set('x-forwarded-host', host.replace(/:\d+$/, ''));
  return [...values].sort((a, b) => (a[0] < b[0] ? -1 : 1));
}

/** Whether two requests with one id ask for the same thing. */
export function isSameRequest(a: StoredRequest, b: StoredRequest): boolean {
  return a.method === b.method && a.path === b.path && a.body.equals(b.body);
}

/** The key within which a request keeps its order, if it has one. */
export function orderKey({ method, path, headers }: RequestHead, { order, keyHeader }: Ordering): string | undefined {
  if (order === 'all') return ONE_KEY;
  if (order === 'none') return undefined;
  if (keyHeader === undefined && method === 'POST') return undefined;
  const key = keyHeader === undefined ? resourceOf(path) : keyIn(headers, keyHeader.toLowerCase());
  return key ? storedKey(key) : undefined;
}

/** The client's `Host` has become `X-Forwarded-Host`. As in routing, its case and its port make no difference. */
function keyIn(headers: RawHeaders, name: string): string | undefined {
  return name === 'host' ? hostNameOf(firstValue(headers, 'x-forwarded-host')) : headerValue(headers, name);
}

/** A long key is stored as its digest. */
export function storedKey(key: string): string {
  return key.length > LONGEST_KEY ? digest(key) : key;
}

function digest(text: string): string {
  return hash('sha256', text).slice(0, 32);
}
