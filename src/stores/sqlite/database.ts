import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { Connection, type Value } from './connection.js';
import { loadDriver } from './driver.js';
import {
  fillFreePages,
  hasFilledPages,
  isUnerased,
  markUnerased,
  releaseFilledPages,
  rewriteSmallTables,
} from './erasure.js';
import { isOutOfSpace, Reserve, sizeOf } from './reserve.js';
import { freeSpaceAt, growthNeeded, reserveNeeded, type Usage, usageOf, walNeeded } from './space.js';

/** How long to wait for another process's lock. It holds up only the worker, and stays well under a claim's life. */
const LOCK_WAIT = 3_000;

/** How long to go on waiting while the lock passes among other processes. */
const QUEUE_WAIT = 15_000;

/** Emptying the WAL holds up every writer while it waits for readers, so it soon gives up until the next time. */
const READER_WAIT = 10;

/** With less free space than this, the WAL is copied into the file before each write, so that it stays small. */
const LOW_DISK = 32 * 2 ** 20;

/** The largest table that is rewritten: as often as every second, or once, at closing or after erasing free pages. */
const REWRITTEN = { often: 256 * 2 ** 10, once: 8 * 2 ** 20 };

/** A step in erasing free pages is large enough to outrun a replay that frees more, or fits in the smallest reserve. */
const ERASED = { withRoom: 8 * 2 ** 20, without: 256 * 2 ** 10 };

/** The disk could take a write only at the replay's expense, so the reserve is not released for it. */
class NoRoom extends Error {}

/** One connection to the file, which it creates and migrates. Every call blocks, so it lives in a worker. */
export class Database extends Connection {
  readonly #path: string;
  readonly #inodes: string;
  readonly #pageSize: number;
  readonly #reserve: Reserve;
  /** The size up to which tables have been rewritten since this connection last deleted a row. */
  #rewrittenUpTo = Infinity;

  constructor(path: string) {
    super(connect(path));
    this.#path = path;
    this.#reserve = new Reserve(path);
    try {
      this.#reserve.drawnOn((release) => {
        release();
        this.#enterWal();
      });
      // This build lowers it to NORMAL in WAL mode, where a power cut can undo a commit.
      this.driver.pragma('synchronous = FULL');
      // On macOS a plain sync stops at the drive's cache. Other systems ignore this.
      this.driver.pragma('fullfsync = ON');
      this.driver.pragma(`journal_size_limit = ${64 * 2 ** 20}`);
      this.driver.pragma('secure_delete = ON');
      this.migrate();
      // A statement's journal would otherwise need space in the temporary folder, and put payloads there.
      this.driver.pragma('temp_store = MEMORY');
      this.#pageSize = this.number('PRAGMA page_size');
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

  override run(sql: string, ...parameters: Value[]): Sqlite.RunResult {
    const result = super.run(sql, ...parameters);
    if (result.changes > 0 && sql.startsWith('DELETE')) this.#rewrittenUpTo = 0;
    return result;
  }

  /** It may use the reserve, which it releases at the last moment, so that no other program takes the space first. */
  override write<T>(work: () => T): T {
    if (freeSpaceAt(this.#path) < LOW_DISK) this.#checkpoint('PASSIVE');
    let isWorking = false;
    return this.#reserve.drawnOn((release) =>
      this.#writeInTurn(() => {
        // SQLite writes at the commit, unless the work outgrows its cache. Then the last attempt failed in the work.
        if (isWorking) release();
        isWorking = true;
        const result = work();
        isWorking = false;
        release();
        return result;
      }),
    );
  }

  override writeIfRoom<T>(work: () => T, essential?: () => T): T {
    let usage: Usage | undefined;
    const measured = (write: () => T) => () => {
      const result = write();
      usage = this.#usage();
      return result;
    };
    try {
      return this.write(measured(() => this.#leavingRoom(work)));
    } catch (error) {
      if (!(error instanceof NoRoom) && !isOutOfSpace(error)) throw error;
      if (hasFilledPages(this)) {
        // Erasing can start again later, so it gives up the pages that it has filled.
        while (hasFilledPages(this)) this.#writeWithoutErasing(() => releaseFilledPages(this));
        return this.writeIfRoom(work, essential);
      }
      usage = this.#usage();
      // The write that was undone may have grown the WAL by all the space there was.
      if (this.#walSize > walNeeded(usage)) this.#checkpoint('TRUNCATE');
      if (!essential) throw error instanceof NoRoom ? Object.assign(error, { code: 'SQLITE_FULL' }) : error;
      return this.#writeWithoutErasing(
        measured(() => {
          markUnerased(this);
          return essential();
        }),
      );
    } finally {
      if (usage) this.#reserve.growTo(reserveNeeded(usage));
    }
  }

  /** Takes one short step in erasing deleted data from the file, and tells whether another should follow. */
  erase(isClosing: boolean): boolean {
    const isDue = isUnerased(this);
    if (!isDue && hasFilledPages(this)) {
      this.#writeWithoutErasing(() => releaseFilledPages(this));
      return true;
    }
    const usage = this.#usage();
    // While the free pages are filled, the replay cannot use them.
    if (isDue && (usage.pending === 0 || this.#hasRoom({ ...usage, reusable: 0 }))) {
      const bytes = this.#hasRoom({ ...usage, reusable: 0 }, ERASED.withRoom) ? ERASED.withRoom : ERASED.without;
      if (this.write(() => fillFreePages(this, bytes / this.#pageSize, this.#pageSize))) this.#rewrite(REWRITTEN.once);
      return true;
    }
    this.#rewrite(isClosing ? REWRITTEN.once : REWRITTEN.often);
    return false;
  }

  /** Empties the WAL, which holds earlier versions of pages, and fits the reserve to what is stored. */
  releaseSpace(): void {
    const usage = this.#usage();
    // Another program could take the WAL's space, and the replay may have none to spare.
    const isWalNeeded = usage.pending > 0 && this.#walSize <= walNeeded(usage) && !this.#hasRoom(usage);
    if (this.#walSize > 0 && !isWalNeeded) this.#checkpoint('TRUNCATE');
    const needed = reserveNeeded(this.#usage());
    // Only a write starts a reserve, so that closing adds no file to a folder that is being removed.
    if (this.#reserve.size > 0) this.#reserve.growTo(needed);
    if (needed === 0) this.#reserve.remove();
    else if (freeSpaceAt(this.#path) >= LOW_DISK) this.#reserve.shrinkTo(2 * needed);
  }

  /**
   * SQLite keeps no queue for its lock, so a process can lose it to others for all of `LOCK_WAIT`, as when many start
   * together on a busy machine. If any of them has committed meanwhile, the file is not stuck, and it waits again.
   */
  #writeInTurn<T>(work: () => T): T {
    const deadline = performance.now() + QUEUE_WAIT;
    for (;;) {
      const version = this.number('PRAGMA data_version');
      try {
        return super.write(work);
      } catch (error) {
        if (!isBusy(error) || performance.now() > deadline || this.number('PRAGMA data_version') === version)
          throw error;
      }
    }
  }

  get #walSize(): number {
    return sizeOf(`${this.#path}-wal`);
  }

  #usage(): Usage {
    return usageOf(this, this.#path, this.#pageSize);
  }

  /** Whether the replay has its room after `written` more bytes have gone to the WAL. */
  #hasRoom(usage: Usage, written = 0): boolean {
    const needed = growthNeeded(usage) + Math.max(walNeeded(usage) + written - this.#walSize, 0);
    return freeSpaceAt(this.#path) + this.#reserve.size >= needed;
  }

  #leavingRoom<T>(work: () => T): T {
    const usedPages = () => this.number('PRAGMA page_count') - this.number('PRAGMA freelist_count');
    const before = usedPages();
    try {
      const result = work();
      // A page that is freed goes to the WAL too, as zeros.
      const written = Math.abs(usedPages() - before) * this.#pageSize;
      if (written === 0 || this.#hasRoom(this.#usage(), written)) return result;
    } catch (error) {
      // A write that outgrows SQLite's cache reaches the disk before it can be judged.
      if (!isOutOfSpace(error)) throw error;
    }
    throw new NoRoom('the disk is full');
  }

  /** Freed pages keep their data, so that deleting a large payload takes no more space than deleting a small one. */
  #writeWithoutErasing<T>(work: () => T): T {
    this.driver.pragma('secure_delete = FAST');
    try {
      return this.write(work);
    } finally {
      this.driver.pragma('secure_delete = ON');
    }
  }

  #rewrite(mostBytes: number): void {
    if (this.#rewrittenUpTo >= mostBytes) return;
    const usage = this.#usage();
    if (usage.rows > 0 && !this.#hasRoom(usage, Math.min(usage.used, mostBytes))) return;
    this.write(() => rewriteSmallTables(this, mostBytes));
    this.#rewrittenUpTo = mostBytes;
  }

  #checkpoint(mode: 'PASSIVE' | 'TRUNCATE'): void {
    this.driver.pragma(`busy_timeout = ${READER_WAIT}`);
    try {
      this.#reserve.drawnOn((release) => {
        release();
        this.driver.pragma(`wal_checkpoint(${mode})`);
      });
    } catch {
      // The WAL may have room for the next write all the same. If not, that write says so.
    } finally {
      this.driver.pragma(`busy_timeout = ${LOCK_WAIT}`);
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
        if (!isBusy(error) || performance.now() > deadline) throw error;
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

function isBusy(error: unknown): boolean {
  return (error as { code?: string }).code?.startsWith('SQLITE_BUSY') === true;
}

function inodesOf(path: string): string {
  return [path, `${path}-wal`].map((file) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino).join();
}
