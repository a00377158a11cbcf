import { JUDGED, type Judgement, type Verdict } from '../breaker/verdict.js';
import { parseRetryAfter } from './retry-after.js';

/** What an HTTP answer says of the service. */
export function judgeStatus(
  status: number,
  retryAfterHeader: string | null | undefined,
  failureStatuses: readonly number[] | undefined,
  wallTime: number,
): Judgement {
  const verdict = statusVerdict(status, failureStatuses);
  if (verdict === 'success') return JUDGED.success;
  const retryAfter = parseRetryAfter(retryAfterHeader, wallTime);
  return retryAfter === undefined ? JUDGED[verdict] : { verdict, retryAfter };
}

function statusVerdict(status: number, failureStatuses: readonly number[] | undefined): Verdict {
  // The client reports that no valid answer came.
  if (status === 0) return 'failure';
  // 501 is a healthy service saying that it has no such method.
  const failed = failureStatuses ? failureStatuses.includes(status) : status >= 500 && status !== 501;
  if (failed) return 'failure';
  return status === 429 ? 'throttled' : 'success';
}
