// A permit that waits for a commit to claim its entry does no work meanwhile. If the service answers in 1 ms and the store
// in 5 ms, the store would set the pace. So while deliveries are quick, commits also claim entries ahead of their permits.
//
// The circuit still admits each delivery. The store knows which claims are prefetched, and after a crash it releases
// those without counting an attempt. It never prefetches that entry again, so one that crashes its process is still found.
import { Alarm } from '../../support/alarm.js';
import { type Claim, RENEW_AFTER } from '../claims.js';
import { type BacklogCore, settle } from '../core.js';
import { type Claimed, type Message, PREFETCH_BYTES, SWEEP_SIZE } from '../store.js';
import type { RoomShare } from './room.js';

/** A delivery is quick if it takes less than this many commits. For a slower one, the wait for its claim hardly matters. */
const QUICK_WITHIN = 4;

/**
 * The aim is to hold this many times the quick deliveries of the last 25 ms, or of the last two commits if those take
 * longer. That is about a tenth of a second's work, and lets the number grow several times over with each commit.
 */
const AIM = { factor: 4, lookBack: 25, most: 2 * SWEEP_SIZE };

/** An unused entry is released before its claim is due for renewal, which would mark it as being tried. */
const KEPT_FOR = RENEW_AFTER / 2;

export interface HeldClaim {
  readonly entry: Claimed & Message;
  readonly claim: Claim;
}

/** The entries of one partition that are claimed and wait for a permit, and how many more to claim. */
export class Prefetch {
  readonly #core: BacklogCore;
  readonly #share: RoomShare;
  readonly #alarm: Alarm;
  readonly #held: HeldClaim[] = [];
  #commitTime = 0;
  /** The quick deliveries since the latest commit was planned, and a fading count of those before. */
  #quick = { fresh: 0, earlier: 0, at: 0 };

  /** `onExpired` is called when the entries have waited too long, and are to be released. */
  constructor(core: BacklogCore, share: RoomShare, onExpired: () => void) {
    this.#core = core;
    this.#share = share;
    this.#alarm = new Alarm(core.clock, onExpired);
    this.#alarm.keepAlive(false);
  }

  get size(): number {
    return this.#held.length;
  }

  /** Whether it is time for a commit to bring more. */
  get isLow(): boolean {
    return this.size <= this.#aim / 2;
  }

  get #aim(): number {
    return Math.min(Math.floor(AIM.factor * (this.#quick.fresh + this.#quick.earlier)), AIM.most);
  }

  delivered(took: number): void {
    if (took < QUICK_WITHIN * this.#commitTime) this.#quick.fresh++;
  }

  /** How many entries the commit that is being planned should prefetch. */
  plan(now: number): number {
    const { fresh, earlier, at } = this.#quick;
    const lookBack = Math.max(AIM.lookBack, 2 * this.#commitTime);
    this.#quick = { fresh: 0, earlier: fresh + earlier * Math.exp((at - now) / lookBack), at: now };
    // Without `resend`, an attempt must be on record before it starts.
    if (!this.#core.settings.resend || this.#commitTime >= KEPT_FOR / 2) return 0;
    const wanted = Math.min(this.#aim - this.size, SWEEP_SIZE);
    return wanted > 0 && this.#share.hasRoomFor(PREFETCH_BYTES) ? wanted : 0;
  }

  /** Takes what a commit has prefetched, which may be nothing. */
  committed(held: readonly HeldClaim[], sentAt: number): void {
    this.#commitTime = this.#core.clock.now() - sentAt;
    this.#held.push(...held);
    this.#setAlarm();
  }

  take(): HeldClaim | undefined {
    const first = this.#held.shift();
    if (first?.claim.confirmedAt !== this.#held[0]?.claim.confirmedAt) this.#setAlarm();
    return first;
  }

  /** Gives all the entries back to the store, as they were. */
  release(): void {
    this.#alarm.clear();
    let bytes = 0;
    for (const { entry, claim } of this.#held.splice(0)) {
      settle(this.#core, claim, { result: 'release' });
      bytes += entry.payload.bytes.length;
    }
    if (bytes > 0) this.#share.giveBack(bytes);
  }

  #setAlarm(): void {
    const [oldest] = this.#held;
    this.#alarm.clear();
    if (oldest) this.#alarm.set(oldest.claim.confirmedAt + KEPT_FOR, this.#core.clock.now());
  }
}
