// A service writes its own address and base path into redirects, and the gateway's clients know neither.
// With the service at http://orders:4000/v2, both `http://orders:4000/v2/a` and `/v2/a` become `/a`.
// A path alone is right for every client, whatever name it has for the gateway, so a stale answer can keep it.
import { unescape as percentDecode } from 'node:querystring';
import { headerValue, type RawHeaders } from './headers.js';
import { climbsOut } from './path.js';
import type { Upstream } from './service/upstream.js';

const HOLDS_URL = /^(?:location|content-location|refresh)$/i;
const REFRESH = /^([\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(['"]?))(.*?)(\2)$/i;
// Not parsed as a URL, which would change the bytes of the path and the query.
const URL_PARTS = /^((?:https?:)?\/\/[^/\\?#]*)?([^?#]*)(.*)$/is;
// A browser reads a backslash as a slash, and drops tabs.
const READS_AS_HOST = /^\/\t*[/\\]/;

/** What a service takes for its own address. */
export interface ServiceAddress extends Pick<Upstream, 'origin' | 'basePath'> {
  /** The `Host` that it is sent, if that is not its URL's. */
  readonly virtualHost?: string | undefined;
}

/** Rewrites, in place, the URLs in an answer's headers. `sent` is the headers of the request that it answers. */
export function mapLocations(answer: RawHeaders, service: ServiceAddress, sent: RawHeaders): void {
  for (let i = 0; i < answer.length; i += 2) {
    const name = answer[i] as string;
    if (!HOLDS_URL.test(name)) continue;
    const value = answer[i + 1] as string;
    answer[i + 1] =
      name.toLowerCase() === 'refresh'
        ? value.replace(REFRESH, (_, start, quote, url) => start + gatewayUrl(url, service, sent) + quote)
        : gatewayUrl(value, service, sent);
  }
}

/** What a client of the gateway must ask for to reach `url`. It is `url` itself if the gateway does not lead there. */
function gatewayUrl(url: string, service: ServiceAddress, sent: RawHeaders): string {
  const [, origin = '', servicePath = '', query = ''] = URL_PARTS.exec(url.trim()) ?? [];
  const path = withinBase(origin && !servicePath ? '/' : servicePath, service.basePath);
  if (path === undefined) return url;
  // The scheme stays, since this may be the redirect from http to https.
  if (origin !== '' && namesGateway(origin, sent)) return service.basePath === '' ? url : origin + path + query;
  if (origin !== '' && !namesService(origin, service, sent)) return url;
  // `//x` would send the client to the host x. `/.//x` resolves to the path `//x`.
  return (READS_AS_HOST.test(path) ? '/.' : '') + path + query;
}

/** The rest of `path` after `basePath`, if it is an absolute path that starts with all of those segments. */
function withinBase(path: string, basePath: string): string | undefined {
  if (!path.startsWith('/')) return undefined;
  const base = basePath.split('/');
  const segments = path.split('/');
  if (!base.every((segment, index) => percentDecode(segment) === percentDecode(segments[index] ?? '')))
    return undefined;
  const rest = `/${segments.slice(base.length).join('/')}`;
  return basePath !== '' && climbsOut(rest) ? undefined : rest;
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

/** `given` may lack its scheme. Case and a default port make no difference. */
function isSameOrigin(given: string, known: string): boolean {
  return URL.canParse(given, known) && new URL(given, known).origin === new URL(known).origin;
}

function firstValue(headers: RawHeaders, key: string): string {
  return headerValue(headers, key)?.split(',')[0]?.trim() ?? '';
}
