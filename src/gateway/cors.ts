// Lets pages on other origins use a route. The gateway does all of CORS for such a route, in the service's place: it
// must answer preflights during an outage, and what a preflight promises must hold for the answer that follows.
import type { IncomingMessage } from 'node:http';
import { writeHead } from './client/head.js';
import type { Reply } from './client/reply.js';
import { RequestError } from './errors.js';
import type { RawHeaders } from './headers.js';

/** Which pages may read a route's answers. */
export interface CorsPolicy {
  /** Each is an origin as browsers send it, a pattern such as `https://*.example.com`, or `*` for all. */
  readonly origins: readonly string[];
  /** Whether pages may send cookies. It never goes with the origin `*`. */
  readonly credentials?: boolean | undefined;
  /** Headers that pages may read, besides the gateway's own and those that the service exposes. */
  readonly exposeHeaders?: readonly string[] | undefined;
  /** For how many milliseconds a browser may reuse the answer to a preflight. */
  readonly maxAge?: number | undefined;
}

const ALWAYS_EXPOSED = ['Location', 'Retry-After', 'Recloser-Source'];
const DEFAULT_MAX_AGE = 600_000;
const SUBDOMAINS = /^[\w-]+(?:\.[\w-]+)*$/;

/** If the request is a preflight, the method that it asks about. */
export function preflightMethod({ method, headers }: IncomingMessage): string | undefined {
  return method === 'OPTIONS' && headers.origin !== undefined ? headers['access-control-request-method'] : undefined;
}

/** Allows the method and the headers that an allowed origin asks for. `withCors` adds the origin. */
export function preflightReply(policy: CorsPolicy, { headers: asked }: IncomingMessage): Reply {
  if (allowedOrigin(policy, asked.origin) === undefined) throw new RequestError('ORIGIN_NOT_ALLOWED');
  const names = asked['access-control-request-headers'];
  const headers = ['Access-Control-Allow-Methods', asked['access-control-request-method'] as string];
  if (names) headers.push('Access-Control-Allow-Headers', names);
  headers.push('Access-Control-Max-Age', String(Math.floor((policy.maxAge ?? DEFAULT_MAX_AGE) / 1_000)));
  headers.push('Vary', 'Access-Control-Request-Method, Access-Control-Request-Headers');
  return { sendTo: (response) => writeHead(response, 204, headers).end() };
}

/** A copy of an answer's headers, in which the policy alone says whether a page on `origin` may read it. */
export function withCors(answer: RawHeaders, policy: CorsPolicy, origin: string | undefined): RawHeaders {
  const others: RawHeaders = [];
  const vary: string[] = [];
  const exposed = [...ALWAYS_EXPOSED, ...(policy.exposeHeaders ?? [])];
  for (let i = 0; i < answer.length; i += 2) {
    const name = answer[i] as string;
    const value = answer[i + 1] as string;
    const key = name.toLowerCase();
    if (key === 'vary') vary.push(value);
    else if (key === 'access-control-expose-headers') exposed.push(value);
    else if (key !== 'access-control-allow-origin' && key !== 'access-control-allow-credentials') {
      others.push(name, value);
    }
  }
  // An answer that allows no origin varies too, or a cache would give it to a page that is allowed.
  const headers = ['Vary', uniqueList([...vary, 'Origin'])];
  const allowed = allowedOrigin(policy, origin);
  if (allowed !== undefined) {
    headers.push('Access-Control-Allow-Origin', allowed, 'Access-Control-Expose-Headers', uniqueList(exposed));
    if (policy.credentials) headers.push('Access-Control-Allow-Credentials', 'true');
  }
  return headers.concat(others);
}

/**
 * The policy for a 202's `Location`, which belongs to no route. A page may ask there if it may write to some backlog,
 * and with cookies if it may write with them. It still learns only of its own sender's requests.
 */
export function outcomesPolicy(
  routes: readonly { readonly backlog: unknown; readonly cors?: CorsPolicy | undefined }[],
  origin: string | undefined,
): CorsPolicy | undefined {
  const policies = routes.flatMap(({ backlog, cors }) => (backlog && cors ? [cors] : []));
  const allowing = policies.filter((policy) => allowedOrigin(policy, origin) !== undefined);
  return allowing.find(({ credentials }) => credentials) ?? allowing[0] ?? policies[0];
}

/** The value of `Access-Control-Allow-Origin`, if the origin is allowed. */
function allowedOrigin({ origins }: CorsPolicy, origin: string | undefined): string | undefined {
  if (origins.includes('*')) return '*';
  return origin !== undefined && origins.some((pattern) => matches(pattern, origin)) ? origin : undefined;
}

function matches(pattern: string, origin: string): boolean {
  if (!pattern.includes('*')) return pattern === origin;
  const [scheme, domain] = pattern.split('*') as [string, string];
  const subdomains = origin.slice(scheme.length, -domain.length);
  return origin.startsWith(scheme) && origin.endsWith(domain) && SUBDOMAINS.test(subdomains);
}

/** Joins lists of headers' names, leaving out the repeats. */
function uniqueList(lists: readonly string[]): string {
  const names = lists.flatMap((list) => list.split(',')).map((name) => name.trim());
  return [...new Map(names.filter(Boolean).map((name) => [name.toLowerCase(), name])).values()].join(', ');
}
