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

/** The audience of an answer with these headers, or `undefined` for `Vary: *`. */
export function audienceOf(answer: RawHeaders): Audience | undefined {
  const listed = headerValue(answer, 'vary')?.toLowerCase().split(',') ?? [];
  const vary = listed.map((name) => name.trim());
  if (vary.includes('*')) return undefined;
  const shared = isPublic(answer);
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
    const fields: [name: string, value: string][] = [];
    for (let i = 0; i < request.length; i += 2) {
      const name = (request[i] as string).toLowerCase();
      if (isIncidental(name) || ignored.has(name)) continue;
      fields.push([name, withoutIncidentalPart(name, request[i + 1] as string)]);
    }
    // By name alone: the order of one header's values has meaning.
    fields.sort(([a], [b]) => Number(a > b) - Number(a < b));
    this.url = url;
    this.userKey = digest([routeId, url, fields]);
    this.#routeId = routeId;
    this.#request = request;
  }

  /** The key of the answer that this request may get, among the answers with that audience. */
  keyIn({ id, isPublic, vary }: Audience): string {
    if (vary.length === 0) return this.userKey;
    const values = vary.map((name) => headerValue(this.#request, name));
    return digest([isPublic ? [this.#routeId, this.url] : this.userKey, id, values]);
  }
}

function digest(parts: readonly unknown[]): string {
  return hash('sha256', JSON.stringify(parts), 'base64');
}
