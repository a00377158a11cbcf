import type Sqlite from 'better-sqlite3';
import { breakingAfter, newerSchema, recordOf } from '../schema-versions.js';
import { MIGRATIONS } from './migrations.js';

export type Value = string | number | Uint8Array | null;

/** A statement whose rows come as arrays, which the driver makes much more quickly than objects. */
interface Prepared {
  readonly statement: Sqlite.Statement<Value[], Value[]>;
  readonly columns: readonly string[];
}

/** A connection to a database that has our tables. Every call blocks. `Database` adds what a file needs. */
export class Connection {
  protected readonly driver: Sqlite.Database;
  readonly #statements = new Map<string, Prepared>();
  readonly #transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;
  #isMigrated = false;

  constructor(driver: Sqlite.Database) {
    this.driver = driver;
    this.#transaction = driver.transaction((work) => {
      this.#refuseNewerSchema();
      return work();
    });
    // As in PostgreSQL, these pass over nulls. SQLite's own `min` and `max` do not.
    const extreme = (pick: (a: number, b: number) => number) => (a: unknown, b: unknown) =>
      a === null || b === null ? (a ?? b) : pick(a as number, b as number);
    driver.function('least', { deterministic: true }, extreme(Math.min));
    driver.function('greatest', { deterministic: true }, extreme(Math.max));
  }

  migrate(): void {
    // A database that is up to date opens without the write lock.
    while (this.#version() < MIGRATIONS.length) this.write(() => this.#applyNextMigration());
    this.#refuseNewerSchema();
    this.#isMigrated = true;
  }

  /** Takes the write lock first: a read that turns into a write can fail at once, whatever the timeout. */
  write<T>(work: () => T): T {
    return this.#transaction.immediate(work) as T;
  }

  /**
   * A write that must leave the replay its room on the disk. If it would not, it is undone. Then `essential`, which is
   * the part that cannot wait, is written in its place. Without such a part, it throws.
   */
  writeIfRoom<T>(work: () => T, _essential?: () => T): T {
    return this.write(work);
  }

  read<T>(work: () => T): T {
    return this.#transaction.deferred(work) as T;
  }

  run(sql: string, ...parameters: Value[]): Sqlite.RunResult {
    return this.#prepare(sql).statement.run(...parameters);
  }

  get<Row>(sql: string, ...parameters: Value[]): Row | undefined {
    return this.all<Row>(sql, ...parameters)[0];
  }

  /** The columns of the first row, in order. */
  values(sql: string, ...parameters: Value[]): Value[] {
    return this.#prepare(sql).statement.get(...parameters) ?? [];
  }

  /** The first column of the first row. */
  number(sql: string, ...parameters: Value[]): number {
    return Number(this.values(sql, ...parameters)[0]);
  }

  all<Row>(sql: string, ...parameters: Value[]): Row[] {
    const { statement, columns } = this.#prepare(sql);
    return statement.all(...parameters).map((values) => {
      const row: Record<string, unknown> = {};
      for (let index = 0; index < columns.length; index++) row[columns[index] as string] = values[index];
      return row as Row;
    });
  }

  close(): void {
    this.driver.close();
  }

  #prepare(sql: string): Prepared {
    let prepared = this.#statements.get(sql);
    if (!prepared) {
      const statement = this.driver.prepare<Value[], Value[]>(sql);
      const columns = statement.reader ? statement.raw().columns() : [];
      prepared = { statement, columns: columns.map(({ name }) => name) };
      this.#statements.set(sql, prepared);
    }
    return prepared;
  }

  #version(): number {
    if (!this.#isMigrated && !this.get(`SELECT 1 FROM sqlite_schema WHERE name = 'recloser_migrations'`)) return 0;
    return this.number('SELECT max(version) FROM recloser_migrations');
  }

  /** In every transaction, since a newer release may migrate the file while this one has it open. */
  #refuseNewerSchema(): void {
    const version = this.#version();
    if (version <= MIGRATIONS.length || !this.get(breakingAfter(MIGRATIONS.length))) return;
    throw new Error(`its schema is ${newerSchema(version, MIGRATIONS.length)}`);
  }

  #applyNextMigration(): void {
    // A table rather than `user_version`, which belongs to the user if the file is theirs too.
    this.run('CREATE TABLE IF NOT EXISTS recloser_migrations (version INTEGER PRIMARY KEY, name TEXT NOT NULL)');
    const version = this.#version();
    const migration = MIGRATIONS[version];
    if (migration) this.driver.exec(`${migration.sql}; ${recordOf(migration, version + 1)}`);
  }
}
