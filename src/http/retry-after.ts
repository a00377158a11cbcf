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
