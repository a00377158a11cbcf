/** Forward only, one transaction each, and never edited once released. The first is version 1. */
export const MIGRATIONS: readonly { readonly name: string; readonly sql: string }[] = [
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
];
