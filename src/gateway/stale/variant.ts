// Which requests may share an answer.
import { hash } from 'node:crypto';
import { headerValue, type RawHeaders } from '../headers.js';
import { isIncidental, withoutIncidentalPart } from '../incidental-headers.js';
import { isPublic } from './cache-control.js';

/** The requests for its URL that an answer may go to. */
export interface Audience {
  /** Equal for equal audiences. */
  readonly id: string;
  /** If not, the answer is only for the user who asked. */
  readonly isPublic: boolean;
  /** The headers in which a request must equal the one that was answered. */
  readonly vary: readonly string[];
}

/** The audience of most answers, which all their entries share. */
const ONE_USER: Audience = { id: 'user', isPublic: false, vary: [] };

/** The audience of an answer with these headers, or `undefined` for `Vary: *`. */
export function audienceOf(answer: RawHeaders): Audience | undefined {
  const listed = headerValue(answer, 'vary');
  const shared = isPublic(answer);
  if (listed === undefined && !shared) return ONE_USER;
  const vary =
    listed
      ?.toLowerCase()
      .split(',')
      .map((name) => name.trim()) ?? [];
  if (vary.includes('*')) return undefined;
  if (shared) vary.push('x-forwarded-host', 'x-forwarded-proto', 'x-forwarded-prefix');
  // A service that compresses may forget to say so in `Vary`, and not every client can decode the result.
  if (shared && headerValue(answer, 'content-encoding') !== undefined) vary.push('accept-encoding');
  return { id: `${shared} ${vary}`, isPublic: shared, vary };
}

/** One request, as the cache tells it from others. Its keys are hashes, so that the cache holds no credentials. */
export class Variant {
  /** The path and query. */
  readonly url: string;
  /** Equal for the requests of one user for one URL on one route. */
  readonly userKey: string;
  readonly #routeId: number;
  readonly #request: RawHeaders;

  constructor(routeId: number, url: string, request: RawHeaders, ignored: ReadonlySet<string>) {
    this.url = url;
    this.userKey = digest(`user ${routeId} ${delimited(url)}${identityIn(request, ignored)}`);
    this.#routeId = routeId;
    this.#request = request;
  }

  /** The key of the answer that this request may get, among the answers with that audience. */
  keyIn({ id, isPublic, vary }: Audience): string {
    if (vary.length === 0) return this.userKey;
    const values = vary.map((name) => headerValue(this.#request, name));
    return digest(JSON.stringify([isPublic ? [this.#routeId, this.url] : this.userKey, id, values]));
  }
}

/** The headers that may say who is asking, as a text that is the same in whatever order they came. */
function identityIn(request: RawHeaders, ignored: ReadonlySet<string>): string {
  const fields: { readonly name: string; readonly value: string }[] = [];
  for (let i = 0; i < request.length; i += 2) {
    const name = (request[i] as string).toLowerCase();
    if (isIncidental(name) || ignored.has(name)) continue;
    fields.push({ name, value: withoutIncidentalPart(name, request[i + 1] as string) });
  }
  // By name alone, since the order of one header's values has meaning. Any order of names will do, and lengths compare fastest.
  fields.sort(({ name: a }, { name: b }) => a.length - b.length || Number(a > b) - Number(a < b));
  let text = '';
  for (const { name, value } of fields) text += delimited(name) + delimited(value);
  return text;
}

/** With its length in front, so that no text can pass for the end of one part and the start of the next. */
function delimited(text: string): string {
  return `${text.length}:${text}`;
}

function digest(text: string): string {
  return hash('sha256', text, 'base64');
}
