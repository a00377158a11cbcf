// How much disk space the replay needs to empty a file, and how much it has. It has to write before it frees anything.
import { statfsSync } from 'node:fs';
import type { Connection } from './connection.js';
import { sizeOf } from './reserve.js';

const [KIB, MIB] = [2 ** 10, 2 ** 20];

/** What claims, a brief failure, the indexes of dead entries and a partition's lease can add to one pending entry. */
const GROWTH_PER_ENTRY = 512;

/** One transaction may rewrite a few pages for each row of its batch, and each of them goes to the WAL. */
const TRANSACTION = { least: 512 * KIB, perRow: 8 * KIB, most: 32 * MIB };

/** Whatever the replay needs beyond this must be free on the disk, but is not held. */
const LARGEST_RESERVE = 64 * MIB;

/** Sizes are in bytes. */
export interface Usage {
  /** The pages that hold data. */
  readonly used: number;
  /** The free pages within the database. */
  readonly reusable: number;
  /** What the file must grow by when the WAL is copied into it. */
  readonly uncopied: number;
  readonly pending: number;
  /** Entries and kept results. */
  readonly rows: number;
}

export function usageOf(db: Connection, path: string, pageSize: number): Usage {
  const [size, reusable] = [db.number('PRAGMA page_count') * pageSize, db.number('PRAGMA freelist_count') * pageSize];
  const [pending, rows] = db.values(
    'SELECT total(pending), total(pending + dead + scheduled + results_to - results_from + 1) FROM recloser_backlogs',
  ) as [number, number];
  return { used: size - reusable, reusable, uncopied: Math.max(size - sizeOf(path), 0), pending, rows };
}

/** The most that one transaction of the replay writes to the WAL, apart from erasing payloads. */
export function walNeeded({ used, rows }: Usage): number {
  return TRANSACTION.least + Math.min(used, rows * TRANSACTION.perRow, TRANSACTION.most);
}

/** The most that the file will grow by without new entries. A WAL that cannot be copied into it blocks every write. */
export function growthNeeded({ uncopied, pending, reusable }: Usage): number {
  return uncopied + Math.max(pending * GROWTH_PER_ENTRY - reusable, 0);
}

export function reserveNeeded(usage: Usage): number {
  return usage.rows === 0 ? 0 : Math.min(growthNeeded(usage) + walNeeded(usage), LARGEST_RESERVE);
}

export function freeSpaceAt(path: string): number {
  const { blocks, bavail, bsize } = statfsSync(path);
  // Some file systems report no size at all.
  return blocks === 0 ? Infinity : bavail * bsize;
}
