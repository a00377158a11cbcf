const IDEMPOTENT = ['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE'];

/** Whether a request with this method, in upper case, does no harm if it arrives twice. */
export function isIdempotent(method: string): boolean {
  return IDEMPOTENT.includes(method);
}
