/** Reads a `Retry-After` header as milliseconds from `wallTime`. Gives nothing for one that makes no sense. */
export function parseRetryAfter(header: string | null | undefined, wallTime: number): number | undefined {
  const text = header?.trim();
  if (!text) return undefined;
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1_000;

  // `Date` would take "-1" for a date. Every HTTP date starts with a weekday, and is in GMT even if it names no zone.
  if (!/^[a-z]{3}/i.test(text)) return undefined;
  const date = Date.parse(text.endsWith('GMT') ? text : `${text} GMT`);
  return Number.isNaN(date) ? undefined : Math.max(date - wallTime, 0);
}

/** Gives the value of an answer's header, by its name in lower case. */
export type HeaderReader = (name: string) => string | undefined;

/** GitHub and most others use the first, the IETF's draft the second, and Okta and X the third. */
const QUOTA_PREFIXES = ['x-ratelimit-', 'ratelimit-', 'x-rate-limit-'];

/** A reset from this number on is a Unix time in seconds, and from a thousand times as much, one in milliseconds. */
const EARLIEST_UNIX_TIME = 1e9;

/**
 * The wait that an answer asks for, from whichever header has it, in the form of a `Retry-After` header.
 * It is empty if the answer says that the quota is used up, but not for how long.
 */
export function retryAfterOf(status: number, header: HeaderReader): string | undefined {
  const retryAfter = header('retry-after');
  if (status < 400) return retryAfter;
  const milliseconds = numberIn(header('retry-after-ms') ?? header('x-ms-retry-after-ms'));
  if (milliseconds !== undefined) return (milliseconds / 1_000).toFixed(3);
  if (parseRetryAfter(retryAfter, 0) !== undefined) return retryAfter;
  return quotaReset(status, header) ?? retryAfter;
}

/** Services put the reset on every answer. It is a wait only if the quota is what stands in the way. */
function quotaReset(status: number, header: HeaderReader): string | undefined {
  for (const prefix of QUOTA_PREFIXES) {
    const remaining = numberIn(header(`${prefix}remaining`));
    const reset = header(`${prefix}reset`);
    if (remaining === 0 || (remaining === undefined && reset && status === 429)) return asRetryAfter(reset ?? '');
  }
  return undefined;
}

/** A reset is a number of seconds, a Unix time or a date. */
function asRetryAfter(reset: string): string {
  const number = numberIn(reset);
  if (number === undefined) return /^\d{4}-\d\d-\d\dT/.test(reset) ? httpDate(Date.parse(reset)) : reset;
  if (number < EARLIEST_UNIX_TIME) return reset;
  return httpDate(number < 1_000 * EARLIEST_UNIX_TIME ? number * 1_000 : number);
}

/** It has whole seconds, and is rounded up so that no call comes early. */
function httpDate(time: number): string {
  return new Date(Math.ceil(time / 1_000) * 1_000).toUTCString();
}

function numberIn(header: string | undefined): number | undefined {
  return header && /^\s*\d+(\.\d+)?\s*$/.test(header) ? Number(header) : undefined;
}
