// What a healthy service's answer does to the last good one. The library and the gateway both follow these rules.

/** `keep` replaces the last good answer, `evict` removes it, and `leave` changes nothing. */
export type StaleEffect = 'keep' | 'evict' | 'leave';

/** The effect of an answer that counted as a success. */
export function staleEffect(status: number): StaleEffect {
  // A 206 is not kept, since an old part joined to newer parts would make a corrupt whole.
  if (status >= 200 && status < 300) return status === 206 ? 'evict' : 'keep';
  // A 304 confirms what the client has. Any other redirect says that the answer is now elsewhere.
  if (status >= 300 && status < 400) return status === 304 ? 'leave' : 'evict';
  // The other errors, such as a 400, are about the request and not about the resource.
  return isGoneOrDenied(status) ? 'evict' : 'leave';
}

/** Whether the status says that the resource no longer exists, or may no longer be read. */
export function isGoneOrDenied(status: number): boolean {
  return status === 401 || status === 403 || status === 404 || status === 410;
}

/** An event stream is never kept: it need not end, and its old events would pass for new ones. */
export function isEventStream(contentType: string | null | undefined): boolean {
  return /^text\/event-stream/i.test(contentType ?? '');
}

/** The largest body that is copied in order to be kept. */
export const MOST_BODY_BYTES = 8 * 2 ** 20;

/** The most memory that the kept answers of one circuit, or of one gateway, may take. */
export const MOST_STALE_BYTES = 128 * 2 ** 20;
