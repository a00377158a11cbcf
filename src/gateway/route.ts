import type { IncomingMessage } from 'node:http';
import type { RequestBacklog } from './backlog/request-backlog.js';
import type { FallbackReply } from './client/fallback.js';
import { writeHead } from './client/head.js';
import type { Reply } from './client/reply.js';
import { headerValue, type RawHeaders } from './headers.js';
import type { RoutePlan } from './plan.js';
import type { Service } from './service/service.js';
import type { Trust } from './trusted-proxies.js';
import type { Verifier } from './verify/verifier.js';

/** Where a request goes, and what stands in when the service cannot take it. */
export interface Route extends Omit<RoutePlan, 'service' | 'backlog' | 'fallback' | 'verify'> {
  readonly service: Service;
  readonly backlog: RequestBacklog | undefined;
  readonly fallback: FallbackReply | undefined;
  readonly verify: Verifier | undefined;
}

/** A route with `stripPrefix` hides its path from the service, and tells it in this header instead. */
export const FORWARDED_PREFIX = 'x-forwarded-prefix';

// Whole segments only, so that a `Location` that starts with it cannot name a host.
const PREFIX = /^(?:\/[\w!$&'()*+;=:@.%~-]+)+(?=\/?$)/;

/** What a route takes off the front of a request's path, which may be nothing. */
export function strippedBy({ path, stripPrefix }: Pick<RoutePlan, 'path' | 'stripPrefix'>): string {
  return stripPrefix ? path : '';
}

/** What a trusted proxy says that it has already stripped from a request with these headers, which may be nothing. */
export function strippedEarlier(headers: RawHeaders, trust: Trust): string {
  if (trust !== 'proto-and-host') return '';
  return PREFIX.exec(headerValue(headers, FORWARDED_PREFIX) ?? '')?.[0] ?? '';
}

// A browser that opens a page lists this type first.
const WANTS_PAGE = /^text\/html\s*(?:[,;]|$)/i;

/**
 * Whether a browser asks for the page at a stripped prefix, with no slash after it. `rest` is what follows the prefix.
 * A service with no base path is sent `/` for both `/app` and `/app/`, so it cannot tell that a visitor left out the
 * slash. The browser would then resolve the page's `style.css` to `/style.css`, which is outside the route.
 */
export function lacksSlash(request: IncomingMessage, { stripPrefix, service }: Route, rest: string): boolean {
  if (!stripPrefix || rest.startsWith('/') || service.hasBasePath) return false;
  return (request.method === 'GET' || request.method === 'HEAD') && WANTS_PAGE.test(request.headers.accept ?? '');
}

/** The redirect is temporary and not to be kept, since an API client gets the service's answer at the same URL. */
export function slashReply(prefix: string, query: string): Reply {
  const headers = ['Location', `${prefix}/${query}`, 'Cache-Control', 'no-store', 'Content-Length', '0'];
  return { sendTo: (response) => writeHead(response, 302, headers).end() };
}
