export const VERDICTS = ['success', 'failure', 'throttled', 'ignore'] as const;

/** What a finished call says about the service. `throttled` means that the service is up but wants fewer calls. */
export type Verdict = (typeof VERDICTS)[number];

/** A verdict, with what else the service's answer asked for. */
export interface Judgement {
  /** How the call counts. */
  readonly verdict: Verdict;
  /** How many milliseconds the service asked its callers to wait. At most five minutes are granted. */
  readonly retryAfter?: number | undefined;
  /** Opens the circuit at once. */
  readonly trip?: boolean | undefined;
  /** @internal A database declined the request, so a backlog keeps the entry whatever the verdict. */
  readonly isDeclined?: boolean | undefined;
}

/** What kind of failure it was, without the message, URL or body, which may belong to another user. */
export interface FailureSummary {
  /** The error's name, such as `TypeError`. */
  readonly name?: string;
  /** The error's code, such as `ECONNREFUSED`. */
  readonly code?: string;
  /** The HTTP status. */
  readonly status?: number;
}

/** A circuit's latest failure. */
export interface LastFailure {
  readonly summary: FailureSummary;
  /** When it happened. It is missing if a fleet's document does not say. */
  readonly at: number | undefined;
}

/** Each verdict as a judgement, made once so that a call allocates none. */
export const JUDGED: Readonly<Record<Verdict, Judgement>> = {
  success: { verdict: 'success' },
  failure: { verdict: 'failure' },
  throttled: { verdict: 'throttled' },
  ignore: { verdict: 'ignore' },
};

/** The default judgements on a request that a database declined, by who did so. */
export const DECLINED: Readonly<Record<'server' | 'client', Judgement>> = {
  server: { verdict: 'success', isDeclined: true },
  client: { verdict: 'ignore', isDeclined: true },
};

/** One mistaken `Retry-After` must not switch a service off for a day. */
const LONGEST_RETRY_AFTER = 300_000;

/** The wait that the service asked for, up to the limit. */
export function grantedWait({ retryAfter = 0 }: Pick<Judgement, 'retryAfter'>): number {
  return Math.min(retryAfter, LONGEST_RETRY_AFTER);
}

/** Whether the service could not do what was asked, so that another attempt or another answer makes sense. */
export function isUnserved({ verdict }: Judgement): boolean {
  return verdict === 'failure' || verdict === 'throttled';
}
