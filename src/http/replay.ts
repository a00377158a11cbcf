/** What becomes of a stored request once the service has answered it. */
export type Fate = 'delivered' | 'retry' | 'dead';

const TRY_AGAIN = [401, 408, 409, 425, 429];

export function fateOfStatus(status: number): Fate {
  // 303 says that the request was carried out, and where to see the result. Other redirects did nothing with it.
  if ((status >= 200 && status < 300) || status === 303) return 'delivered';
  return status >= 500 || TRY_AGAIN.includes(status) ? 'retry' : 'dead';
}

/** Whether the status is about the service or the credentials, and so says nothing against the request itself. */
export function isBlameless(status: number): boolean {
  return status === 401 || status === 429 || status === 503;
}

/** Whether the status proves that the request was not acted on. A 503 does not: a proxy may have passed it on first. */
export function provesUnprocessed(status: number): boolean {
  return status === 401 || status === 408 || status === 425 || status === 429;
}
