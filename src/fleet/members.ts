// Who is in the fleet, and which of them can vouch that the service is up.
import type { Document, Member } from './document.js';

/** A success vouches for the service for this long. */
export const VOUCHES_FOR = 1_000;

/** Only the latest writers are listed, so the document is the same size for a hundred processes as for a thousand. */
const MOST_LISTED = 32;
const LISTED_FOR = 10_000;

export function withMember(members: readonly Member[], member: Member): Member[] {
  const others = members.filter(({ id, at }) => id !== member.id && member.at - at < LISTED_FOR);
  return [...others, member].slice(-MOST_LISTED);
}

export function witnesses({ members }: Document, now: number): Member[] {
  return members.filter(({ vouchedAt = -Infinity }) => now - vouchedAt < VOUCHES_FOR);
}

/** Whether a witness has lately had failures too. Then they are not those of a process that is cut off. */
export function isCorroborated(document: Document, now: number): boolean {
  return witnesses(document, now).some(({ troubledAt = -Infinity }) => now - troubledAt < LISTED_FOR);
}

export function lastVouchedAt({ members }: Document): number {
  return Math.max(...members.map(({ vouchedAt = -Infinity }) => vouchedAt));
}

/** About how many processes are making calls. While the circuit is open they make none, so it is remembered. */
export function fleetSize({ members, queue, state, sizeAtOpening }: Document, now: number): number {
  const isRemembered = state.kind !== 'closed' || now - state.since < LISTED_FOR;
  const listed = members.filter(({ at }) => now - at < LISTED_FOR);
  return Math.max(1, headcount(listed, now), queue.length, isRemembered ? sizeAtOpening : 0);
}

/** Past the list's limit, by Little's law: the writes a second, times the time between one process's writes. */
function headcount(listed: readonly Member[], now: number): number {
  const [first] = listed;
  if (!first || listed.length < MOST_LISTED) return listed.length;
  const gaps = listed.reduce((sum, { gap }) => sum + gap, 0);
  return Math.max(listed.length, Math.round(gaps / Math.max(now - first.at, VOUCHES_FOR)));
}
