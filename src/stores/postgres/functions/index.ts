// The functions are versioned apart from the tables. Each name ends with a digest of all their text, so every release
// installs its own beside the others', and calls only those. A fix therefore needs no migration, and stops no process.
import { createHash } from 'node:crypto';
import { ANNOUNCE } from './announce.js';
import { ENQUEUE, PUBLIC_ENQUEUE, SUCCEED_ENQUEUE } from './enqueue.js';
import { FLEET } from './fleet.js';
import { PROCEDURE } from './procedure.js';

/** Matches any release's function for `enqueue`. It alone writes without checking the version of the tables. */
export const ANY_RECEIVE = '^recloser_receive_v[0-9a-f]{10}$';

/** This release's functions, without the digest in their names. */
export const PRIVATE = [FLEET, ENQUEUE, ANNOUNCE, PROCEDURE].join('');
const NAMES = new Set(PRIVATE.match(/(?<=CREATE (FUNCTION|PROCEDURE) )\w+/g));
const DIGEST = createHash('sha256').update(PRIVATE).update(PUBLIC_ENQUEUE).digest('hex').slice(0, 10);

/** Gives this release's functions their full names, wherever `sql` has one. */
export function versioned(sql: string): string {
  return sql.replace(/\brecloser_\w+/g, (name) => (NAMES.has(name) ? `${name}_v${DIGEST}` : name));
}

/** Matches the names of this release's functions. */
export const OF_THIS_RELEASE = `^recloser_.+_v${DIGEST}$`;

export const FUNCTIONS = versioned(PRIVATE);
export const PUBLIC_FUNCTIONS = versioned(PUBLIC_ENQUEUE) + SUCCEED_ENQUEUE;
export const CALL = versioned('recloser_call');
