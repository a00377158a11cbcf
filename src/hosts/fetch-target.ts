// Where `protectFetch` sends a request, if its circuit has hosts: the URL's path and query go after the picked host.
import type { CallContext } from '../circuit/context.js';
import type { FetchTarget } from '../circuit/host-link.js';
import { isSafe } from '../http/methods.js';
import { copyIfWhole } from '../http/streamed-body.js';
import type { BaseUrls } from './base-urls.js';
import { sendWrite } from './send-write.js';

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
export function fetchTarget(
  bases: BaseUrls,
  path: string,
  request: Request | undefined,
  usesBody: boolean,
): FetchTarget {
  const fields = request && Object.fromEntries(REQUEST_FIELDS.map((name) => [name, request[name]]));

  async function sendToHost(send: typeof fetch, init: RequestInit, context: CallContext): Promise<Response> {
    const given = Object.entries(init).filter(([, value]) => value !== undefined);
    const body = usesBody && (await bodyOf(request as Request));
    // The body comes last, since a `Request` keeps its own even if the options have `body: null`.
    const whole: RequestInit = { ...fields, ...Object.fromEntries(given), ...body };
    // fetch takes a stream even if it cannot connect, so there is nothing left for another host. A `Request` is cloned.
    if (Symbol.asyncIterator in Object(init.body)) context.recordSent(true);
    const url = bases.baseOf(context.host) + path;
    if (isSafe(whole.method?.toUpperCase() ?? 'GET')) return send(url, whole);
    return sendWrite(send, url, whole, () => context.recordSent(true));
  }

  return { path, send: sendToHost };
}

/** A `Request` shows any body as a stream. One that was given whole is read back, so that it keeps its length. */
async function bodyOf(request: Request): Promise<RequestInit & { duplex?: 'half' }> {
  const whole = copyIfWhole(request);
  return whole ? { body: await whole.arrayBuffer() } : { body: request.clone().body, duplex: 'half' };
}
