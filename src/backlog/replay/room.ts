/**
 * The memory for the payloads that are being replayed, which all partitions share, and in a gateway all backlogs.
 *
 * A partition may take more only if it then holds no more than remains free. So one that hangs gets half of the room at
 * most, and a second half of the rest. The last of the room is always left for small payloads.
 */
export class ReplayRoom {
  readonly #size: number;
  #free: number;
  #waiting = new Set<() => void>();

  constructor(bytes: number) {
    this.#size = bytes;
    this.#free = bytes;
  }

  /** Whether a partition that holds `held` bytes may take `bytes` more. */
  admits(held: number, bytes: number): boolean {
    // A payload of any size must get its turn, so none asks for more than half of the room to be free.
    const counted = Math.min(bytes, this.#size / 4);
    return held + counted <= this.#free - counted;
  }

  take(bytes: number): void {
    this.#free -= bytes;
  }

  giveBack(bytes: number): void {
    this.#free += bytes;
    if (this.#waiting.size === 0) return;
    const waiting = this.#waiting;
    this.#waiting = new Set();
    for (const listener of waiting) listener();
  }

  /** Calls `listener` once, the next time that anything is given back. */
  whenFreed(listener: () => void): void {
    this.#waiting.add(listener);
  }
}

/** What one partition holds of a room. */
export class RoomShare {
  readonly #room: ReplayRoom;
  readonly #onFreed: () => void;
  #held = 0;

  /** `onFreed` is called when a refused partition may ask again. */
  constructor(room: ReplayRoom, onFreed: () => void) {
    this.#room = room;
    this.#onFreed = onFreed;
  }

  hasRoomFor(bytes: number): boolean {
    if (this.#room.admits(this.#held, bytes)) return true;
    this.#room.whenFreed(this.#onFreed);
    return false;
  }

  take(bytes: number): void {
    this.#held += bytes;
    this.#room.take(bytes);
  }

  giveBack(bytes: number): void {
    this.#held -= bytes;
    this.#room.giveBack(bytes);
  }
}
