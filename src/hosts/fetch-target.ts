// Where `protectFetch` sends a request, if its circuit has hosts: the URL's path and query go after the picked host.
import type { FetchTarget } from '../circuit/host-link.js';
import type { Pool } from './pool.js';

/** A relative URL is read against this, and then loses it. */
const PLACEHOLDER = 'http://host.invalid';

/** What a `Request` holds besides its URL, its body and its signal. */
const REQUEST_FIELDS = [
  'method',
  'headers',
  'cache',
  'credentials',
  'integrity',
  'keepalive',
  'mode',
  'redirect',
  'referrer',
  'referrerPolicy',
] as const;

/** `request` is the call's first argument, if that is a `Request`. With `usesBody`, its body is the one to send. */
export function fetchTarget(pool: Pool, url: string, request: Request | undefined, usesBody: boolean): FetchTarget {
  const path = pathOf(pool, new URL(url, PLACEHOLDER));
  const fields = request && Object.fromEntries(REQUEST_FIELDS.map((name) => [name, request[name]]));
  return {
    urlAt: (host) => host.replace(/\/$/, '') + path,
    init: async () => ({ ...fields, ...(usesBody && (await bodyOf(request as Request))) }),
  };
}

/** What follows the host in `url`. A host may have a path of its own, as `https://eu.example.com/v1` does. */
function pathOf(pool: Pool, { origin, pathname, search }: URL): string {
  for (let end = pathname.length; end > 0; end = pathname.lastIndexOf('/', end - 1)) {
    const start = origin + pathname.slice(0, end);
    if (pool.has(start) || pool.has(`${start}/`)) return pathname.slice(end) + search;
  }
  return pathname + search;
}

/** A `Request` shows any body as a stream. One that was given whole is read back, so that it keeps its length. */
async function bodyOf(request: Request): Promise<RequestInit> {
  const copy = request.clone();
  let whole: Request;
  try {
    // The standard refuses this mode for a body that was given as a stream. Nothing else tells the two apart.
    whole = new Request(copy, { method: 'POST', mode: 'no-cors' });
  } catch {
    return { body: copy.body, duplex: 'half' };
  }
  return { body: await whole.arrayBuffer() };
}
