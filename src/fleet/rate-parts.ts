// Divides a shared rate among the processes. Each process works this out for itself, from the claims in the store.
//
// An example, with 100 calls a minute. A and B have batches, C has made 10 calls, and D is idle:
//
// 1. C and D want what they use, and a small reserve for their next live calls: 12 and 2. A and B want all they can get.
// 2. No process gets more than it wants, and the others get equal parts. So A and B get 43 each.
// 3. A part is rounded down to whole calls. What that leaves goes to those who have waited longest for a call to start.
import type { RateLimit } from './rate-link.js';

/**
 * The share of the rate that is kept for the next live calls of processes that have enough for now. It grows to the
 * larger figure for processes that have had to refuse such calls. They use part of it, so 90% of the rate is still used.
 */
const RESERVE = { usual: 0.05, most: 0.13 };

/**
 * The share that is handed out of what nobody wants. The rest stays in the store, since a process that is killed takes
 * its part with it for a period, and its successor needs something to start with.
 */
const HANDED_OUT = 0.5;

/** What one process has told the others. Times are on the store's clock. */
export interface Claim {
  readonly id: string;
  /** The process starts no call after this time, unless it renews the claim. */
  readonly until: number;
  /** Its use in any period stays within this amount. The amounts of all claims add up to the rate at most. */
  readonly held: number;
  readonly used: number;
  /** The cost of a call that it has had to refuse or hold back, or 0. */
  readonly asks: number;
  /** How much more it would have used: the live calls that it refused in the last period, or all, if calls wait for it. */
  readonly lacks: number;
  /** Whether a call is waiting for some rate, or a live call has just been refused for lack of this one. */
  readonly isShort: boolean;
  /** When it last started a call. */
  readonly startedAt: number;
}

/** How much `own` may use: its fair part, as far as the `others` do not hold that still. */
export function partOf(own: Claim, others: readonly Claim[], { unit, limit }: RateLimit, now: number): number {
  const present = others.filter(({ until }) => until > now);
  const line = [own, ...present].sort((a, b) => a.startedAt - b.startedAt || (a.id < b.id ? -1 : 1));
  const room = Math.max(limit - sum(others, ({ held }) => held), 0);
  const fair = fairParts(line, room + sum(present, ({ held }) => held), unit === 'calls');
  // Cheap calls would otherwise take each amount as it comes free, and a costly one ahead of them would never fit.
  const owed = sum(line.slice(0, line.indexOf(own)), (claim) =>
    isLeftOut(claim) && claim.asks <= (fair.get(claim) as number) ? Math.max(claim.asks - claim.held, 0) : 0,
  );
  const part = Math.min(fair.get(own) as number, Math.max(room - owed, 0));
  // Less than the next call costs is of no use here, and may complete another process's call.
  return part < own.used + own.asks ? Math.min(part, own.used) : part;
}

/** `line` has the process that has waited longest first. */
function fairParts(line: readonly Claim[], total: number, isWhole: boolean): Map<Claim, number> {
  const wants = wantsOf(line, total, isWhole);
  const wantOf = (claim: Claim): number => wants.get(claim) as number;

  // A call that costs more than an equal part would never start, so the first in line gets its cost before the rest.
  const equal = equalPart(line.map(wantOf), total);
  const favoured = line.find((claim) => isLeftOut(claim) && claim.asks > equal);
  const rest = line.filter((claim) => claim !== favoured);
  const level = equalPart(rest.map(wantOf), Math.max(total - (favoured?.asks ?? 0), 0));

  const parts = new Map(favoured && [[favoured, favoured.asks]]);
  for (const claim of rest)
    parts.set(claim, wantOf(claim) <= level ? wantOf(claim) : inWholeCalls(claim, level, isWhole));
  let left = Math.max(total - sum([...parts.values()], (part) => part), 0);
  const give = (claim: Claim, amount: number): void => {
    parts.set(claim, (parts.get(claim) as number) + amount);
    left -= amount;
  };

  // What the rounding has left goes round one call at a time, and then to whoever can still use it.
  const due = (claim: Claim): number => Math.min(wantOf(claim) - (parts.get(claim) as number), left);
  for (const claim of line) if (claim.asks <= due(claim)) give(claim, claim.asks);
  for (const claim of line)
    if (claim.asks > 0 && claim.asks <= due(claim)) give(claim, due(claim) - (due(claim) % claim.asks));

  // The spare goes half by heads and half by use, since a busy process needs more of it between two readings.
  const spare = HANDED_OUT * left;
  const used = sum(line, (claim) => claim.used);
  for (const claim of line) {
    const share = used > 0 ? (1 / line.length + claim.used / used) / 2 : 1 / line.length;
    give(claim, isWhole ? Math.ceil(share * spare) : share * spare);
  }
  return parts;
}

/**
 * A process that is short wants all that it lacks. What the others hold for live calls may lie unused, so while any
 * process is short, it comes out of the reserve. Those who have had to refuse such calls come first.
 */
function wantsOf(line: readonly Claim[], total: number, isWhole: boolean): Map<Claim, number> {
  const wants = new Map(line.map((claim) => [claim, claim.used + claim.lacks]));
  const content = line.filter(({ isShort }) => !isShort);
  if (content.length === line.length) return wants;
  const rounded = (amount: number): number => (isWhole ? Math.floor(amount) : amount);
  let kept = 0;
  for (const claim of content) {
    const left = RESERVE.most * total - kept;
    const amount = claim.asks <= left ? rounded(Math.min(claim.lacks, left)) : 0;
    wants.set(claim, claim.used + amount);
    kept += amount;
  }
  const each = rounded(Math.max(RESERVE.usual * total - kept, 0) / content.length);
  for (const claim of content) wants.set(claim, (wants.get(claim) as number) + each);
  return wants;
}

/** The most that any process gets, if each gets what it wants up to that amount and `total` is used up. */
function equalPart(wants: number[], total: number): number {
  let left = total;
  for (const [index, want] of wants.sort((a, b) => a - b).entries()) {
    const equal = left / (wants.length - index);
    if (want > equal) return equal;
    left -= want;
  }
  return total;
}

/** Rounds `amount` down to what the process could use, if all its calls cost as much as its next one. */
function inWholeCalls({ used, asks }: Claim, amount: number, isWhole: boolean): number {
  if (asks === 0) return isWhole ? Math.floor(amount) : amount;
  return Math.max(used + Math.floor((amount - used) / asks) * asks, 0);
}

/** Whether the process is holding a call back, though it has started none in the last period. */
function isLeftOut({ isShort, used }: Claim): boolean {
  return isShort && used === 0;
}

export function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}
