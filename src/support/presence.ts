// In Cloudflare's workerd, a timer, a promise's callbacks and all I/O belong to the request that started them. When that
// request ends or is cancelled, they are dropped without notice, while a circuit at the top of a module lives on.
// So whatever holds something of a circuit's keeps a heartbeat in its own request, and others clean up when it stops.
// On other runtimes, each function here does nothing.
import { Alarm } from './alarm.js';
import { type Clock, monotonicClock } from './clock.js';
import { otherRuntime } from './runtime.js';

const IS_WORKERD = otherRuntime === 'workerd';

const BEAT_EVERY = 100;

/** After this long without a beat, a request is suspected of having ended. */
const LONGEST_SILENCE = 500;

/** A blocked event loop silences live requests too. So a suspect gets this long to run its overdue beat. */
export const SUSPECT_GRACE = 50;

/** The one that has been silent for longest comes first. */
const present = new Set<Presence>();

/** Something that a request holds, such as a place in a limit or in a line. */
export class Presence {
  readonly #onEnded: () => void;
  #heartbeat: Alarm | undefined;
  #seenAt = monotonicClock.now();
  #suspectedAt: number | undefined;
  #leavesAt = Infinity;

  constructor(onEnded: () => void) {
    this.#onEnded = onEnded;
    present.add(this);
  }

  /** Cleans up after the requests that have ended. Returns whether others are still under suspicion. */
  static sweep(now: number): boolean {
    let hasSuspects = false;
    for (const presence of present) {
      if (now - presence.#seenAt < LONGEST_SILENCE) break;
      presence.#suspectedAt ??= now;
      if (now - presence.#suspectedAt < SUSPECT_GRACE) {
        hasSuspects = true;
      } else {
        presence.leave();
        presence.#onEnded();
      }
    }
    return hasSuspects;
  }

  /** Starts the heartbeat in the running request. A presence that no request claims soon counts as ended. */
  claim(onBeat?: (now: number) => void): this {
    if (this.#heartbeat || !present.has(this)) return this;
    const renew = (now: number): void => {
      this.#seenAt = now;
      this.#suspectedAt = undefined;
      present.delete(this);
      present.add(this);
      this.#heartbeat?.set(now + BEAT_EVERY, now);
    };
    this.#heartbeat = new Alarm(monotonicClock, (now) => {
      if (now >= this.#leavesAt) return this.leave();
      renew(now);
      Presence.sweep(now);
      onBeat?.(now);
    });
    renew(monotonicClock.now());
    return this;
  }

  /** What it holds lapses by itself at `time`, so the heartbeat can stop then. */
  leaveBy(time: number): void {
    this.#leavesAt = time;
  }

  leave(): void {
    present.delete(this);
    this.#heartbeat?.clear();
  }
}

/** Whether the clock's timers end with the request that set them, so that no call may rely on another's timer or I/O. */
export function isRequestBound(clock: Clock): boolean {
  return IS_WORKERD && clock === monotonicClock;
}

/** Frees what ended requests hold. Returns whether more may be freed after `SUSPECT_GRACE`. */
export function sweepEndedRequests(clock: Clock): boolean {
  return isRequestBound(clock) && Presence.sweep(clock.now());
}

/** Calls `onEnded`, from another request, if the holder's request ends first. Other runtimes need none. */
export function presenceOn(clock: Clock, onEnded: () => void): Presence | undefined {
  return isRequestBound(clock) ? new Presence(onEnded) : undefined;
}

/** The outcome of work whose request has ended. */
export function requestEnded(): DOMException {
  return new DOMException('The request that made the call has ended', 'AbortError');
}
