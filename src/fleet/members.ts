// Who is in the fleet, and which of them can vouch that the service is up.
import type { Document, Member } from './document.js';

/** A success vouches for the service for this long. */
export const VOUCHES_FOR = 1_000;

/** Often enough that a busy process always has a success on record that still vouches. */
const TALLY_EVERY = VOUCHES_FOR / 2;
/** The largest fleet in which every process tallies that often. */
export const FULL_RATE_SIZE = 10;

/** Only the latest writers are listed, so the document is the same size for a hundred processes as for a thousand. */
const MOST_LISTED = 32;
const LISTED_FOR = 10_000;

export function witnesses({ members }: Document, now: number): Member[] {
  return members.filter(({ vouchedAt = -Infinity }) => now - vouchedAt < VOUCHES_FOR);
}

/**
 * Whether the failures that `reporter` tells of are the service's, since a witness has lately had some too.
 * Most services fail a call now and then, so that says nothing for a reporter which may itself be cut off.
 */
export function isCorroborated(document: Document, reporter: Member, now: number): boolean {
  if (reporter.vouchedAt === undefined) return false;
  return witnesses(document, now).some(({ troubledAt = -Infinity }) => now - troubledAt < LISTED_FOR);
}

export function lastVouchedAt({ members }: Document): number {
  return Math.max(...members.map(({ vouchedAt = -Infinity }) => vouchedAt));
}

/** About how many processes are making calls. While the circuit is open they make none, so it is remembered. */
export function fleetSize(document: Document, now: number): number {
  const listed = document.members.filter(({ at }) => now - at < LISTED_FOR).length;
  const isBeyondList = listed === MOST_LISTED || isRemembered(document, now);
  return Math.max(1, listed, document.queue.length, isBeyondList ? Math.round(document.size) : 0);
}

/** The time between one process's tallies. In a larger fleet it is longer, so that they stay twenty a second in all. */
export function tallyGap(size: number): number {
  return TALLY_EVERY * Math.max(1, size / FULL_RATE_SIZE);
}

/** Lists a writer. `gap` is the time since it last wrote. */
export function withMember(document: Document, member: Member, gap: number): Document {
  const others = document.members.filter(({ id, at }) => id !== member.id && member.at - at < LISTED_FOR);
  const members = [...others, member].slice(-MOST_LISTED);
  if (isRemembered(document, member.at)) return { ...document, members };
  if (members.length < MOST_LISTED) return { ...document, members, size: members.length };

  // Each process's gaps add up to the time that passes, however often it writes. So the sum of all gaps, fading
  // over a span, comes to that span once for each process.
  const span = Math.max(LISTED_FOR, tallyGap(document.size) / 3);
  const quiet = Math.max(member.at - (document.members.at(-1) as Member).at, 0);
  const size = Math.max(document.size * Math.exp(-quiet / span) + gap / span, MOST_LISTED);
  return { ...document, members, size: Math.round(size * 100) / 100 };
}

function isRemembered({ state }: Document, now: number): boolean {
  return state.kind !== 'closed' || now - state.since < LISTED_FOR;
}
