import { chmodSync, mkdirSync, statfsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { MIGRATIONS } from './migrations.js';

/** How long to wait for another process's lock. It holds up only the worker, and stays well under a claim's life. */
const LOCK_WAIT = 3_000;

// A replay has to write before it can make room, and a WAL that can neither grow nor be copied into the file takes
// no write ever again. So the WAL is kept empty on a disk that is low, and new entries stop short of its end.
const LOW_DISK = 32 * 2 ** 20;
const ROOM_TO_REPLAY = 512 * 2 ** 10;

export type Parameters = Record<string, string | number | Uint8Array | null>;

/** One connection to the file, which it creates and migrates. Every call blocks, so it lives in a worker. */
export class Database {
  readonly #path: string;
  readonly #connection: Sqlite.Database;
  readonly #inodes: string;
  readonly #statements = new Map<string, Sqlite.Statement<[Parameters]>>();
  readonly #transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;

  constructor(path: string) {
    this.#path = path;
    this.#connection = connect(path);
    this.#transaction = this.#connection.transaction((work) => {
      this.#refuseNewerSchema();
      return work();
    });
    try {
      this.#enterWal();
      // This build lowers it to NORMAL in WAL mode, where a power cut can undo a commit.
      this.#connection.pragma('synchronous = FULL');
      // On macOS a plain sync stops at the drive's cache. Other systems ignore this.
      this.#connection.pragma('fullfsync = ON');
      this.#connection.pragma(`journal_size_limit = ${64 * 2 ** 20}`);
      this.#migrate();
      this.#inodes = inodesOf(path);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** False once the file or its WAL has been deleted or replaced. SQLite would go on writing to one that nobody reads. */
  get isInPlace(): boolean {
    return inodesOf(this.#path) === this.#inodes;
  }

  /** Takes the write lock first: a read that turns into a write can fail at once, whatever the timeout. */
  write<T>(work: () => T): T {
    if (freeSpaceAt(this.#path) < LOW_DISK) this.#checkpoint();
    return this.#transaction.immediate(work) as T;
  }

  /** Within a write. Throws if `work` grew the database by more than the disk can spare. */
  leavingRoom<T>(work: () => T): T {
    const before = this.#size();
    const result = work();
    const after = this.#size();
    if (after === before) return result;
    // What the file has yet to grow by is written twice, first to the WAL.
    if (freeSpaceAt(this.#path) >= 2 * (after - statSync(this.#path).size) + ROOM_TO_REPLAY) return result;
    throw Object.assign(new Error('the disk is full'), { code: 'SQLITE_FULL' });
  }

  read<T>(work: () => T): T {
    return this.#transaction.deferred(work) as T;
  }

  run(sql: string, parameters: Parameters = {}): Sqlite.RunResult {
    return this.#prepare(sql).run(parameters);
  }

  get<Row>(sql: string, parameters: Parameters = {}): Row | undefined {
    return this.#prepare(sql).get(parameters) as Row | undefined;
  }

  all<Row>(sql: string, parameters: Parameters = {}): Row[] {
    return this.#prepare(sql).all(parameters) as Row[];
  }

  close(): void {
    this.#connection.close();
  }

  #prepare(sql: string): Sqlite.Statement<[Parameters]> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#connection.prepare<[Parameters]>(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #size(): number {
    const sql = 'SELECT page_count * page_size AS size FROM pragma_page_count, pragma_page_size';
    return (this.get(sql) as { size: number }).size;
  }

  #checkpoint(): void {
    try {
      this.#connection.pragma('wal_checkpoint(PASSIVE)');
    } catch {
      // The WAL may have room for the write all the same. If not, the write says so.
    }
  }

  /** The switch ignores the lock timeout, so processes that start together have to try again. */
  #enterWal(): void {
    const deadline = performance.now() + LOCK_WAIT;
    for (;;) {
      try {
        this.#connection.pragma('journal_mode = WAL');
        return;
      } catch (error) {
        if (!(error as { code?: string }).code?.startsWith('SQLITE_BUSY') || performance.now() > deadline) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + 20 * Math.random());
      }
    }
  }

  #migrate(): void {
    // A file that is up to date opens without the write lock.
    while (this.#version() !== MIGRATIONS.length) this.write(() => this.#applyNextMigration());
  }

  #version(): number {
    if (!this.get(`SELECT 1 FROM sqlite_schema WHERE name = 'recloser_migrations'`)) return 0;
    return this.get<{ n: number | null }>('SELECT max(version) AS n FROM recloser_migrations')?.n ?? 0;
  }

  /** In every transaction, since a newer release may migrate the file while this one has it open. */
  #refuseNewerSchema(): void {
    const version = this.#version();
    if (version <= MIGRATIONS.length) return;
    throw new Error(
      `its schema is version ${version}, from a newer Recloser; this one knows up to ${MIGRATIONS.length}. Upgrade Recloser`,
    );
  }

  #applyNextMigration(): void {
    // A table rather than `user_version`, which belongs to the user if the file is theirs too.
    this.run('CREATE TABLE IF NOT EXISTS recloser_migrations (version INTEGER PRIMARY KEY, name TEXT NOT NULL)');
    const version = this.#version();
    const migration = MIGRATIONS[version];
    if (!migration) return;
    this.#connection.exec(migration.sql);
    this.run('INSERT INTO recloser_migrations VALUES (@version, @name)', {
      version: version + 1,
      name: migration.name,
    });
  }
}

function connect(path: string): Sqlite.Database {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const connection = new (loadDriver())(path, { timeout: LOCK_WAIT });
  // Entries may hold credentials. The WAL takes its mode from this file, which nothing has been written to yet.
  if (statSync(path).size === 0) chmodSync(path, 0o600);
  return connection;
}

function loadDriver(): typeof Sqlite {
  try {
    const Driver: typeof Sqlite = createRequire(import.meta.url)('better-sqlite3');
    // The native part loads only with the first connection.
    new Driver(':memory:').close();
    return Driver;
  } catch (error) {
    const why = (error as Error).message.split('\n')[0];
    throw new Error(
      `SQLite needs the optional package better-sqlite3, which did not load (${why}). ` +
        'Run "npm rebuild better-sqlite3", or "npm install better-sqlite3" if it is missing; ' +
        'where it has no prebuilt binary, that needs python3, make and a C++ compiler',
    );
  }
}

function inodesOf(path: string): string {
  return [path, `${path}-wal`].map((file) => statSync(file, { bigint: true, throwIfNoEntry: false })?.ino).join();
}

function freeSpaceAt(path: string): number {
  const { blocks, bavail, bsize } = statfsSync(path);
  // Some file systems report no size at all.
  return blocks === 0 ? Infinity : bavail * bsize;
}
