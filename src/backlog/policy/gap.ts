// While the replay of a partition delivers nothing, the gap between its attempts grows, whatever the answer is.
// The circuit cannot see to that, since it takes a 404, a redirect or a 400 for the answer of a healthy service.
//
//   the attempts       the gap                                              for example
//   keep their entry   a tenth of the time since the trouble began          1 s after 10 s of 404s, and 30 s after 5 min
//   kill their entry   doubles each time, once enough of them have died     5 s, 10 s and 20 s from the third redirect on
//
// One or two failing entries say little about their destination. They have only their own backoff, which grows likewise.
import { hashOf } from '../../support/hash.js';
import type { Report } from './report.js';

/** This many failing entries with no delivery between them say more about the destination than about the entries. */
const RUN = 3;

/** A gap is this share of the time since the trouble began. */
export const GAP_SHARE = 0.1;

const SHORTEST_GAP = 10;

/** Rejections are often the entries' own fault, so it takes more of them. A redirect is more likely a maintenance page. */
const KILLS = { redirected: { after: RUN, firstGap: 5_000 }, rejected: { after: 20, firstGap: 100 } };

/** A live send is stored untried while the destination redirects, and each try then costs an entry. So tries stay rare. */
const LONGEST_AFTER_REDIRECTS = 600_000;

const LONGEST_AFTER_NEW_ENTRY = 60_000;

/** Each process takes up to this share off a gap, so that one which cannot reach the service does not get every try. */
const JITTER = 0.1;

/** After trouble of this length, the entries' own backoffs have grown enough to be worth ending. */
const LASTING = 5_000;

/** A destination's failed attempts since its last delivery. The store keeps it as JSON, for every process to follow. */
export interface Trouble {
  /** The first few entries that failed, by the hashes of their ids. A full disk has little room for this record. */
  readonly entries: readonly number[];
  /** How many attempts have failed one after another. Those that were in flight together count as one. */
  readonly rounds: number;
  readonly redirected: number;
  readonly rejected: number;
  /** The time from its start to the latest round. */
  readonly lasted: number;
  /** The same from its very first failure, since `lasted` starts again with a run. Earlier releases did not store it. */
  readonly failedFor?: number;
  /** The gap after the latest round, before any limit. */
  readonly wait: number;
  /** Whether that round got a `Retry-After`. */
  readonly wasToldToWait: boolean;
}

export interface Gap {
  readonly trouble: Trouble;
  /** When the latest round ended. */
  readonly triedAt: number;
  /** Whether an entry has been added since then. */
  readonly hasNewEntry: boolean;
  /** From 0 to 1, for this process's jitter. */
  readonly random: number;
}

export interface Failure extends Pick<Report, 'meaning' | 'retryAfter'> {
  readonly id: string;
  /** The `rounds` when its attempt began. */
  readonly round: number;
  readonly now: number;
  readonly random: number;
}

const NO_TROUBLE: Trouble = {
  entries: [],
  rounds: 0,
  redirected: 0,
  rejected: 0,
  lasted: 0,
  wait: 0,
  wasToldToWait: false,
};

/** How long all attempts have failed. It starts again with a delivery, and after `gapWhenEmpty`. */
export function failingFor(gap: Gap | undefined, now: number): number {
  if (!gap || !isFailing(gap)) return 0;
  return Math.round((gap.trouble.failedFor ?? gap.trouble.lasted) + now - gap.triedAt);
}

export function gapAfter(gap: Gap | undefined, failure: Failure, maxGap: number): Gap {
  const next = withFailure(gap && holdsBack(gap.trouble) ? gap : undefined, failure, maxGap);
  return {
    ...next,
    trouble: { ...next.trouble, failedFor: failingFor(gap, failure.now) - Math.round(failure.now - next.triedAt) },
  };
}

function withFailure(gap: Gap | undefined, failure: Failure, maxGap: number): Gap {
  const { meaning, now, random } = failure;
  const id = hashOf(failure.id);
  const before = gap?.trouble ?? NO_TROUBLE;
  // An attempt that overlapped the latest round, or a live one during the gap, is counted but does not renew the gap.
  const isRound = !gap || (failure.round === before.rounds && now >= endOf(gap, maxGap));
  const entries = isRun(before) || before.entries.includes(id) ? before.entries : [...before.entries, id];
  const trouble = { ...before, entries };
  const kill = meaning === 'redirected' || meaning === 'rejected' ? meaning : undefined;
  // The kill that starts the doubling is always a round of its own, so both ends of the queue have been tried by then.
  if (kill && (isRound || before[kill] < KILLS[kill].after - 1)) trouble[kill]++;
  // An old entry that failed alone for hours says nothing of how long its destination has been in trouble.
  const startsRun = isRun(trouble) && !isRun(before);
  if (startsRun) trouble.lasted = 0;
  if (!isRound) return { ...gap, trouble, triedAt: startsRun ? now : gap.triedAt };

  if (gap && !startsRun) trouble.lasted += Math.round(now - gap.triedAt);
  trouble.rounds++;
  trouble.wasToldToWait = failure.retryAfter > 0;
  if (kill) trouble.wait = doubled(KILLS[kill], trouble[kill]);
  else trouble.wait = isRun(before) ? SHORTEST_GAP + Math.round(GAP_SHARE * trouble.lasted) : 0;
  return { trouble, triedAt: now, hasNewEntry: false, random };
}

/**
 * What is left of a gap when the circuit closes. A 404 can close it, so the time for which attempts have failed goes on.
 */
export function gapAfterRecovery(gap: Gap | undefined, now: number): Gap | undefined {
  if (!gap?.trouble.entries.length) return gap;
  const left = gapWhenEmpty(gap) ?? { ...gap, trouble: NO_TROUBLE, triedAt: now };
  return { ...left, trouble: { ...left.trouble, failedFor: failingFor(gap, left.triedAt) } };
}

/**
 * What is left of a gap when no entry is. Only the kills still count, since the circuit takes those answers for
 * successes, and the next entries would die too.
 */
export function gapWhenEmpty(gap: Gap | undefined): Gap | undefined {
  if (!gap || !isFailing(gap)) return gap;
  const { rounds, redirected, rejected } = gap.trouble;
  if (redirected + rejected === 0) return undefined;
  const wait = Math.max(doubled(KILLS.redirected, redirected), doubled(KILLS.rejected, rejected));
  return { ...gap, trouble: { ...NO_TROUBLE, rounds, redirected, rejected, wait } };
}

/** When the next attempt may start. */
export function endOf(gap: Gap | undefined, maxGap: number): number {
  if (!gap) return -Infinity;
  const { trouble, triedAt, hasNewEntry, random } = gap;
  if (isRedirecting(gap)) return triedAt + Math.min(trouble.wait, LONGEST_AFTER_REDIRECTS);
  const longest = hasNewEntry ? Math.min(maxGap, LONGEST_AFTER_NEW_ENTRY) : maxGap;
  return triedAt + Math.min(trouble.wait, longest) * (1 - JITTER * random);
}

/** Whether the service seems to be behind a maintenance or login page. A new send is then stored without a try. */
export function isRedirecting(gap: Gap | undefined): boolean {
  return gap !== undefined && gap.trouble.redirected >= KILLS.redirected.after;
}

export function isOneAtATime(gap: Gap | undefined): gap is Gap {
  return gap !== undefined && (isRun(gap.trouble) || gap.trouble.redirected > 0 || gap.trouble.rejected >= RUN);
}

/**
 * Entries with the same fault tend to lie together: the oldest thousand may all carry one expired token.
 * So every second try takes the newest entry.
 */
export function takesNewest(gap: Gap | undefined): boolean {
  return isOneAtATime(gap) && (gap.trouble.rounds % 2 === 1 || gap.hasNewEntry);
}

/** Whether the delivery that ends this gap should end the backoff of the other entries too. */
export function wakesEntries({ trouble }: Gap): boolean {
  return trouble.lasted >= LASTING && !trouble.wasToldToWait;
}

function isFailing({ trouble }: Gap): boolean {
  return trouble.entries.length > 0 || trouble.failedFor !== undefined;
}

/** It is false if only `failedFor` is left. */
function holdsBack({ entries, redirected, rejected }: Trouble): boolean {
  return entries.length + redirected + rejected > 0;
}

function isRun({ entries }: Trouble): boolean {
  return entries.length >= RUN;
}

/** The power is bounded, since JSON cannot hold `Infinity`. */
function doubled({ after, firstGap }: { after: number; firstGap: number }, kills: number): number {
  return kills < after ? 0 : firstGap * 2 ** Math.min(kills - after, 32);
}
