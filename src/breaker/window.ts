/** How far a window looks back: a time, or a number of calls. */
export type Span =
  | { readonly window: number; readonly lastCalls?: undefined }
  | { readonly lastCalls: number; readonly window?: undefined };

/** A window over time has this many buckets, so its oldest calls expire a tenth of its span at a time. */
const TIME_BUCKETS = 10;

/**
 * Recent calls, and how many of them were marked (as failed, say), in a ring of buckets with running totals.
 * It is updated in place, since every call passes through it.
 */
export interface Window {
  readonly span: Span;
  calls: number;
  marked: number;
  /** Two numbers for each bucket: its calls, then its marked calls. */
  readonly ring: number[];
  /** Where the newest bucket starts in the ring. */
  newest: number;
  /**
   * When the newest bucket ends. In a window of `lastCalls` it stays `-Infinity`, so that each call starts a bucket.
   */
  endsAt: number;
}

export function createWindow(span: Span): Window {
  const ring = new Array<number>(2 * (span.lastCalls ?? TIME_BUCKETS)).fill(0);
  return { span, calls: 0, marked: 0, ring, newest: 0, endsAt: -Infinity };
}

export function hasSpan(window: Window, span: Span): boolean {
  return window.span.window === span.window && window.span.lastCalls === span.lastCalls;
}

export function addCall(window: Window, marked: boolean, now: number): void {
  if (now >= window.endsAt) {
    if (window.span.window === undefined) reuseOldestBucket(window);
    else slide(window, now);
  }

  const { ring, newest } = window;
  window.calls++;
  ring[newest] = (ring[newest] as number) + 1;
  if (!marked) return;
  window.marked++;
  ring[newest + 1] = (ring[newest + 1] as number) + 1;
}

/** Forgets the calls that have grown too old. */
export function slide(window: Window, now: number): void {
  if (now < window.endsAt || window.span.window === undefined) return;
  const width = window.span.window / TIME_BUCKETS;
  const endsAt = (Math.floor(now / width) + 1) * width;
  const passed = Math.min(Math.round((endsAt - window.endsAt) / width), TIME_BUCKETS);
  for (let bucket = 0; bucket < passed; bucket++) reuseOldestBucket(window);
  window.endsAt = endsAt;
}

function reuseOldestBucket(window: Window): void {
  const { ring } = window;
  const oldest = (window.newest + 2) % ring.length;
  window.calls -= ring[oldest] as number;
  window.marked -= ring[oldest + 1] as number;
  ring[oldest] = 0;
  ring[oldest + 1] = 0;
  window.newest = oldest;
}
