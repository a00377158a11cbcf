import { randomBytes } from 'node:crypto';
import { appendFileSync, rmSync, statSync, truncateSync } from 'node:fs';

/** The reserve grows by this much at a time, and the first attempt to make room releases this much. */
const STEP = 64 * 2 ** 10;

/** SQLite reports a quota, or a WAL index that cannot grow, as an I/O error. */
const OUT_OF_SPACE = new Set<unknown>(['SQLITE_FULL', 'SQLITE_IOERR_WRITE', 'SQLITE_IOERR_SHMSIZE']);

export const isOutOfSpace = (error: unknown): boolean => OUT_OF_SPACE.has((error as NodeJS.ErrnoException).code);

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/**
 * A file that holds disk space for a database, so that no other program can take it. Its content means nothing.
 * Every process that uses the database shares it, and it outlasts them, since opening the database takes space too.
 * A file system that copies on write, such as ZFS or Btrfs, may give none of it back while a snapshot holds it.
 */
export class Reserve {
  readonly #path: string;
  /** Random, since a file system that compresses would set nothing aside for zeros. */
  #filling: Buffer | undefined;

  constructor(databasePath: string) {
    this.#path = `${databasePath}-reserve`;
  }

  get size(): number {
    return sizeOf(this.#path);
  }

  /** Takes as much of `size` as the disk has. */
  growTo(size: number): void {
    try {
      for (let held = this.size; held < size; held += STEP) {
        this.#filling ??= randomBytes(STEP);
        appendFileSync(this.#path, this.#filling, { mode: 0o600 });
      }
    } catch {
      // The next write tries again.
    }
  }

  shrinkTo(size: number): void {
    if (this.size > size) truncateSync(this.#path, size);
  }

  remove(): void {
    rmSync(this.#path, { force: true });
  }

  /**
   * Repeats `attempt` while it runs out of space and the reserve has more to give. `attempt` calls `release` just before
   * it writes. Little is released at first, since another program may take whatever the attempt leaves.
   */
  drawnOn<T>(attempt: (release: () => void) => T): T {
    for (let kept = Infinity, step = STEP; ; step = Math.ceil(step * 1.5)) {
      try {
        return attempt(() => kept < Infinity && this.shrinkTo(kept));
      } catch (error) {
        kept = Math.min(kept, this.size);
        if (!isOutOfSpace(error) || kept === 0) throw error;
        kept = Math.max(kept - step, 0);
      }
    }
  }
}
