// The record of one shared rate in the store: a list of claims, as JSON.
import type { RateLimit } from './rate-link.js';
import { type Claim, sum } from './rate-parts.js';

export const AMOUNTS = ['held', 'used', 'asks', 'lacks'] as const;

/** Past this many claims of processes that are gone, the older half are kept as one. */
const MOST_GONE = 100;

/** The limit is no part of the name, so that what was used still counts when the limit changes. */
export function recordName(circuit: string, { unit, per }: RateLimit): string {
  return `${circuit}\0rate of ${unit} per ${per}`;
}

/** Leaves out whatever is damaged. Each process then restores its own claim. */
export function parseClaims(json: string | undefined): Claim[] {
  try {
    return JSON.parse(json ?? '').claims.filter(isClaim);
  } catch {
    return [];
  }
}

export function formatClaims(claims: readonly Claim[], now: number): string {
  const gone = claims.filter(({ until }) => until <= now).sort((a, b) => a.until - b.until);
  if (gone.length <= MOST_GONE) return JSON.stringify({ claims });
  const older = gone.slice(0, MOST_GONE / 2);
  const joined = { ...older.at(-1), held: sum(older, ({ held }) => held), used: sum(older, ({ used }) => used) };
  return JSON.stringify({ claims: [joined, ...claims.filter((claim) => !older.includes(claim))] });
}

function isClaim(value: Claim | null): boolean {
  if (typeof value?.id !== 'string' || ![value.until, value.startedAt].every(Number.isFinite)) return false;
  return AMOUNTS.every((field) => Number.isFinite(value[field]) && value[field] >= 0);
}
