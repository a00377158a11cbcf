// Holds what the clients were told against the service's journal. Each check gives its breaches.
import type { Write } from './clients.js';
import type { Fault } from './faults.js';
import { type Arrival, isBad } from './protocol.js';

export function lostWrites(writes: readonly Write[], journal: readonly Arrival[]): string[] {
  const arrived = new Set(journal.map(({ id }) => id));
  const lost = writes.filter(({ id, status }) => status !== undefined && !arrived.has(id));
  return [
    ...lost.map(({ id, status }) => `${id} got ${status}, and never arrived`),
    ...journal.filter(({ isIntact }) => !isIntact).map(({ id }) => `${id} arrived with another body`),
  ];
}

/** Only a write that the service rejects may die. One whose client was told 202 must, or nobody would hear of it. */
export function wrongDeaths(writes: readonly Write[], dead: readonly string[]): string[] {
  const vanished = writes.filter(({ id, status }) => isBad(id) && status === 202 && !dead.includes(id));
  return [
    ...dead.filter((id) => !isBad(id)).map((id) => `${id} is dead`),
    ...vanished.map(({ id }) => `${id} got 202 and was rejected, but is not among the dead`),
  ];
}

export interface Overtaken {
  readonly write: Write;
  readonly at: number;
  readonly isRepeat: boolean;
}

/** The arrivals that came after one of a later write with the same key. */
export function overtaken(writes: readonly Write[], journal: readonly Arrival[]): Overtaken[] {
  const places = new Map(writes.map(({ id }, place) => [id, place]));
  const latestOfKey = new Map<string, number>();
  const seen = new Set<string>();
  const late: Overtaken[] = [];
  for (const { id, at } of journal) {
    const place = places.get(id) ?? -1;
    const write = writes[place];
    if (write?.key === undefined) continue;
    if (place < (latestOfKey.get(write.key) ?? 0)) late.push({ write, at, isRepeat: seen.has(id) });
    else latestOfKey.set(write.key, place);
    seen.add(id);
  }
  return late;
}

/** How long after a thaw a process may still be working through what it held. */
const THAWING = 3_000;

/**
 * A write's first arrival is never overtaken. A repeat may be only where no gateway can prevent it: its client sent
 * it twice, or it comes out of a process that has just thawed.
 */
export function disorder(late: readonly Overtaken[], faults: readonly Fault[]): string[] {
  const freezes = faults.filter(
    ({ part, harm }) => harm === 'freeze' && ['service', 'steady', 'mortal'].includes(part),
  );
  const wasHeld = ({ write, at }: Overtaken): boolean =>
    freezes.some(({ from, until }) => write.sentAt < until && at > from && at < until + THAWING);
  return late
    .filter((arrival) => !(arrival.isRepeat && (arrival.write.sends > 1 || wasHeld(arrival))))
    .map(
      ({ write, isRepeat }) => `${write.id} ${isRepeat ? 'was repeated' : 'first came'} after a later write of its key`,
    );
}
