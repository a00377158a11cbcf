// What the charts draw. The series of a chart differ in their dashes and their names, as well as in colour.
import type { Sample } from '../views.js';

export interface Series {
  /** Also names its colour in the style sheet. */
  readonly field: Exclude<keyof Sample, 'at'>;
  readonly label: string;
  /** Lengths of line and of gap. Missing for a solid line. */
  readonly dash?: readonly number[];
  readonly isFilled?: boolean;
  /** It has another unit than the rest, and so an axis of its own. */
  readonly isOnRight?: boolean;
}

export const CALLS: readonly Series[] = [
  { field: 'successes', label: 'Successes', isFilled: true },
  { field: 'failures', label: 'Failures', dash: [7, 4] },
  { field: 'refusals', label: 'Refusals', dash: [2, 3] },
  { field: 'limit', label: "Pacer's limit (right)", dash: [10, 3, 2, 3], isOnRight: true },
];

/** A group has no pacer of its own. */
export const GROUP_CALLS = CALLS.filter(({ field }) => field !== 'limit');

export const PENDING: readonly Series[] = [{ field: 'pending', label: 'Pending entries', isFilled: true }];
