// Names have a prefix, since the schema may be the user's too. Times are milliseconds.
export const INITIAL = `
  -- A settlement is repeated until it is stored, so one character that cannot be would stop its backlog.
  -- SQL_ASCII keeps whatever bytes it is given.
  IF getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') THEN
    RAISE 'the database''s encoding is %, which cannot hold every id and error; use one in UTF8', getdatabaseencoding();
  END IF;

  CREATE TABLE recloser_circuits (
    digest   bytea PRIMARY KEY, -- of the name, which may be too long for an index
    name     text NOT NULL,     -- as a JSON string, since text cannot hold NUL
    version  text NOT NULL,
    document text NOT NULL
  );

  CREATE TABLE recloser_backlogs (
    id           integer GENERATED ALWAYS AS IDENTITY,
    name         text COLLATE "C" PRIMARY KEY,
    pending      bigint NOT NULL DEFAULT 0,
    dead         bigint NOT NULL DEFAULT 0,
    bytes        bigint NOT NULL DEFAULT 0,
    delivered_at bigint NOT NULL DEFAULT 0,
    lease_owner  text,
    lease_until  bigint NOT NULL DEFAULT 0,
    clock        bigint NOT NULL, -- the latest time used
    skew         bigint NOT NULL, -- added to the server's clock, so that time never goes back
    -- Delivered entries stay at the front of each index until a vacuum. These bounds let a scan start past them.
    pending_from bigint NOT NULL DEFAULT 0, -- no pending entry was queued earlier
    claims_from  bigint,                    -- no claim ends earlier; null if there is none
    due_from     bigint,                    -- every entry that is free to claim is due between these
    due_to       bigint
  );

  CREATE TABLE recloser_entries (
    seq             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    backlog         integer  NOT NULL,
    id              text COLLATE "C" NOT NULL,
    key             text COLLATE "C",
    bytes           integer  NOT NULL,
    dead            smallint NOT NULL DEFAULT 0,
    blocked         smallint NOT NULL, -- an earlier entry has the same key
    queued_at       bigint   NOT NULL,
    due_at          bigint   NOT NULL,
    owner           text,
    claimed_until   bigint,
    repeated        boolean  NOT NULL DEFAULT false, -- its id was sent again while it was claimed
    attempts        integer  NOT NULL DEFAULT 0,
    streak          integer  NOT NULL DEFAULT 0,
    strikes         integer  NOT NULL DEFAULT 0,
    failed_at       bigint,
    first_strike_at bigint,
    last_error      text
  ) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000);

  -- A process may outlive a wipe, and must not take a new entry for one that it had claimed. So numbering starts
  -- from the time, with room for 100,000 entries in each second that the schema before this one lasted.
  EXECUTE format('ALTER TABLE recloser_entries ALTER seq RESTART %s',
    (extract(epoch FROM clock_timestamp()) * 100000)::bigint);

  -- Apart from the entries, since each change copies a whole row.
  CREATE TABLE recloser_payloads (
    seq    bigint PRIMARY KEY,
    format text  NOT NULL CHECK (format IN ('json', 'bytes', 'buffer')),
    body   bytea NOT NULL
  );
  -- Compressing a large one would hold the backlog's lock for seconds.
  ALTER TABLE recloser_payloads ALTER body SET STORAGE EXTERNAL;

  -- Statistics are at their worst in an outage, when an empty table fills. So no plan may depend on them: scans and
  -- sorts are turned off, these indexes are partial, and each query has an order that only one of them gives.
  CREATE UNIQUE INDEX recloser_entries_id ON recloser_entries (backlog, id);
  CREATE INDEX recloser_entries_pending ON recloser_entries (backlog, queued_at, seq) WHERE dead = 0;
  CREATE INDEX recloser_entries_dead ON recloser_entries (backlog, queued_at, seq) WHERE dead = 1;
  CREATE INDEX recloser_entries_key ON recloser_entries (backlog, key, seq) WHERE key IS NOT NULL;
  CREATE INDEX recloser_entries_claimed ON recloser_entries (backlog, claimed_until, seq) WHERE owner IS NOT NULL;
  CREATE INDEX recloser_entries_due ON recloser_entries (backlog, due_at, seq)
    WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
  CREATE INDEX recloser_entries_tried ON recloser_entries (backlog, attempts, seq)
    WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
`;
