import { JUDGED, type Judgement, type Verdict } from '../breaker/verdict.js';
import { parseRetryAfter } from './retry-after.js';

/** What an HTTP answer says of the service. `retryAfterHeader` is what `retryAfterOf` gives. */
export function judgeStatus(
  status: number,
  retryAfterHeader: string | undefined,
  failureStatuses: readonly number[] | undefined,
  wallTime: number,
): Judgement {
  const verdict = statusVerdict(status, retryAfterHeader !== undefined, failureStatuses);
  if (verdict === 'success') return JUDGED.success;
  const retryAfter = parseRetryAfter(retryAfterHeader, wallTime);
  return retryAfter === undefined ? JUDGED[verdict] : { verdict, retryAfter };
}

function statusVerdict(status: number, asksToWait: boolean, failureStatuses: readonly number[] | undefined): Verdict {
  // 501 is a healthy service saying that it has no such method.
  const failed = failureStatuses ? failureStatuses.includes(status) : status >= 500 && status !== 501;
  if (failed) return 'failure';
  // GitHub, among others, gives a 403 for its rate limit.
  return status === 429 || (status === 403 && asksToWait) ? 'throttled' : 'success';
}
