// A route with `stripPrefix` hides its path from the service, and tells it in `X-Forwarded-Prefix` instead.
import { headerValue, type RawHeaders } from './headers.js';
import type { RoutePlan } from './plan.js';
import type { Trust } from './trusted-proxies.js';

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
