// Who leads a fleet's ramp. The leader holds a lease in the document, and publishes its plan with it (`pacer/share.ts`).
import type { Plan } from '../pacer/share.js';
import type { Lead } from './document.js';
import { tallyGap } from './members.js';

/** A leader that is killed, frozen or cut off is replaced after this long. It renews its lease at half of that. */
const LEASE = 4_000;
/** A part that has moved by less than this fraction waits for the next renewal. */
const SMALLEST_CHANGE = 0.1;

/**
 * When the process with this `id` should next write the lead, in fleet time. `offer` is the plan that it would publish.
 * It takes a lease that has run out, and one whose holder has no waiting work if it has some itself.
 */
export function leadDueAt(lead: Lead | undefined, id: string, offer: Plan | undefined, size: number): number {
  if (!offer) return Infinity;
  if (lead?.by !== id) return lead && (lead.hasWork || !offer.hasWork) ? lead.until : -Infinity;
  const isNews = offer.hasWork !== lead.hasWork || Math.abs(offer.part - lead.part) > SMALLEST_CHANGE * lead.part;
  // Every process reads each new plan, so a large fleet's plans are further apart.
  const gap = isNews ? Math.min(tallyGap(size) / 10, LEASE / 2) : LEASE / 2;
  return lead.until - LEASE + gap;
}

/** The lead of a process that publishes `plan`. `offset` converts its own time to fleet time. */
export function toLead(plan: Plan, id: string, offset: number, now: number): Lead {
  return { ...plan, measuredAt: Math.round(plan.measuredAt + offset), by: id, until: Math.round(now + offset) + LEASE };
}
