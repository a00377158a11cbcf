// Whether an action that failed can be run again with another host, with nothing written twice and nothing left out.
import { answerOf, errorIn } from '../http/answer.js';
import { type ErrorFacts, isCausedBy } from '../http/causes.js';
import type { Outcome } from '../http/outcome.js';
import { provesUnsent, unreachedUrl } from '../http/unreached.js';

const DEFAULT_PORTS: Record<string, string> = { 'http:': '80', 'https:': '443' };
const IPV4 = /^\d+(\.\d+){3}$/;

/**
 * Whether the outcome proves that `host` got no request. A failure to connect to somewhere else proves nothing: the
 * host may have answered with a redirect, or the action may have gone on to a database.
 */
export function neverReached(host: string, outcome: Outcome): boolean {
  const error = errorOf(outcome);
  if (!provesUnsent(error)) return false;
  const url = urlOf(host);
  return !url || !isCausedBy(error, (link) => namesAnotherPlace(link, url));
}

/** axios and got read a stream even if they cannot connect. Another host would get the request with an empty body. */
export function spentItsBody(outcome: Outcome): boolean {
  return isCausedBy(errorOf(outcome), (link) => {
    const { config, options } = link as { config?: { data?: unknown }; options?: { body?: unknown } };
    const body = Object(config?.data ?? options?.body);
    return Symbol.asyncIterator in body || 'pipe' in body || 'next' in body;
  });
}

function errorOf(outcome: Outcome): unknown {
  return errorIn(outcome, answerOf(outcome));
}

/** Reads a URL, or an address with a port. Any other host, such as a key in a map, does not say where it is. */
function urlOf(host: string): URL | undefined {
  const text = /^[^/]+:\d+$/.test(host) ? `tcp://${host}` : host;
  return text.includes('://') && URL.canParse(text) ? new URL(text) : undefined;
}

/** Node gives the `hostname` that it could not look up, or the `address` and `port` that it could not connect to. */
function namesAnotherPlace(error: ErrorFacts, url: URL): boolean {
  const unreached = unreachedUrl(error);
  if (unreached) return unreached.host !== new URL(`${unreached.protocol}//${url.host}`).host;
  const { hostname, address, port } = error;
  const ownPort = url.port || DEFAULT_PORTS[url.protocol];
  if (typeof port === 'number' && ownPort && String(port) !== ownPort) return true;
  if (typeof hostname === 'string') return hostname.toLowerCase() !== url.hostname.toLowerCase();
  return typeof address === 'string' && IPV4.test(url.hostname) && address !== url.hostname;
}
