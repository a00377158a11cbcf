// When fetch follows a redirect and cannot connect, its error is the same as if the first request had never been sent.
// For example, a host that is shutting down takes a POST, answers 303, and refuses the connection for the GET. The POST
// must not go to another host then. So a write's first redirect is followed here, by the rules of the Fetch standard.
import { discardResponse } from '../http/discard.js';

const REDIRECTS = [301, 302, 303, 307, 308];
const BODY_HEADERS = ['content-encoding', 'content-language', 'content-length', 'content-location', 'content-type'];
const HEADERS_FOR_ONE_ORIGIN = ['authorization', 'proxy-authorization', 'cookie', 'host'];

/** Does what `send(url, init)` does, and calls `onAnswer` as soon as the host has answered, even with a redirect. */
export async function sendWrite(
  send: typeof fetch,
  url: string,
  init: RequestInit,
  onAnswer: () => void,
): Promise<Response> {
  // A browser hides where a redirect leads. Its errors never prove that a request was not sent, so nothing is repeated.
  const isBrowser = !('process' in globalThis);
  if (isBrowser || init.integrity || (init.redirect ?? 'follow') !== 'follow') return send(url, init);

  const first = await send(url, { ...init, redirect: 'manual' });
  onAnswer();
  const location = REDIRECTS.includes(first.status) ? first.headers.get('location') : null;
  if (location === null) return first;
  discardResponse(first);

  const next = URL.canParse(location, url) ? new URL(location, url) : undefined;
  if (!next || !/^https?:$/.test(next.protocol)) throw failed('The redirect does not lead to an HTTP URL');
  const becomesGet = first.status === 303 || (first.status < 303 && init.method?.toUpperCase() === 'POST');
  if (!becomesGet && Symbol.asyncIterator in Object(init.body)) throw failed('A stream cannot follow a redirect');
  const headers = new Headers(init.headers);
  if (becomesGet) for (const name of BODY_HEADERS) headers.delete(name);
  if (next.origin !== new URL(url).origin) for (const name of HEADERS_FOR_ONE_ORIGIN) headers.delete(name);
  const last = await send(next.href, { ...init, headers, ...(becomesGet && { method: 'GET', body: null }) });
  return Object.defineProperty(last, 'redirected', { value: true, configurable: true });
}

/** The error that fetch itself gives for a redirect that it cannot follow. */
function failed(why: string): TypeError {
  return new TypeError('fetch failed', { cause: new Error(why) });
}
