// The record of one shared rate in the store: a list of claims, as JSON.
import type { RateLimit } from './rate-link.js';
import { type Claim, sum, usedBy } from './rate-parts.js';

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
  const none = { used: 0, asks: 0, lacks: 0 };
  const held = sum(older, (claim) => claim.held);
  const joined = { ...older.at(-1), held, live: none, waiting: { ...none, used: sum(older, usedBy) } };
  return JSON.stringify({ claims: [joined, ...claims.filter((claim) => !older.includes(claim))] });
}

export function amountsOf({ limit, held, live, waiting }: Claim): number[] {
  return [limit, held, ...[live, waiting].flatMap(({ used, asks, lacks }) => [used, asks, lacks])];
}

function isClaim(value: Claim | null): boolean {
  if (typeof value?.id !== 'string' || ![value.until, value.startedAt].every(Number.isFinite)) return false;
  return (
    Boolean(value.live && value.waiting) && amountsOf(value).every((amount) => Number.isFinite(amount) && amount >= 0)
  );
}
