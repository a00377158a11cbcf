// What `Cache-Control` lets an old answer be used for: RFC 9111 §4.2.4 and §5.2, and RFC 5861 §4.
import { headerValue, type RawHeaders } from '../headers.js';

const FORBIDDING = ['no-store', 'private', 'no-cache', 'must-revalidate', 'proxy-revalidate', 's-maxage'];
const DIRECTIVE = /([^\s,=]+)(?:\s*=\s*(?:"([^"]*)"|([^\s,]*)))?/g;
const NO_DIRECTIVES: ReadonlyMap<string, string> = new Map();

/** How old an answer is, and how old it may get. All in milliseconds. */
export interface Lifetime {
  /** Its age on arrival, if it came through another cache. */
  readonly initialAge: number;
  /** The age at which it turns stale. */
  readonly freshFor: number;
  /** How long after that it may still stand in. */
  readonly staleFor: number;
}

/** The lifetime of an answer with these headers, or `undefined` if it may not be kept. */
export function lifetimeOf(answer: RawHeaders): Lifetime | undefined {
  const directives = directivesOf(answer);
  if (FORBIDDING.some((name) => directives.has(name))) return undefined;
  return {
    initialAge: milliseconds(headerValue(answer, 'age')) ?? 0,
    freshFor: milliseconds(directives.get('max-age')) ?? 0,
    staleFor: milliseconds(directives.get('stale-if-error')) ?? Infinity,
  };
}

/** Whether an answer with these headers may go to other users than the one who asked. */
export function isPublic(answer: RawHeaders): boolean {
  // Not `Pragma: public`, which download scripts send along with a user's own files.
  return headerValue(answer, 'cache-control') !== undefined && directivesOf(answer).has('public');
}

/** Whether the answer to a request with these headers may be kept. */
export function allowsKeeping(request: RawHeaders): boolean {
  return !directivesOf(request).has('no-store');
}

/** Whether both the answer and the request allow it to stand in at this age. */
export function allowsStandingIn(request: RawHeaders, { freshFor, staleFor }: Lifetime, age: number): boolean {
  const directives = directivesOf(request);
  if (directives.has('no-store') || directives.has('no-cache')) return false;
  const limit = (name: string) => milliseconds(directives.get(name)) ?? Infinity;
  // A bare `max-stale` takes any age.
  const maxStale = directives.get('max-stale') === '' ? Infinity : limit('max-stale');
  return age < limit('max-age') && age - freshFor < Math.min(staleFor, maxStale, limit('stale-if-error'));
}

function directivesOf(headers: RawHeaders): ReadonlyMap<string, string> {
  const text = headerValue(headers, 'cache-control') ?? headerValue(headers, 'pragma');
  if (text === undefined) return NO_DIRECTIVES;
  const directives = new Map<string, string>();
  for (const [, name = '', quoted, plain] of text.toLowerCase().matchAll(DIRECTIVE)) {
    if (!directives.has(name)) directives.set(name, quoted ?? plain ?? '');
  }
  return directives;
}

/** A value that is not a whole number of seconds counts as 0, so a malformed limit is the strictest one. */
function milliseconds(seconds: string | undefined): number | undefined {
  if (seconds === undefined) return undefined;
  return /^\d{1,15}$/.test(seconds) ? Number(seconds) * 1_000 : 0;
}
