// Overwrites the deleted data that SQLite's `secure_delete` leaves in the file. Each function is one write's work.
//
// Free pages hold data if an earlier release freed them, or if the disk had no room to erase them. The row 0 of
// `recloser_erasure` says so. SQL cannot write to a free page, so further rows fill them all with zeros and then go.
import type { Connection } from './connection.js';

/** The tables that hold what users and services sent, each with its largest column. */
const CONTENT = { recloser_payloads: 'body', recloser_results: 'result', recloser_entries: 'answer' };

/** A generous size for the rest of a row, with its indexes. */
const ROW_BYTES = 512;

export function markUnerased(db: Connection): void {
  db.run(`INSERT OR IGNORE INTO recloser_erasure VALUES (0, x'')`);
}

export function isUnerased(db: Connection): boolean {
  return db.get('SELECT 1 FROM recloser_erasure WHERE step = 0') !== undefined;
}

/** Fills up to `mostPages` free pages with zeros. If those were the last, it removes the mark and returns true. */
export function fillFreePages(db: Connection, mostPages: number, pageSize: number): boolean {
  const free = db.number('PRAGMA freelist_count');
  // An overflow page begins with a pointer of 4 bytes. The remainder stays in the row, so that the last page is full.
  const bytes = Math.min(free, mostPages) * (pageSize - 4) + pageSize / 4;
  db.run('INSERT INTO recloser_erasure (zeros) VALUES (zeroblob(?))', bytes);
  if (free > mostPages) return false;
  db.run('DELETE FROM recloser_erasure WHERE step = 0');
  return true;
}

export function hasFilledPages(db: Connection): boolean {
  return db.number('SELECT max(step) FROM recloser_erasure') > 0;
}

export function releaseFilledPages(db: Connection): void {
  db.run('DELETE FROM recloser_erasure WHERE step IN (SELECT step FROM recloser_erasure WHERE step > 0 LIMIT 8)');
}

/**
 * Writes each table of at most `mostBytes` into fresh pages. When SQLite moves a row between pages, it can leave a copy
 * in the unused part of the first, which outlasts the row. An earlier release left every deleted row there.
 */
export function rewriteSmallTables(db: Connection, mostBytes: number): void {
  for (const [table, column] of Object.entries(CONTENT)) {
    const sizes = `SELECT ${ROW_BYTES} + coalesce(octet_length(${column}), 0) AS size FROM ${table} LIMIT ?`;
    if (db.number(`SELECT total(size) FROM (${sizes})`, mostBytes / ROW_BYTES + 1) > mostBytes) continue;
    db.run(`CREATE TEMP TABLE IF NOT EXISTS copy_of_${table} AS SELECT * FROM ${table} LIMIT 0`);
    db.run(`INSERT INTO copy_of_${table} SELECT * FROM ${table}`);
    db.run(`DELETE FROM ${table}`);
    db.run(`INSERT INTO ${table} SELECT * FROM copy_of_${table}`);
    db.run(`DELETE FROM copy_of_${table}`);
  }
}
