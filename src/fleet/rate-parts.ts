// Divides a shared rate among the processes. Each process works this out for itself, from the claims in the store.
//
// An example, with 100 calls a minute. A and B have batches, C has had 10 live calls in the last minute, and D is idle:
//
// 1. Live calls come first, so C gets 10.
// 2. A reserve of 8 is kept for the next live calls. Half goes by heads to C and D, and half by use to C.
// 3. Waiting work shares the rest. No process gets more than it wants, and the others get equal parts: 41 for A and B.
// 4. A part is rounded down to whole calls. What that leaves goes to those who have waited longest for a call to start.
import { MOST_KEPT, RESERVE } from '../support/rate-use.js';
import type { RateLimit } from './rate-link.js';

/**
 * The share that is handed out of what nobody wants. The rest stays in the store, since a process that is killed takes
 * its part with it for a period, and its successor needs something to start with.
 */
const HANDED_OUT = 0.5;

/** What one kind of call, live or waiting, wants in one process. */
export interface Need {
  /** What such calls have used in the last period. */
  readonly used: number;
  /** The cost of one that the process has had to refuse or hold back, or 0. */
  readonly asks: number;
  /** How much more they would have used: the live calls that found no room in the last period, or all, if calls wait. */
  readonly lacks: number;
}

/** What one process has told the others. Times are on the store's clock. */
export interface Claim {
  readonly id: string;
  /** The process starts no call after this time, unless it renews the claim. */
  readonly until: number;
  /** The whole rate, as this process was told it. */
  readonly limit: number;
  /** Its use in any period stays within this amount. The amounts of all claims add up to the rate at most. */
  readonly held: number;
  readonly live: Need;
  readonly waiting: Need;
  /** Whether a call is waiting for some rate, or a live call has just been refused for lack of this one. */
  readonly isShort: boolean;
  /** Whether it has had a live call in the last few periods. */
  readonly expectsLive: boolean;
  /** When it last started a call. */
  readonly startedAt: number;
}

/** How much a process may use, and how much of that its waiting work must leave to live calls. */
export interface Part {
  readonly size: number;
  readonly kept: number;
}

export const NO_PART: Part = { size: 0, kept: 0 };

/** The fair part of `own`, as far as the `others` do not hold that still. */
export function partOf(own: Claim, others: readonly Claim[], unit: RateLimit['unit'], now: number): Part {
  const present = others.filter(({ until }) => until > now);
  const line = [own, ...present].sort((a, b) => a.startedAt - b.startedAt || (a.id < b.id ? -1 : 1));
  const place = line.indexOf(own);
  // Processes differ in their limits during a deploy. The lowest is safe, and all of them must divide the same amount.
  const limit = Math.min(...line.map((claim) => claim.limit));
  const free = limit - sum(others, ({ held }) => held);
  const fair = fairParts(line, Math.max(free + sum(present, ({ held }) => held), 0), unit === 'calls');
  // Cheap calls would otherwise take each amount as it comes free, and a costly one ahead of them would never fit.
  const owed = sum(line.slice(0, place), (claim, index) =>
    usedBy(claim) === 0 && askedBy(claim) <= (fair[index] as Part).size ? Math.max(askedBy(claim) - claim.held, 0) : 0,
  );
  const { kept, size: due } = fair[place] as Part;
  const size = Math.min(due, Math.max(free - owed, 0));
  // Less than the next call costs is of no use here, and may complete another process's call.
  const inUse = own.waiting.asks > 0 ? own.waiting.used + Math.max(kept, own.live.used) : usedBy(own);
  return { size: size < inUse + askedBy(own) ? Math.min(size, inUse) : size, kept };
}

/** `line` has the process that has waited longest first. The result is in the same order. */
function fairParts(line: readonly Claim[], total: number, isWhole: boolean): Part[] {
  const [liveNeeds, waitingNeeds] = [line.map(({ live }) => live), line.map(({ waiting }) => waiting)];
  const isAnyWaiting = waitingNeeds.some(({ asks }) => asks > 0);
  // Waiting work gets its least share, or the cost of the call whose turn it is, if that is more.
  const next = line.find((claim) => usedBy(claim) === 0 && askedBy(claim) > 0 && askedBy(claim) <= total);
  const mostKept = isAnyWaiting
    ? Math.min(whole(MOST_KEPT * total, isWhole), total - (next?.waiting.asks ?? 0))
    : total;

  const live = divide(liveNeeds, mostKept, isWhole);
  const reserve = Math.max(Math.min(RESERVE * total, mostKept - sum(live)), 0);
  const reserves = isAnyWaiting ? reservesOf(line, reserve, isWhole) : [];
  const kept = live.map((part, index) => part + (reserves[index] ?? 0));
  const waiting = divide(waitingNeeds, Math.max(total - sum(kept), 0), isWhole);

  // The spare goes half by heads and half by use, since a busy process needs more of it between two readings.
  const spare = HANDED_OUT * Math.max(total - sum(kept) - sum(waiting), 0);
  const used = sum(line, usedBy);
  return line.map((claim, index) => {
    const share = used > 0 ? (1 / line.length + usedBy(claim) / used) / 2 : 1 / line.length;
    const extra = isWhole ? Math.ceil(share * spare) : share * spare;
    return { size: (kept[index] as number) + (waiting[index] as number) + extra, kept: kept[index] as number };
  });
}

/** Divides `total` among needs of one kind, which are in the order of the line. */
function divide(needs: readonly Need[], total: number, isWhole: boolean): number[] {
  const wantOf = ({ used, lacks }: Need): number => used + lacks;
  // A call that costs more than an equal part would never start, so the first in line gets its cost before the rest.
  const equal = equalPart(needs.map(wantOf), total);
  const favoured = needs.find(({ used, asks }) => used === 0 && asks > equal && asks <= total);
  const level = equalPart(needs.filter((need) => need !== favoured).map(wantOf), total - (favoured?.asks ?? 0));
  const shares = needs.map((need) => {
    if (need === favoured) return { need, part: need.asks };
    return { need, part: wantOf(need) <= level ? wantOf(need) : inWholeCalls(need, level, isWhole) };
  });

  // What the rounding has left goes round one call at a time, and then to whoever can still use it.
  let left = total - sum(shares, ({ part }) => part);
  for (const most of [1, Infinity]) {
    for (const share of shares) {
      const { asks } = share.need;
      const calls = asks > 0 ? Math.floor(Math.min(wantOf(share.need) - share.part, left) / asks) : 0;
      const amount = asks * Math.min(Math.max(calls, 0), most);
      share.part += amount;
      left -= amount;
    }
  }
  return shares.map(({ part }) => part);
}

/**
 * Half of the reserve goes by heads to all that may get a live call, which is any process but one that has only a batch.
 * The rest is kept only if there are live calls. It goes by the square root of their number, as their variation does.
 */
function reservesOf(line: readonly Claim[], reserve: number, isWhole: boolean): number[] {
  // A process whose live calls are rare counts as if they used an even part of the reserve.
  const weights = line.map(({ live, expectsLive }) =>
    expectsLive ? Math.sqrt(live.used + live.lacks + reserve / line.length) : 0,
  );
  const heads = line.map(({ waiting }, index) => Number(waiting.asks === 0 || weights[index] !== 0));
  const each = whole(reserve / 2 / Math.max(sum(heads), 1), isWhole);
  let left = whole(reserve, isWhole) - each * sum(heads);
  let weightLeft = sum(weights);
  return weights.map((weight, index) => {
    const exact = weight > 0 ? left * Math.min(weight / weightLeft, 1) : 0;
    const amount = isWhole ? Math.round(exact) : exact;
    left -= amount;
    weightLeft -= weight;
    return each * (heads[index] as number) + amount;
  });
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
function inWholeCalls({ used, asks }: Need, amount: number, isWhole: boolean): number {
  if (asks === 0) return whole(amount, isWhole);
  return Math.max(used + Math.floor((amount - used) / asks) * asks, 0);
}

function whole(amount: number, isWhole: boolean): number {
  return isWhole ? Math.floor(amount) : amount;
}

export function usedBy({ live, waiting }: Claim): number {
  return live.used + waiting.used;
}

/** The cost of the call that the process is holding back or has refused, or 0. */
export function askedBy({ live, waiting }: Claim): number {
  return waiting.asks || live.asks;
}

export function sum<Item>(items: readonly Item[], amountOf: (item: Item, index: number) => number = Number): number {
  return items.reduce((total, item, index) => total + amountOf(item, index), 0);
}
