import { type FleetRamp, LATELY } from '../pacer/limits.js';
import type { Usual } from '../pacer/memory.js';
import type { Reading } from '../pacer/reading.js';
import { Share } from '../pacer/share.js';
import { randomOf } from '../support/clock.js';
import type { Document, FleetMemory } from './document.js';
import type { Replica } from './link.js';
import { pooled, successRate, toMemory, toUsual } from './memory.js';

/** For this long after a closing, its probes still show how the service is. */
const PROBES_LAST = 30_000;
/** The document does not say how many probes passed. This is the default number. */
const PROBES = 3;
/** An older memory says too little about the service as it is now. */
const MEMORY_LASTS = 86_400_000;

/** Gives one process's pacer what its fleet knows for a recovery: the healthy service, and the probes of another process. */
export class Recovery {
  readonly #replica: Replica;
  /** The document that was last seen. */
  #document: Document | undefined;
  #isRelapse = false;
  /** This process's part in the fleet's latest ramp, until the next outage. */
  #share: Share | undefined;
  /** The latency of this process's own probes, if they have just closed its circuit. */
  probeLatency: number | undefined;
  /** This process's own memory of the service, from when the fleet opens until the document includes it. */
  offer: FleetMemory | undefined;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  /** Takes in a document, before the breaker adopts its state. `now` is in fleet time, here and below. */
  willAdopt(document: Document, size: number, now: number): void {
    const isClosed = document.state.kind === 'closed';
    // Long after an outage, a process learns the service from its own calls.
    if (isClosed && (this.#document?.state.kind === 'closed' || !isJustClosed(document, now))) return;
    const memory = this.#recall(document, now);
    if (!memory) return;
    const usual = toUsual(memory);
    const probes = probesIn(document, usual, now);
    // A process that starts just after the closing has missed the ramp. With no share it would take the queue for latency.
    const share = probes && !this.#document ? this.#shareOf(size, usual, probes, memory) : undefined;
    this.#replica.inherit(usual, { probes, share });
  }

  /** Takes in the same document afterwards. By then the pacer has forgotten a peak that brought the service down. */
  adopted(document: Document, now: number): void {
    const last = this.#document;
    this.#document = document;
    if (document.state.kind === 'closed') {
      if (this.#share) this.#share.fleetRate = successRate(document.log, LATELY, this.#share.latency);
      return;
    }
    if (last && last.state.kind !== 'closed') return;
    this.#isRelapse = last !== undefined && isJustClosed(last, now);
    const fall = this.#share?.fall(this.#replica.clock.now());
    this.offer = last && toMemory(this.#replica.usual(), last.log, fall, last.state.epoch, Math.round(now));
    this.#share = undefined;
  }

  /** This process's part in a ramp of `size` processes that starts now. `own` is the reading of its own probes. */
  joinRamp(size: number, own: Reading | undefined, document: Document, now: number): FleetRamp {
    const usual = this.#replica.usual();
    const probes = own ?? probesIn(document, usual, now);
    // This is their latency for a call of the usual cost, so it does not matter which operations they were.
    this.probeLatency = own && own.slowdown * (usual.latency ?? 1);
    return { probes, share: this.#shareOf(size, usual, probes, this.#recall(document, now)) };
  }

  #recall(document: Document, now: number): FleetMemory | undefined {
    const memory = pooled(document.memory, this.offer);
    return memory && now - memory.at < MEMORY_LASTS ? memory : undefined;
  }

  #shareOf(
    size: number,
    usual: Usual,
    probes: Reading | undefined,
    memory: FleetMemory | undefined,
  ): Share | undefined {
    if (size === 1) return undefined;
    const { clock } = this.#replica;
    const { fleetPeak: peak = 0, fall } = memory ?? {};
    const fleet = { size, peak, fall, isRelapse: this.#isRelapse };
    this.#share = new Share(usual, probes, fleet, randomOf(clock), clock.now());
    return this.#share;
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
