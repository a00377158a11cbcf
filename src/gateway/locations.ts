// A service writes its own address and base path into redirects and links, and the gateway's clients know neither.
// With the service at http://orders:4000/v2, both `http://orders:4000/v2/a` and `/v2/a` become `/a`.
// On a route that strips the prefix `/api`, they become `/api/a`.
// A path alone is right for every client, whatever name it has for the gateway, so redirects get one.
// But many clients pass a link straight to their HTTP library, so a link that had a host gets the gateway's.
import { unescape as percentDecode } from 'node:querystring';
import { firstValue, isNamed, type RawHeaders } from './headers.js';
import { climbsOut } from './path.js';
import type { ServiceRequest } from './service/request.js';
import type { Upstream } from './service/upstream.js';

const REFRESH = /^([\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(['"]?))(.*?)(\2)$/i;
const QUOTED_OR_LINK = /"(?:[^"\\]|\\.)*"?|<([^<>]*)>/g;
const HAS_HOST = /^\s*(?:https?:)?\/\//i;
// Not parsed as a URL, which would change the bytes of the path and the query.
const URL_PARTS = /^((?:https?:)?\/\/[^/\\?#]*)?([^?#]*)(.*)$/is;
// A browser reads a backslash as a slash, and drops tabs.
const READS_AS_HOST = /^\/\t*[/\\]/;
const RELATIVE_PATH = /^[^\s/\\:?#]+(?:[/?#]|$)/;
const ROOT = /^\/(?:\?|$)/;

/** What a service takes for its own address. */
export interface ServiceAddress extends Pick<Upstream, 'origin' | 'basePath'> {
  /** The `Host` that it is sent, if that is not its URL's. */
  readonly virtualHost?: string | undefined;
}

type SentRequest = Pick<ServiceRequest, 'path' | 'headers' | 'prefix'>;

type MapValue = (value: string, service: ServiceAddress, sent: SentRequest) => string;

/** The headers that hold URLs. A list, since comparing lengths is quicker than hashing each name. */
const URL_HEADERS: readonly (readonly [key: string, map: MapValue])[] = [
  ['location', gatewayUrl],
  ['content-location', gatewayUrl],
  ['refresh', mapRefresh],
  ['link', mapLinks],
  // Where to poll for a long-running operation.
  ['operation-location', gatewayLink],
  ['azure-asyncoperation', gatewayLink],
];

/** Rewrites, in place, the URLs in the headers of the answer to `sent`. */
export function mapLocations(answer: RawHeaders, service: ServiceAddress, sent: SentRequest): void {
  for (let i = 0; i < answer.length; i += 2) {
    for (const header of URL_HEADERS) {
      if (isNamed(answer[i] as string, header[0])) answer[i + 1] = header[1](answer[i + 1] as string, service, sent);
    }
  }
}

function mapRefresh(value: string, service: ServiceAddress, sent: SentRequest): string {
  return value.replace(REFRESH, (_, start, quote, url) => start + gatewayUrl(url, service, sent) + quote);
}

/** RFC 8288 §3: each link's URL is in angle brackets, and a quoted parameter may hold anything. */
function mapLinks(value: string, service: ServiceAddress, sent: SentRequest): string {
  return value.replace(QUOTED_OR_LINK, (whole, url?: string) =>
    url === undefined ? whole : `<${gatewayLink(url, service, sent)}>`,
  );
}

/** As `gatewayUrl`, but a URL that had a host gets the scheme and host that the client asked for. */
function gatewayLink(url: string, service: ServiceAddress, sent: SentRequest): string {
  const mapped = gatewayUrl(url, service, sent);
  if (!HAS_HOST.test(url) || HAS_HOST.test(mapped)) return mapped;
  const scheme = firstValue(sent.headers, 'x-forwarded-proto').replace(/^ws/i, 'http');
  const gateway = `${scheme}://${firstValue(sent.headers, 'x-forwarded-host')}`;
  return URL.canParse(gateway) ? new URL(gateway).origin + mapped : mapped;
}

/** What a client of the gateway must ask for to reach `url`. It is `url` itself if the gateway does not lead there. */
function gatewayUrl(url: string, service: ServiceAddress, sent: SentRequest): string {
  const [, origin = '', servicePath = '', query = ''] = URL_PARTS.exec(url.trim()) ?? [];
  if (origin === '' && servicePath === '') return url;
  // A client that asked for `/api`, with no slash at the end, would resolve the root's `login` to `/login`.
  const isFromRoot = sent.prefix && service.basePath === '' && ROOT.test(sent.path);
  if (isFromRoot && RELATIVE_PATH.test(url) && !climbsOut(url)) return `${sent.prefix}/${url}`;
  const path = gatewayPath(servicePath, service.basePath, sent);
  if (path === undefined) return url;
  // The scheme stays, since this may be the redirect from http to https.
  if (origin !== '' && namesGateway(origin, sent.headers) && !isOwnScheme(origin, service, sent.headers)) {
    return service.basePath === '' && !sent.prefix ? url : origin + path + query;
  }
  if (origin !== '' && !namesService(origin, service, sent.headers)) return url;
  // `//x` would send the client to the host x. `/.//x` resolves to the path `//x`.
  return (READS_AS_HOST.test(path) ? '/.' : '') + path + query;
}

/**
 * The client's path for one that the service wrote, if it has one.
 * A service that reads `X-Forwarded-Prefix` has put the prefix in already, so that is not done twice. But the service's
 * own paths may also start with the prefix. If the request's does, as when `/users/users` is sent as `/users`, then
 * `/users/1` is taken for the service's own, and only `/users/users/1` for one that has the prefix.
 */
function gatewayPath(written: string, basePath: string, { path: asked, prefix = '' }: SentRequest): string | undefined {
  const unprefixed = prefix === '' ? undefined : after(prefix, written);
  const ownPathsHavePrefix = unprefixed !== undefined && after(prefix, basePath + asked.split('?', 1)[0]) !== undefined;
  const hasPrefix = unprefixed !== undefined && (!ownPathsHavePrefix || after(prefix, unprefixed) !== undefined);
  const rest = hasPrefix ? (after(basePath, unprefixed) ?? unprefixed) : after(basePath, written);
  if (rest === undefined || (basePath + prefix !== '' && climbsOut(rest))) return undefined;
  return prefix + rest || '/';
}

/** The rest of `path`, if it starts with all the segments of `start`. The rest is empty, or begins with a slash. */
function after(start: string, path: string): string | undefined {
  const wanted = start.split('/');
  const segments = path.split('/');
  const matches = wanted.every((segment, index) => percentDecode(segment) === percentDecode(segments[index] ?? ''));
  return matches ? ['', ...segments.slice(wanted.length)].join('/') : undefined;
}

/** Many frameworks join the `Host` that they got to the scheme in `X-Forwarded-Proto`, so that form counts too. */
function namesService(origin: string, service: ServiceAddress, sent: RawHeaders): boolean {
  const { protocol, host } = new URL(service.origin);
  const schemes = [protocol, `${firstValue(sent, 'x-forwarded-proto')}:`];
  const hosts = [host, service.virtualHost ?? host];
  return schemes.some((scheme) => hosts.some((each) => isSameOrigin(origin, `${scheme}//${each}`)));
}

/** A service that reads `X-Forwarded-Host` gets the host right, but still adds its base path. */
function namesGateway(origin: string, sent: RawHeaders): boolean {
  const host = firstValue(sent, 'x-forwarded-host');
  return ['http:', 'https:'].some((scheme) => isSameOrigin(origin, `${scheme}//${host}`));
}

/** A plain service that is sent the client's `Host` may join that to `http:`, which would take the client off TLS. */
function isOwnScheme(origin: string, service: ServiceAddress, sent: RawHeaders): boolean {
  if (service.virtualHost === undefined || !service.origin.startsWith('http:')) return false;
  return (
    /^(?:https|wss)$/i.test(firstValue(sent, 'x-forwarded-proto')) &&
    /^http:/i.test(origin) &&
    namesService(origin, service, sent)
  );
}

/** `given` may lack its scheme. Case and a default port make no difference. */
function isSameOrigin(given: string, known: string): boolean {
  return URL.canParse(given, known) && new URL(given, known).origin === new URL(known).origin;
}
