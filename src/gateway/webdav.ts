// A WebDAV request names other resources in `Destination` and `If` (RFC 4918 §10). Their URLs follow the request's own.
// With the route `/files` stripped, and the service at http://dav:4000/v2, `https://shop.test/files/a` becomes:
//
//   https://shop.test/a    once the request is routed. A backlog stores this form, which names none of the service's hosts
//   http://dav:4000/v2/a   for each attempt, once the circuit has picked a host
import { RequestError } from './errors.js';
import { firstValue, headerValue, isNamed, type RawHeaders } from './headers.js';
import type { ServiceAddress } from './locations.js';
import { pathOf, underBase } from './path.js';
import type { ServiceRequest } from './service/request.js';

type Head = Pick<ServiceRequest, 'method' | 'headers'>;

/** Gives the new form of a URL. `origin` is empty if the URL is a path alone, and `path` includes the query. */
type Rewrite = (origin: string, path: string) => string;

const ORIGIN_AND_PATH = /^((?:https?:)?\/\/[^/?#]*|(?=\/))(.*)$/is;
// In `If`, a URL in angle brackets names a resource, unless it is in parentheses, where it is a lock's token.
const CONDITIONS_OR_RESOURCE = /\((?:"[^"]*"?|[^")])*\)?|<([^<>]*)>/g;

/** The request's headers, with each URL that points at the gateway rewritten. It copies them only if it has to. */
export function mapResources({ method, headers }: Head, rewrite: Rewrite): RawHeaders {
  let mapped = headers;
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i] as string;
    const isDestination = isNamed(name, 'destination') && hasDestination(method);
    if (!isDestination && !isNamed(name, 'if')) continue;
    const value = headers[i + 1] as string;
    const map = (url: string): string => mapUrl(url, headers, rewrite);
    if (mapped === headers) mapped = [...headers];
    mapped[i + 1] = isDestination
      ? map(value)
      : value.replace(CONDITIONS_OR_RESOURCE, (whole, url?: string) => (url === undefined ? whole : `<${map(url)}>`));
  }
  return mapped;
}

/** The headers of a routed request, with its URLs as the service at this address knows them. */
export function resourcesAt(service: ServiceAddress, request: Head): RawHeaders {
  return mapResources(request, (origin, path) => (origin && ownOrigin(service)) + underBase(service.basePath, path));
}

/** The path and query to which a routed COPY or MOVE writes, in the same form as its own `path`. */
export function destinationOf({ method, headers }: Head): string | undefined {
  return hasDestination(method) ? pathOf(headerValue(headers, 'destination') ?? '') : undefined;
}

/** Whether a COPY or MOVE names another server, which a healthy service declines with 502 (RFC 4918 §9.9.4). */
export function namesOtherServer({ method, headers }: Head): boolean {
  const origin = hasDestination(method) && ORIGIN_AND_PATH.exec(headerValue(headers, 'destination') ?? '')?.[1];
  return Boolean(origin && !isRequestedHost(origin, headers));
}

/** With any other method, a header of that name is an application's own. */
function hasDestination(method: string): boolean {
  return method === 'COPY' || method === 'MOVE';
}

function mapUrl(url: string, headers: RawHeaders, rewrite: Rewrite): string {
  const [, origin, path = ''] = ORIGIN_AND_PATH.exec(url) ?? [];
  if (origin === undefined || (origin !== '' && !isRequestedHost(origin, headers))) return url;
  const mapped = rewrite(origin, path);
  // With its prefix stripped, `/files//a` would name the host `a`.
  if (origin === '' && mapped.startsWith('//')) throw new RequestError('BAD_PATH');
  return mapped;
}

/** A balancer may have dropped the port from `Host`, and have ended TLS. So a host without a port matches any. */
function isRequestedHost(origin: string, headers: RawHeaders): boolean {
  const requested = firstValue(headers, 'x-forwarded-host').toLowerCase();
  const given = origin.slice(origin.indexOf('//') + 2).toLowerCase();
  return (
    requested.replace(/:(?:80|443)$/, '') === given || requested === given || requested === given.replace(/:\d*$/, '')
  );
}

/** A server compares this with the `Host` that it is sent. */
function ownOrigin({ origin, virtualHost }: ServiceAddress): string {
  return virtualHost === undefined ? origin : `${new URL(origin).protocol}//${virtualHost}`;
}
