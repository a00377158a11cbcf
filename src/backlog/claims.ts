/** How long a claim, or the replay lease, outlives a process that stops renewing it. */
export const CLAIM_FOR = 6_000;

export const RENEW_AFTER = 900;

/** An unrenewed claim is given up this early, so that its delivery has stopped before another process starts one. */
const TRUSTED_FOR = 4_500;

/** This process's right to deliver one entry. */
export interface Claim {
  readonly seq: number;
  /**
   * When the batch that took or last renewed it was sent. The store counts from later, so this errs on the safe side.
   */
  confirmedAt: number;
  /** Stops the delivery. */
  onLost: (() => void) | undefined;
}

/** The claims that this process holds, from the store's grant until their settlement. */
export class Claims {
  readonly #held = new Map<number, Claim>();

  hold(seq: number, confirmedAt: number): Claim {
    // The store may grant an entry again whose earlier claim it has already given up on.
    this.#held.get(seq)?.onLost?.();
    const claim = { seq, confirmedAt, onLost: undefined };
    this.#held.set(seq, claim);
    return claim;
  }

  get(seq: number): Claim | undefined {
    return this.#held.get(seq);
  }

  /** Says whether the claim was still held, so that there is something to settle. */
  release(claim: Claim): boolean {
    return this.#held.get(claim.seq) === claim && this.#held.delete(claim.seq);
  }

  /**
   * Whether it is safe to deliver under this claim: it is held, and was renewed so lately that it cannot have run out.
   */
  isTrusted(claim: Claim | undefined, now: number): boolean {
    return claim !== undefined && this.#held.get(claim.seq) === claim && now - claim.confirmedAt < TRUSTED_FOR;
  }

  dueForRenewal(now: number): number[] {
    const due: number[] = [];
    for (const { seq, confirmedAt } of this.#held.values()) if (now - confirmedAt >= RENEW_AFTER) due.push(seq);
    return due;
  }

  confirm(seq: number, sentAt: number): void {
    const claim = this.#held.get(seq);
    if (claim) claim.confirmedAt = sentAt;
  }

  lose(seq: number): void {
    const claim = this.#held.get(seq);
    this.#held.delete(seq);
    claim?.onLost?.();
  }

  stopUntrusted(now: number): void {
    for (const claim of this.#held.values()) if (!this.isTrusted(claim, now)) claim.onLost?.();
  }
}
