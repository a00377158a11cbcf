const SAFE = ['GET', 'HEAD', 'OPTIONS', 'TRACE'];
const IDEMPOTENT = [...SAFE, 'PUT', 'DELETE'];

/** Whether a request with this method, in upper case, only reads. */
export function isSafe(method: string): boolean {
  return SAFE.includes(method);
}

/** Whether a request with this method, in upper case, does no harm if it arrives twice. */
export function isIdempotent(method: string): boolean {
  return IDEMPOTENT.includes(method);
}
