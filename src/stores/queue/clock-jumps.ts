/** A store's clock has jumped when it gains this much on the process's own between two commits. */
const SMALLEST_JUMP = 1_000;

/** Long enough for every live process to renew its claims. */
const GRACE = 3_000;

/**
 * Notices when a store's clock is set forward. Every claim then looks as if it had run out, though its process is alive
 * and its delivery is under way. So for a while no claim is taken over.
 */
export class ClockJumps {
  #lead = Infinity;
  #graceUntil = -Infinity;

  /** How much longer claims are to be left alone; 0 unless the clock has just jumped. */
  graceLeft(storeTime: number | undefined, ownTime: number | undefined): number {
    if (storeTime === undefined || ownTime === undefined) return 0;
    const lead = storeTime - ownTime;
    if (lead - this.#lead >= SMALLEST_JUMP) this.#graceUntil = ownTime + GRACE;
    this.#lead = lead;
    return Math.max(this.#graceUntil - ownTime, 0);
  }
}
