import { chmodSync, mkdirSync, statfsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { Connection, loadDriver } from './connection.js';

/** How long to wait for another process's lock. It holds up only the worker, and stays well under a claim's life. */
const LOCK_WAIT = 3_000;

// A replay has to write before it can make room, and a WAL that can neither grow nor be copied into the file takes
// no write ever again. So the WAL is kept empty on a disk that is low, and new entries stop short of its end.
const LOW_DISK = 32 * 2 ** 20;
const ROOM_TO_REPLAY = 512 * 2 ** 10;

/** One connection to the file, which it creates and migrates. Every call blocks, so it lives in a worker. */
export class Database extends Connection {
  readonly #path: string;
  readonly #inodes: string;
  readonly #pageSize: number;

  constructor(path: string) {
    super(connect(path));
    this.#path = path;
    try {
      this.#enterWal();
      // This build lowers it to NORMAL in WAL mode, where a power cut can undo a commit.
      this.driver.pragma('synchronous = FULL');
      // On macOS a plain sync stops at the drive's cache. Other systems ignore this.
      this.driver.pragma('fullfsync = ON');
      this.driver.pragma(`journal_size_limit = ${64 * 2 ** 20}`);
      this.migrate();
      this.#pageSize = Number(this.values('PRAGMA page_size')[0]);
      this.#inodes = inodesOf(path);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /**
   * False once the file or its WAL has been deleted or replaced. SQLite would go on writing to one that nobody reads.
   */
  get isInPlace(): boolean {
    return inodesOf(this.#path) === this.#inodes;
  }

  override get isNearlyFull(): boolean {
    return freeSpaceAt(this.#path) < 2 * ROOM_TO_REPLAY;
  }

  override write<T>(work: () => T): T {
    if (freeSpaceAt(this.#path) < LOW_DISK) this.#checkpoint();
    return super.write(work);
  }

  override leavingRoom<T>(work: () => T): T {
    const before = this.#size();
    const result = work();
    const after = this.#size();
    if (after === before) return result;
    // What the file has yet to grow by is written twice, first to the WAL.
    if (freeSpaceAt(this.#path) >= 2 * (after - statSync(this.#path).size) + ROOM_TO_REPLAY) return result;
    throw Object.assign(new Error('the disk is full'), { code: 'SQLITE_FULL' });
  }

  #size(): number {
    return Number(this.values('PRAGMA page_count')[0]) * this.#pageSize;
  }

  #checkpoint(): void {
    try {
      this.driver.pragma('wal_checkpoint(PASSIVE)');
    } catch {
      // The WAL may have room for the write all the same. If not, the write says so.
    }
  }

  /** The switch ignores the lock timeout, so processes that start together have to try again. */
  #enterWal(): void {
    const deadline = performance.now() + LOCK_WAIT;
    for (;;) {
      try {
        this.driver.pragma('journal_mode = WAL');
        return;
      } catch (error) {
        if (!(error as { code?: string }).code?.startsWith('SQLITE_BUSY') || performance.now() > deadline) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + 20 * Math.random());
      }
    }
  }
}

function connect(path: string): Sqlite.Database {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const connection = new (loadDriver())(path, { timeout: LOCK_WAIT });
  // Entries may hold credentials. The WAL takes its mode from this file, which nothing has been written to yet.
  if (statSync(path).size === 0) chmodSync(path, 0o600);
  return connection;
}

function inodesOf(path: string): string {
  return [path, `${path}-wal`].map((file) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino).join();
}

function freeSpaceAt(path: string): number {
  const { blocks, bavail, bsize } = statfsSync(path);
  // Some file systems report no size at all.
  return blocks === 0 ? Infinity : bavail * bsize;
}
