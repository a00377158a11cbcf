// Which requests may share an answer. A credential can have any name, so every header counts but the few named here.
import { hash } from 'node:crypto';
import { headerValue, type RawHeaders } from '../headers.js';

const HARMLESS = new Set([
  'b3',
  'cache-control',
  'date',
  'if-modified-since',
  'if-none-match',
  'pragma',
  'priority',
  'request-id',
  'sentry-trace',
  'traceparent',
  'tracestate',
  'user-agent',
  'x-amzn-trace-id',
  'x-b3-parentspanid',
  'x-b3-sampled',
  'x-b3-spanid',
  'x-b3-traceid',
  'x-correlation-id',
  'x-request-id',
]);

/** Equal for the requests of one user for one URL. It is a hash, so that the cache holds no credentials. */
export function variantOf(url: string, request: RawHeaders): string {
  const fields: [name: string, value: string][] = [];
  for (let i = 0; i < request.length; i += 2) {
    const name = (request[i] as string).toLowerCase();
    if (!HARMLESS.has(name)) fields.push([name, request[i + 1] as string]);
  }
  // By name alone: the order of one header's values has meaning.
  fields.sort(([a], [b]) => Number(a > b) - Number(a < b));
  return hash('sha256', JSON.stringify([url, fields]), 'base64');
}

/** The request's values for the harmless headers that the answer's `Vary` names, or `undefined` for `Vary: *`. */
export function variedValues(answer: RawHeaders, request: RawHeaders): string | undefined {
  const vary = headerValue(answer, 'vary');
  if (vary === undefined) return '';
  const names = vary.split(',').map((name) => name.trim().toLowerCase());
  if (names.includes('*')) return undefined;
  return JSON.stringify(names.filter((name) => HARMLESS.has(name)).map((name) => headerValue(request, name)));
}
