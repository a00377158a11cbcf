import type { BacklogStore, Enqueued, Enqueuing } from '../../backlog/store.js';
import { queueStore } from '../queue/queue-store.js';
import { Announcer } from './announcer.js';
import type { Database } from './database.js';
import { versioned } from './functions/index.js';
import type { Listener } from './listener.js';

/**
 * A reply has to cross the network well within the life of the claims that it brings. The next batch takes more.
 * A larger entry comes by itself, and has no more time. So on a link that is too slow for it, it is never replayed.
 */
const MOST_CLAIMED_BYTES = 4 * 2 ** 20;

const RECEIVE = versioned('recloser_receive');

const REFUSALS: Record<string, Enqueued> = { BACKLOG_FULL: 'full', ENTRY_CONFLICT: 'conflict', ENTRY_DEAD: 'dead' };

export function backlogStore(db: Database, listener: Listener): BacklogStore {
  const store = queueStore({
    async run(routine, request, bodies) {
      const sent = bodies && Buffer.from(bodies.buffer, bodies.byteOffset, bodies.length);
      const { result: lists, payloads } = await db.ask(routine, request, sent);
      return { lists, payloads };
    },
    time: () => db.time,
    mostClaimedBytes: MOST_CLAIMED_BYTES,
  });
  const announcer = new Announcer(db, listener);
  return {
    ...store,
    backlog: (name) => ({
      ...store.backlog(name),
      enqueue: (enqueuing) => enqueue(db, announcer, name, enqueuing),
      announce: () => announcer.expect(name),
    }),
    onEnqueue: (hear) =>
      listener.watch((payload) => {
        const { schema, backlog } = readAnnouncement(payload);
        if (schema === db.schema && typeof backlog === 'string') hear(backlog);
      }),
  };
}

/** Both values are text, and nothing is read from the result, so that any driver or ORM can run the statement. */
async function enqueue(
  db: Database,
  announcer: Announcer,
  backlog: string,
  { message, query, ...terms }: Enqueuing,
): Promise<Enqueued> {
  await db.prepare();
  const { payload, ...labels } = message;
  const entry = { backlog, ...labels, ...terms, format: payload.format, now: db.testTime, lock: announcer.lock };
  const body = Buffer.from(payload.bytes.buffer, payload.bytes.byteOffset, payload.bytes.length).toString('base64');
  try {
    await query(`SELECT ${inertName(db.schema)}.${RECEIVE}($1::text::jsonb, decode($2::text, 'base64'))`, [
      JSON.stringify(entry),
      body,
    ]);
    announcer.expect(backlog);
    return 'stored';
  } catch (error) {
    const refusal = refusalIn(error);
    if (refusal) return refusal;
    throw error;
  }
}

/**
 * Quotes a name so that it has nothing that an ORM would take for a placeholder or an escape. Knex does not know of
 * quotes, for example, so `a?` is written as `U&"a\003f"`.
 */
function inertName(name: string): string {
  const escaped = name.replace(/[^\w\P{ASCII}]/gu, (sign) => `\\${sign.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return escaped === name ? `"${name}"` : `U&"${escaped}"`;
}

/** An ORM wraps the driver's error. Its own message may quote the values, so only the innermost one is read. */
function refusalIn(error: unknown, depth = 5): Enqueued | undefined {
  const { message, cause } = Object(error) as Error;
  if (cause instanceof Error && depth > 0) return refusalIn(cause, depth - 1);
  return REFUSALS[String(message).match(/Recloser (BACKLOG_FULL|ENTRY_CONFLICT|ENTRY_DEAD):/)?.[1] ?? ''];
}

/** The channel is the whole database's, and anyone may write to it. */
function readAnnouncement(payload: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(payload));
  } catch {
    return {};
  }
}
