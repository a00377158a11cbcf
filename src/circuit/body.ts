import type { Outcome } from '../http/outcome.js';
import { Alarm } from '../support/alarm.js';
import { type Presence, presenceOn } from '../support/presence.js';
import type { OpenBody } from './context.js';
import type { Core } from './core.js';
import { type Settling, settleBody } from './settle.js';

/** A body whose reader takes nothing for this many milliseconds counts as abandoned. */
const LONGEST_READER_WAIT = 10_000;

interface BodyOwner extends Settling {
  abortSignal(reason: unknown): void;
}

/** Follows the rest of an answer to its end. That counts only if the attempt was judged a success. */
export class Body implements OpenBody {
  readonly #core: Core;
  readonly #attempt: BodyOwner;
  readonly #presence: Presence | undefined;
  #abandonment: Alarm | undefined;
  #pausedAt: number | undefined;
  #hasEnded = false;

  constructor(core: Core, attempt: BodyOwner) {
    this.#core = core;
    this.#attempt = attempt;
    this.#presence = presenceOn(core.clock, () => this.end())?.claim();
  }

  get pausedFor(): number {
    return this.#pausedAt === undefined ? 0 : this.#core.clock.now() - this.#pausedAt;
  }

  pause(): void {
    if (this.#hasEnded) return;
    const { clock } = this.#core;
    const now = clock.now();
    this.#pausedAt ??= now;
    this.#abandonment ??= new Alarm(clock, this.#endIfAbandoned.bind(this));
    this.#abandonment.keepAlive(false);
    this.#abandonment.set(this.#pausedAt + LONGEST_READER_WAIT, now);
  }

  /** The alarm stays set, so that a stream does not need a timer for each item. */
  resume(): void {
    this.#pausedAt = undefined;
  }

  cancel(reason: unknown): void {
    this.#attempt.abortSignal(reason);
  }

  end(broke?: Outcome): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.resume();
    this.#abandonment?.clear();
    this.#presence?.leave();
    const { place } = this.#attempt;
    if (place.isOver) this.#settle(broke);
    // A body can end in the moment between the action's end and its verdict.
    else place.onResult(() => void Promise.resolve().then(() => this.#settle(broke)));
  }

  #settle(broke: Outcome | undefined): void {
    if (!this.#attempt.place.hasOpenBody) return;
    // An abort is the caller's doing, and so is the closing of connections after disposal.
    const isOurDoing = this.#core.isDisposed || (broke?.error as Error | undefined)?.name === 'AbortError';
    settleBody(this.#core, this.#attempt, isOurDoing ? undefined : broke);
  }

  #endIfAbandoned(now: number): void {
    const due = (this.#pausedAt ?? Infinity) + LONGEST_READER_WAIT;
    if (now >= due) this.end();
    else this.#abandonment?.set(due, now);
  }
}
