import type { Migration } from '../schema-versions.js';

export const MIGRATIONS: readonly Migration[] = [
  {
    name: '0001-backlog',
    sql: `
      CREATE TABLE recloser_backlogs (
        id           INTEGER PRIMARY KEY,
        name         TEXT    NOT NULL UNIQUE,
        pending      INTEGER NOT NULL,
        dead         INTEGER NOT NULL,
        bytes        INTEGER NOT NULL,
        delivered_at INTEGER NOT NULL,
        lease_owner  TEXT,
        lease_until  INTEGER NOT NULL,
        clock        INTEGER NOT NULL, -- the latest time used, in milliseconds
        skew         INTEGER NOT NULL  -- added to the machine's clock, so that time never goes back
      ) STRICT;

      CREATE TABLE recloser_entries (
        seq             INTEGER PRIMARY KEY AUTOINCREMENT,
        backlog         INTEGER NOT NULL,
        id              TEXT    NOT NULL,
        key             TEXT,
        bytes           INTEGER NOT NULL,
        dead            INTEGER NOT NULL DEFAULT 0,
        blocked         INTEGER NOT NULL, -- an earlier entry has the same key
        queued_at       INTEGER NOT NULL,
        due_at          INTEGER NOT NULL,
        owner           TEXT,
        claimed_until   INTEGER,
        repeated        INTEGER NOT NULL DEFAULT 0, -- its id was sent again while it was claimed
        attempts        INTEGER NOT NULL DEFAULT 0,
        streak          INTEGER NOT NULL DEFAULT 0,
        strikes         INTEGER NOT NULL DEFAULT 0,
        failed_at       INTEGER,
        first_strike_at INTEGER,
        last_error      TEXT
      ) STRICT;

      -- Apart from the entries, since SQLite rewrites a whole row to change any of it.
      CREATE TABLE recloser_payloads (
        seq    INTEGER PRIMARY KEY,
        format TEXT NOT NULL CHECK (format IN ('json', 'bytes', 'buffer')),
        body   BLOB NOT NULL
      ) STRICT;

      CREATE UNIQUE INDEX recloser_entries_id ON recloser_entries (backlog, id);
      CREATE INDEX recloser_entries_age ON recloser_entries (backlog, dead, queued_at);
      CREATE INDEX recloser_entries_key ON recloser_entries (backlog, key) WHERE key IS NOT NULL;
      CREATE INDEX recloser_entries_claimed ON recloser_entries (backlog, claimed_until) WHERE owner IS NOT NULL;
      CREATE INDEX recloser_entries_due ON recloser_entries (backlog, due_at)
        WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
      CREATE INDEX recloser_entries_tried ON recloser_entries (backlog, attempts)
        WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
    `,
  },
  {
    name: '0002-fleet',
    sql: `
      CREATE TABLE recloser_circuits (
        name     TEXT PRIMARY KEY, -- in JSON, which keeps apart the names that UTF-8 cannot
        version  TEXT NOT NULL,
        document TEXT NOT NULL
      ) STRICT;
    `,
  },
  {
    name: '0003-outbox',
    // The columns mean what they do in PostgreSQL's migration 0002, which describes them.
    sql: `
      CREATE TABLE recloser_additive_migrations (version INTEGER PRIMARY KEY) STRICT;

      ALTER TABLE recloser_entries ADD partition TEXT NOT NULL DEFAULT '';
      ALTER TABLE recloser_entries ADD payload_kind TEXT NOT NULL DEFAULT 'value';
      ALTER TABLE recloser_entries ADD revision INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_entries ADD first_queued_at INTEGER;
      ALTER TABLE recloser_entries ADD kind TEXT;
      ALTER TABLE recloser_entries ADD cause TEXT;
      ALTER TABLE recloser_entries ADD status INTEGER;
      ALTER TABLE recloser_entries ADD answer TEXT;
      ALTER TABLE recloser_entries ADD place INTEGER NOT NULL DEFAULT 0;

      UPDATE recloser_entries SET payload_kind = 'request-1' WHERE seq IN (
        SELECT seq FROM recloser_payloads
        WHERE format = 'buffer' AND substr(body, 1, 1) = x'01' AND substr(body, 6, 11) = CAST('{"method":"' AS BLOB)
      );
      UPDATE recloser_entries SET
        status = iif(last_error GLOB 'HTTP [0-9][0-9][0-9]*', CAST(substr(last_error, 6, 3) AS INTEGER), NULL),
        cause = substr(last_error, 1, min(instr(last_error || ':', ':'), instr(last_error || ' (', ' (')) - 1)
      WHERE last_error IS NOT NULL;
      UPDATE recloser_entries SET kind = CASE
        WHEN dead = 1 AND cause = 'expired' THEN 'expired'
        WHEN attempts = 0 THEN NULL
        WHEN cause = 'ABANDONED' THEN 'abandoned'
        WHEN status IN (307, 308, 401, 403, 404, 405, 407, 421) THEN 'denied'
        ELSE 'failed' END
      WHERE last_error IS NOT NULL;

      DROP INDEX recloser_entries_key;
      DROP INDEX recloser_entries_due;
      DROP INDEX recloser_entries_tried;
      UPDATE recloser_entries SET place = placed.place FROM (
        SELECT seq, min(queued_at - skew) OVER (PARTITION BY backlog, key ORDER BY seq DESC) AS place
        FROM recloser_entries JOIN recloser_backlogs ON recloser_backlogs.id = backlog WHERE key IS NOT NULL
      ) AS placed WHERE recloser_entries.seq = placed.seq;
      CREATE INDEX recloser_entries_key ON recloser_entries (backlog, partition, key, place) WHERE key IS NOT NULL;
      CREATE INDEX recloser_entries_due ON recloser_entries (backlog, partition, due_at)
        WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
      CREATE INDEX recloser_entries_tried ON recloser_entries (backlog, partition, attempts)
        WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
      CREATE INDEX recloser_entries_partition ON recloser_entries (backlog, dead, partition, queued_at)
        WHERE partition <> '';
      CREATE INDEX recloser_entries_cause ON recloser_entries (backlog, cause, queued_at, seq, revision, partition)
        WHERE dead = 1;
      CREATE INDEX recloser_entries_death ON recloser_entries (backlog, revision, seq) WHERE dead = 1;
      CREATE INDEX recloser_entries_cause_death ON recloser_entries (backlog, cause, revision, seq) WHERE dead = 1;

      CREATE TABLE recloser_partitions (
        name        TEXT    NOT NULL,
        backlog     INTEGER NOT NULL,
        pending     INTEGER NOT NULL DEFAULT 0,
        dead        INTEGER NOT NULL DEFAULT 0,
        revision    INTEGER NOT NULL,
        due_from    INTEGER,
        lease_owner TEXT,
        lease_until INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (name, backlog)
      ) STRICT, WITHOUT ROWID;
      CREATE INDEX recloser_partitions_revision ON recloser_partitions (backlog, revision, name) WHERE revision > 0;
      CREATE INDEX recloser_partitions_due ON recloser_partitions (backlog, due_from) WHERE due_from IS NOT NULL;
      CREATE INDEX recloser_partitions_empty ON recloser_partitions (backlog, revision) WHERE pending = 0 AND dead = 0;
      INSERT INTO recloser_partitions (name, backlog, pending, dead, revision, due_from)
      SELECT '', id, pending, dead, 1, (
        SELECT min(due_at) FROM recloser_entries
        WHERE backlog = recloser_backlogs.id AND partition = '' AND dead = 0 AND blocked = 0 AND owner IS NULL
      ) FROM recloser_backlogs;

      CREATE TABLE recloser_results (
        id           TEXT    NOT NULL,
        backlog      INTEGER NOT NULL,
        number       INTEGER NOT NULL,
        key          TEXT,
        partition    TEXT    NOT NULL,
        attempts     INTEGER NOT NULL,
        status       INTEGER,
        result       TEXT,
        queued_at    INTEGER NOT NULL,
        delivered_at INTEGER NOT NULL,
        kept_until   INTEGER NOT NULL,
        PRIMARY KEY (id, backlog)
      ) STRICT;
      CREATE INDEX recloser_results_number ON recloser_results (backlog, number) WHERE number > 0;

      CREATE TABLE recloser_arrivals (
        id      TEXT    NOT NULL,
        origin  TEXT    NOT NULL,
        backlog INTEGER NOT NULL,
        PRIMARY KEY (id, origin, backlog)
      ) STRICT, WITHOUT ROWID;

      ALTER TABLE recloser_backlogs DROP lease_owner;
      ALTER TABLE recloser_backlogs DROP lease_until;
      ALTER TABLE recloser_backlogs ADD revision INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD has_work INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD max_entries INTEGER;
      ALTER TABLE recloser_backlogs ADD max_bytes INTEGER;
      ALTER TABLE recloser_backlogs ADD pending_from INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD claims_from INTEGER;
      ALTER TABLE recloser_backlogs ADD inbox_from INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD results_from INTEGER NOT NULL DEFAULT 1;
      ALTER TABLE recloser_backlogs ADD results_to INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD prune_at INTEGER;
      ALTER TABLE recloser_backlogs ADD paused_until INTEGER;
      UPDATE recloser_backlogs SET revision = 1, has_work = pending > 0, claims_from = 0;
    `,
  },
  {
    name: '0004-gaps',
    isAdditive: true,
    // The columns mean what they do in PostgreSQL's migration 0003, which describes them.
    sql: `
      ALTER TABLE recloser_partitions ADD gap TEXT;
      ALTER TABLE recloser_partitions ADD gap_at INTEGER;
      ALTER TABLE recloser_partitions ADD added_at INTEGER;
    `,
  },
  {
    name: '0005-erasure',
    isAdditive: true,
    // `erasure.ts` explains the table. Only a file that has been used can hold deleted data.
    sql: `
      CREATE TABLE recloser_erasure (step INTEGER PRIMARY KEY, zeros BLOB NOT NULL) STRICT;
      INSERT INTO recloser_erasure SELECT 0, x'' FROM recloser_backlogs LIMIT 1;
    `,
  },
  {
    name: '0006-delays-and-pauses',
    isAdditive: true,
    // PostgreSQL's migration 0004 describes all this.
    sql: `
      ALTER TABLE recloser_backlogs ADD scheduled INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD schedule_from INTEGER;
      ALTER TABLE recloser_backlogs ADD is_paused INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD pause_revision INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_backlogs ADD dead_holds_key INTEGER;

      ALTER TABLE recloser_entries ADD former_key TEXT;
      ALTER TABLE recloser_entries ADD prefetched INTEGER NOT NULL DEFAULT 0;
      ALTER TABLE recloser_entries ADD earlier_attempts INTEGER NOT NULL DEFAULT 0;
      CREATE INDEX recloser_entries_former_key ON recloser_entries (backlog, former_key) WHERE former_key IS NOT NULL;
      CREATE INDEX recloser_entries_unassigned ON recloser_entries (backlog, bytes) WHERE dead = 1 AND partition = '';
      ALTER TABLE recloser_results ADD key_digest TEXT;

      UPDATE recloser_entries SET revision = 1000 * (
        SELECT CASE WHEN kind = 'expired' THEN clock ELSE coalesce(failed_at, clock) END
        FROM recloser_backlogs b WHERE b.id = backlog
      ) WHERE dead = 1 AND revision = 0;
      UPDATE recloser_backlogs SET revision = max(revision, 1000 * clock);

      CREATE TABLE recloser_scheduled (
        seq          INTEGER PRIMARY KEY AUTOINCREMENT,
        backlog      INTEGER NOT NULL,
        id           TEXT    NOT NULL,
        key          TEXT,
        partition    TEXT    NOT NULL,
        payload_kind TEXT    NOT NULL,
        bytes        INTEGER NOT NULL,
        queued_at    INTEGER NOT NULL,
        due_at       INTEGER NOT NULL,
        revision     INTEGER NOT NULL
      ) STRICT;
      CREATE UNIQUE INDEX recloser_scheduled_id ON recloser_scheduled (id, backlog);
      CREATE INDEX recloser_scheduled_due ON recloser_scheduled (backlog, due_at);
      CREATE INDEX recloser_scheduled_partition ON recloser_scheduled (backlog, partition, due_at);
      CREATE INDEX recloser_scheduled_key ON recloser_scheduled (backlog, key, due_at) WHERE key IS NOT NULL;

      CREATE TABLE recloser_scheduled_counts (
        backlog   INTEGER NOT NULL,
        partition TEXT    NOT NULL,
        scheduled INTEGER NOT NULL,
        PRIMARY KEY (backlog, partition)
      ) STRICT, WITHOUT ROWID;

      CREATE TABLE recloser_pauses (
        partition TEXT    NOT NULL,
        backlog   INTEGER NOT NULL,
        paused    INTEGER NOT NULL,
        revision  INTEGER NOT NULL,
        PRIMARY KEY (partition, backlog)
      ) STRICT, WITHOUT ROWID;
      CREATE INDEX recloser_pauses_revision ON recloser_pauses (backlog, paused, revision);
    `,
  },
  {
    name: '0007-keys',
    isAdditive: true,
    // The columns are explained in `../postgres/migrations/0005-keys.ts`.
    sql: `
      CREATE TABLE recloser_keys (
        key_id   TEXT    NOT NULL,
        index_id TEXT    NOT NULL,
        secret   TEXT    NOT NULL,
        number   INTEGER NOT NULL,
        PRIMARY KEY (key_id, index_id)
      ) STRICT, WITHOUT ROWID;
    `,
  },
];
