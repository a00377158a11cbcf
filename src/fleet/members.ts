// The document's list of processes: how many there are, and which of them have lately reached the service.
import type { Document, Member } from './document.js';

/** For this long, one process's success keeps another's trip from opening the fleet. */
export const RECENT_SUCCESS = 1_000;

/** Tallies are this frequent so that a busy process always has a recent success in the document. */
const TALLY_EVERY = RECENT_SUCCESS / 2;
/** The largest fleet in which every process tallies that often. */
export const FULL_RATE_SIZE = 10;

/** Only the latest writers are listed, so the document is the same size for a hundred processes as for a thousand. */
const MOST_LISTED = 32;
const LISTED_FOR = 10_000;

export function recentlySuccessful({ members }: Document, now: number): Member[] {
  return members.filter(({ succeededAt = -Infinity }) => now - succeededAt < RECENT_SUCCESS);
}

/**
 * Whether the service itself is failing part of its calls. That takes two things: `reporter` still has successes, and a
 * process with a recent success has lately had bad calls too. The second is not enough, because most services fail a
 * call now and then, and a reporter with no successes may be unable to reach the service.
 */
export function isFailureConfirmed(document: Document, reporter: Member, now: number): boolean {
  if (reporter.succeededAt === undefined) return false;
  return recentlySuccessful(document, now).some(({ troubledAt = -Infinity }) => now - troubledAt < LISTED_FOR);
}

export function lastSuccessAt({ members }: Document): number {
  return Math.max(...members.map(({ succeededAt = -Infinity }) => succeededAt));
}

/** About how many processes are making calls. When the list cannot tell, the document's estimate is used. */
export function fleetSize(document: Document, now: number): number {
  const listed = document.members.filter(({ at }) => now - at < LISTED_FOR).length;
  const isBeyondList = listed === MOST_LISTED || isSizeFrozen(document, now);
  return Math.max(1, listed, document.queue.length, isBeyondList ? Math.round(document.size) : 0);
}

/**
 * The time between one process's tallies. It grows with the fleet, so that together they send about twenty a second.
 */
export function tallyGap(size: number): number {
  return TALLY_EVERY * Math.max(1, size / FULL_RATE_SIZE);
}

/** Lists the process that is writing, and updates the fleet's size. `gap` is the time since that process last wrote. */
export function withMember(document: Document, member: Member, gap: number): Document {
  const others = document.members.filter(({ id, at }) => id !== member.id && member.at - at < LISTED_FOR);
  const members = [...others, member].slice(-MOST_LISTED);
  if (isSizeFrozen(document, member.at)) return { ...document, members };
  if (members.length < MOST_LISTED) return { ...document, members, size: members.length };

  // The list is full, so the size must be estimated. In any 10 s, one process's gaps add up to 10 s, however often it
  // writes. So if all gaps in 10 s add up to 500 s, there are 50 processes. This is that sum with exponential decay.
  const span = Math.max(LISTED_FOR, tallyGap(document.size) / 3);
  const quiet = Math.max(member.at - (document.members.at(-1) as Member).at, 0);
  const size = Math.max(document.size * Math.exp(-quiet / span) + gap / span, MOST_LISTED);
  return { ...document, members, size: Math.round(size * 100) / 100 };
}

/**
 * Whether a process that the ramp holds back should list itself. It may have no calls to report, and a fleet that seemed
 * smaller than it is would give each process too large a part. A full list is left to the estimate.
 */
export function isUncounted({ members, size }: Document, id: string, now: number): boolean {
  const listed = members.filter(({ at }) => now - at < LISTED_FOR / 2);
  return Math.max(members.length, size) < MOST_LISTED && !listed.some((member) => member.id === id);
}

/** A listed process's place in the list, as a fraction. The processes' ranks are evenly spaced. */
export function rankOf({ members }: Document, id: string): number | undefined {
  const index = members.findIndex((member) => member.id === id);
  return index < 0 ? undefined : (index + 1) / members.length;
}

/** During an outage and just after it, few processes write, so the size from before the outage is kept. */
function isSizeFrozen({ state }: Document, now: number): boolean {
  return state.kind !== 'closed' || now - state.since < LISTED_FOR;
}
