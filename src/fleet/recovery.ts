import { type Ceiling, ceilingAfter } from '../pacer/ceiling.js';
import { type FleetRamp, LATELY } from '../pacer/limits.js';
import type { Usual } from '../pacer/memory.js';
import type { Reading } from '../pacer/reading.js';
import { type Fleet, FleetShare } from '../pacer/share.js';
import type { Document, Fall, FleetMemory } from './document.js';
import type { Replica } from './link.js';
import { pooled, successRate, toMemory, toUsual } from './memory.js';

/** For this long after a closing, its probes still show how the service is. */
const PROBES_LAST = 30_000;
/** The document does not say how many probes passed. This is the default number. */
const PROBES = 3;
/** An older memory says too little about the service as it is now. */
const MEMORY_LASTS = 86_400_000;

/** The part of a `Fleet` that changes in the course of a ramp. */
type Link = Pick<Fleet, 'size' | 'rank' | 'isStoreDown' | 'offered'>;

/** Gives one process's pacer what its fleet knows for a recovery: the healthy service, and the probes of another process. */
export class Recovery {
  readonly #replica: Replica;
  readonly #link: Link;
  /** The document that was last seen. */
  #document: Document | undefined;
  /** The ceiling of the fleet's latest ramp, on this process's clock. */
  #ceiling: Ceiling | undefined;
  /** The ceiling that this process has worked out from its own last trip. It serves if the store is down. */
  #ownCeiling: Ceiling | undefined;
  /** This process's share of the fleet's latest ramp, until the next outage. */
  share: FleetShare | undefined;
  /** The latency of this process's own probes, if they have just closed its circuit. */
  probeLatency: number | undefined;
  /** This process's own memory of the service, from when the fleet opens until the document includes it. */
  offer: FleetMemory | undefined;

  constructor(replica: Replica, link: Link) {
    this.#replica = replica;
    this.#link = link;
  }

  /** Takes in a document, before the breaker adopts its state. `now` is in fleet time, here and below. */
  willAdopt(document: Document, now: number): void {
    const isClosed = document.state.kind === 'closed';
    // Long after an outage, a process learns the service from its own calls.
    if (isClosed && (this.#document?.state.kind === 'closed' || !isJustClosed(document, now))) return;
    const memory = this.#recall(document, now);
    if (!memory) return;
    const usual = toUsual(memory);
    const probes = probesIn(document, usual, now);
    // A process that starts just after the closing has missed the ramp. With no share it would take the queue for latency.
    const share = probes && !this.#document ? this.#newShare(usual, memory, false) : undefined;
    this.#replica.inherit(usual, { probes, share });
  }

  /** Takes in the same document afterwards. */
  adopted(document: Document, now: number): void {
    const last = this.#document;
    this.#document = document;
    if (document.state.kind === 'closed' || last?.state.kind !== 'closed') return;
    const fall = this.#fallIn(last, document.state.since);
    this.offer = toMemory(this.#replica.usual(), last.log, fall, last.state.epoch, Math.round(now));
    this.share = undefined;
  }

  /** This process's own calls have opened its circuit. If it is in a ramp, that is a fall. */
  tripped(): void {
    const window = this.share?.ownWindow;
    const now = this.#replica.clock.now();
    this.#ownCeiling = window === undefined ? undefined : ceilingAfter(window, this.#ceiling, now);
  }

  /** This process's share of a ramp that starts now. `own` is the reading of its own probes. */
  joinRamp(isShared: boolean, own: Reading | undefined, document: Document, now: number): FleetRamp {
    const usual = this.#replica.usual();
    const probes = own ?? probesIn(document, usual, now);
    // This is their latency for a call of the usual cost, so it does not matter which operations they were.
    this.probeLatency = own && own.slowdown * (usual.latency ?? 1);
    // The process that closes the circuit leads at first. Without a store, every process would be that one.
    const leads = document.state.kind !== 'closed' && !this.#link.isStoreDown();
    this.share = undefined;
    return { probes, share: isShared ? this.#newShare(usual, this.#recall(document, now), leads) : undefined };
  }

  #recall(document: Document, now: number): FleetMemory | undefined {
    const memory = pooled(document.memory, this.offer);
    return memory && now - memory.at < MEMORY_LASTS ? memory : undefined;
  }

  #newShare(usual: Usual, memory: FleetMemory | undefined, leads: boolean): FleetShare | undefined {
    if (this.#link.size() === 1) return undefined;
    const now = this.#replica.clock.now();
    const { fleetPeak: peak = usual.peak, load = peak / 2, fall } = memory ?? {};
    const ceiling = (this.#link.isStoreDown() && this.#ownCeiling) || fall?.ceiling;
    this.#ceiling = ceiling && { ...ceiling, since: now };
    this.#ownCeiling = undefined;
    this.share = new FleetShare({ ...this.#link, peak, load, ceiling: this.#ceiling }, usual, leads, now);
    return this.share;
  }

  /** An outage is a fall if it began while the ramp had a leader. `last` is the last document from before it. */
  #fallIn({ lead, log }: Document, openedAt: number): Fall | undefined {
    if (!lead || lead.until < openedAt) return undefined;
    // Little's law gives the calls that were being served. Waiting work fills the window, and so may have queued more.
    const served = successRate(log, LATELY, lead.latency) * lead.latency;
    const level = Math.max(served, lead.hasWork ? lead.window : 0);
    const ceiling = ceilingAfter(level, this.#ceiling, this.#replica.clock.now());
    return { level, ceiling: ceiling && { start: ceiling.start, doublingTime: ceiling.doublingTime } };
  }
}

function isJustClosed({ state, probeLatency }: Document, now: number): boolean {
  return state.kind === 'closed' && probeLatency !== undefined && now - state.since < PROBES_LAST;
}

/** The reading of the probes that have just closed the fleet's circuit, if any have. */
function probesIn(document: Document, { latency = 1, variance }: Usual, now: number): Reading | undefined {
  if (!isJustClosed(document, now) || !document.probeLatency) return undefined;
  return { samples: PROBES, level: 1, usualLatency: latency, slowdown: document.probeLatency / latency, variance };
}
