// A credential can be in a header or a parameter of any name, so only what is known to be harmless is shown.
import { createHmac, randomBytes } from 'node:crypto';
import type { EntryView } from '../../admin/backlog-views.js';
import type { Redaction } from '../../admin/backlogs.js';
import type { Entry, EntrySummary } from '../../index.js';
import { UnknownFormatError } from '../errors.js';
import type { RawHeaders } from '../headers.js';
import { decodeRequest } from './stored-request.js';

const REDACTED = '[redacted]';
const FINGERPRINT_SECRET = randomBytes(32);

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
  'x-correlation-id',
  'x-forwarded-for',
  'x-forwarded-host',
  'x-forwarded-proto',
  'x-request-id',
]);

export const REDACTION: Redaction = { summary: redactSummary, entry: redactEntry };

/** Copies each field by name, so that a payload is never copied by accident. */
function redactSummary({ id, key, state, bytes, age, attempts, lastError, revision }: EntrySummary): EntrySummary {
  return { id, key: key && fingerprint(key), state, bytes, age, attempts, lastError, revision };
}

/** An entry with the head of its request. Of the body, only the size is told. */
function redactEntry(entry: Entry<unknown>): EntryView {
  try {
    const { method, path, headers, body } = decodeRequest(entry.payload);
    const request = { method, path: redactQuery(path), headers: redactHeaders(headers), bodyBytes: body.length };
    return { ...redactSummary(entry), request };
  } catch (error) {
    if (error instanceof UnknownFormatError) return redactSummary(entry);
    throw error;
  }
}

/** A key may be a header's value. Its fingerprint still shows which entries wait behind a dead one. */
function fingerprint(key: string): string {
  return `#${createHmac('sha256', FINGERPRINT_SECRET).update(key).digest('hex').slice(0, 8)}`;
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
