// A credential can be in a header or a parameter of any name, so only what is known to be harmless is shown.
import { createHmac, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Redaction } from '../../admin/backlogs/redaction.js';
import { AdminProblem } from '../../admin/http/problem.js';
import type { RawHeaders } from '../headers.js';
import { resourceOf } from '../path.js';
import { storedKey } from './identity.js';
import { bufferOf, tryDecodeRequest } from './stored-request.js';

const REDACTED = '[redacted]';
const FINGERPRINT_SECRET = randomBytes(32);
const FINGERPRINT = /^#[\da-f]{12}$/;

/** A request's head lies within this much of its payload's start. */
const HEAD_BYTES = 64 * 1_024;

/** A fingerprint cannot be turned back into its key, so those that were shown recently are remembered for filters. */
const keysShown = new LRUCache<string, string>({ max: 10_000 });

const HARMLESS_HEADERS = new Set([
  'accept',
  'accept-encoding',
  'accept-language',
  'content-encoding',
  'content-language',
  'content-length',
  'content-type',
  'idempotency-key',
  'if-match',
  'if-none-match',
  'if-unmodified-since',
  'traceparent',
  'user-agent',
  'via',
  'x-correlation-id',
  'x-forwarded-for',
  'x-forwarded-host',
  'x-forwarded-prefix',
  'x-forwarded-proto',
  'x-request-id',
]);

export const REDACTION: Redaction = {
  isGateway: true,
  key: fingerprint,
  keysMeant,
  /** The head of the request. Of the body, only the size is told. */
  payload(payload) {
    const request = tryDecodeRequest(payload);
    if (!request)
      return { notShown: 'Its request is in a format that this gateway cannot read, or needs a key that it lacks.' };
    const { method, path, headers, body } = request;
    return { request: { method, path: redactQuery(path), headers: redactHeaders(headers), bodyBytes: body.length } };
  },
  previewBytes: () => HEAD_BYTES,
  preview(start) {
    const request = tryDecodeRequest(bufferOf(start));
    return request && `${request.method} ${redactQuery(request.path)}`;
  },
};

/** A key may be a header's value. Its fingerprint still shows which entries wait behind a dead one. */
function fingerprint(key: string): string {
  const shown = `#${createHmac('sha256', FINGERPRINT_SECRET).update(key).digest('hex').slice(0, 12)}`;
  keysShown.set(shown, key);
  return shown;
}

/** The text is a fingerprint, the value of a route's key header, or a request's path. */
function keysMeant(text: string): [string, ...string[]] {
  if (!FINGERPRINT.test(text))
    return text.startsWith('/') ? [storedKey(text), storedKey(resourceOf(text))] : [storedKey(text)];
  const key = keysShown.get(text);
  if (key !== undefined) return [key];
  throw new AdminProblem(
    'BAD_REQUEST',
    `This gateway has not shown the key ${text} lately; list the entries again, or give the key itself.`,
  );
}

function redactHeaders(raw: RawHeaders): [name: string, value: string][] {
  const headers: [string, string][] = [];
  for (let i = 0; i < raw.length; i += 2) {
    const name = raw[i] as string;
    headers.push([name, HARMLESS_HEADERS.has(name.toLowerCase()) ? (raw[i + 1] as string) : REDACTED]);
  }
  return headers;
}

/** A parameter that is not plainly `name=value` may itself be the secret, as is a Base64 token that ends in `=`. */
function redactQuery(target: string): string {
  const start = target.indexOf('?') + 1;
  if (start === 0) return target;
  const parameters = target.slice(start).split('&');
  const redacted = parameters.map((parameter) => (/^[^=]+=(?=[^=])/.exec(parameter)?.[0] ?? '') + REDACTED);
  return target.slice(0, start) + redacted.join('&');
}
