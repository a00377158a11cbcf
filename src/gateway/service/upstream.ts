import { unescape as percentDecode } from 'node:querystring';

/** The most hosts that a service has, which is the most that `createHosts` takes. */
export const MOST_HOSTS = 1_000;

/** One of a service's URLs, taken apart once. */
export interface Upstream {
  readonly origin: string;
  /** The URL's own path, with no slash at its end; empty for the root. */
  readonly basePath: string;
  /** The URL without its credentials, and so fit for a name or a log. */
  readonly url: string;
  /** The URL's credentials, as the value of an `Authorization` header. */
  readonly authorization: string | undefined;
  /** The outbound proxy through which it is reached. For an `https://` URL only. */
  readonly proxy?: Upstream | undefined;
}

/** A service's URL cannot be used. The message never quotes the URL, which may hold a password. */
export class UpstreamError extends Error {
  override readonly name = 'UpstreamError';
}

/** Reads a service's URL, or throws an `UpstreamError` that says what is wrong with it. */
export function parseUpstream(text: string): Upstream {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new UpstreamError('is not an http:// or https:// URL; give one such as http://127.0.0.1:4000');
  }
  // A bare / in a password ends the host early, and would leave the rest of the password in the path.
  if (`${url.pathname}${url.search}${url.hash}`.includes('@')) {
    throw new UpstreamError('has an @ after its host; percent-encode it, or any / ? # in the password');
  }
  if (url.search !== '' || url.hash !== '') {
    throw new UpstreamError('has a query or a fragment; end it with its path, since each request brings its own query');
  }
  const basePath = url.pathname.replace(/\/+$/, '');
  return { origin: url.origin, basePath, url: url.origin + basePath, authorization: basicAuthorization(url) };
}

function basicAuthorization({ username, password }: URL): string | undefined {
  if (username === '' && password === '') return undefined;
  return `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString('base64')}`;
}
