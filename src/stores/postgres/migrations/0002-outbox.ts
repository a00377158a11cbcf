/**
 * The first release kept its functions in migration 0001. They are now in `functions/`, and versioned by themselves.
 */
const RELEASED_FUNCTIONS = `header claimable backing_off count_ready next_of_key last_of_key payloads_of get list note_due
  claim release pass_key_on remove bury set_back revive add save settle lease overview commit retry_or_drop digest read
  compare_and_set look answer`;

const QUICK_VACUUM = 'autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000';

export const OUTBOX = `
  DROP FUNCTION IF EXISTS ${RELEASED_FUNCTIONS.split(/\s+/).map((name) => `recloser_${name}`)};
  -- The first release calls this, and so learns that it is too old.
  CREATE OR REPLACE PROCEDURE recloser_call(request jsonb, sent bytea, INOUT reply text, INOUT bodies text)
  LANGUAGE plpgsql AS $$ BEGIN reply := '{"status": "other-version", "version": 2}'; END $$;
  CREATE OR REPLACE FUNCTION recloser_time() RETURNS bigint LANGUAGE sql AS $$
    SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint
  $$;

  CREATE TABLE recloser_additive_migrations (version integer PRIMARY KEY);

  ALTER TABLE recloser_entries
    ADD partition       text COLLATE "C" NOT NULL DEFAULT '', -- '' until it has one, and in a backlog without any
    ADD payload_kind    text NOT NULL DEFAULT 'value',        -- which kind of program can read it
    ADD revision        bigint NOT NULL DEFAULT 0,            -- the backlog's, when it was stored, died or was retried
    ADD first_queued_at bigint,                               -- set once a retry has changed queued_at
    ADD place           bigint NOT NULL DEFAULT 0,            -- orders the entries of a key, ahead of seq
    ADD kind            text,                                 -- of its latest failure, as are the next three
    ADD cause           text COLLATE "C",
    ADD status          integer,
    ADD answer          text;

  DROP INDEX recloser_entries_key, recloser_entries_due, recloser_entries_tried;
  UPDATE recloser_entries SET payload_kind = 'request-1' WHERE seq IN (
    SELECT seq FROM recloser_payloads
    WHERE format = 'buffer' AND substr(body, 1, 1) = decode('01', 'hex') AND substr(body, 6, 11) = '{"method":"'::bytea
  );
  UPDATE recloser_entries SET
    status = substring(last_error FROM '^HTTP ([0-9]{3})')::integer,
    cause = split_part(split_part(last_error, ':', 1), ' (', 1),
    kind = CASE
      WHEN dead = 1 AND last_error = 'expired' THEN 'expired'
      WHEN attempts = 0 THEN NULL
      WHEN last_error LIKE 'ABANDONED:%' THEN 'abandoned'
      WHEN last_error ~ '^HTTP (307|308|401|403|404|405|407|421)' THEN 'denied'
      ELSE 'failed' END
  WHERE last_error IS NOT NULL;
  -- A retry has made queued_at later, so an entry takes the earliest time of those from it on in its key.
  UPDATE recloser_entries SET place = placed.place FROM (
    SELECT seq, min(queued_at - skew) OVER (PARTITION BY backlog, key ORDER BY seq DESC) AS place
    FROM recloser_entries JOIN recloser_backlogs ON recloser_backlogs.id = backlog WHERE key IS NOT NULL
  ) AS placed WHERE recloser_entries.seq = placed.seq;
  CREATE INDEX recloser_entries_key ON recloser_entries (backlog, partition, key, place, seq) WHERE key IS NOT NULL;
  CREATE INDEX recloser_entries_due ON recloser_entries (backlog, partition, due_at, seq)
    WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
  CREATE INDEX recloser_entries_tried ON recloser_entries (backlog, partition, attempts, seq)
    WHERE dead = 0 AND blocked = 0 AND owner IS NULL;
  CREATE INDEX recloser_entries_partition ON recloser_entries (backlog, dead, partition, queued_at, seq)
    WHERE partition <> '';
  CREATE INDEX recloser_entries_cause ON recloser_entries (backlog, cause, queued_at, seq) WHERE dead = 1;
  CREATE INDEX recloser_entries_death ON recloser_entries (backlog, revision, seq) WHERE dead = 1;
  CREATE INDEX recloser_entries_cause_death ON recloser_entries (backlog, cause, revision, seq) WHERE dead = 1;

  -- Here and in the results, the key starts with the name, so that no search of a whole backlog is tempted by it.
  CREATE TABLE recloser_partitions (
    name        text COLLATE "C",
    backlog     integer,
    pending     bigint NOT NULL DEFAULT 0,
    dead        bigint NOT NULL DEFAULT 0,
    revision    bigint NOT NULL, -- the backlog's, at the partition's latest change
    due_from    bigint,          -- when its first free entry is due; null if none is free
    lease_owner text,
    lease_until bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (name, backlog)
  ) WITH (${QUICK_VACUUM});
  CREATE INDEX recloser_partitions_revision ON recloser_partitions (backlog, revision, name) WHERE revision > 0;
  CREATE INDEX recloser_partitions_due ON recloser_partitions (backlog, due_from) WHERE due_from IS NOT NULL;
  CREATE INDEX recloser_partitions_empty ON recloser_partitions (backlog, revision) WHERE pending = 0 AND dead = 0;
  INSERT INTO recloser_partitions (name, backlog, pending, dead, revision, due_from)
  SELECT '', id, pending, dead, 1, (
    SELECT min(due_at) FROM recloser_entries
    WHERE backlog = recloser_backlogs.id AND partition = '' AND dead = 0 AND blocked = 0 AND owner IS NULL
  ) FROM recloser_backlogs;

  CREATE TABLE recloser_results (
    id           text COLLATE "C",
    backlog      integer,
    number       bigint  NOT NULL, -- counts the backlog's deliveries
    key          text,
    partition    text    NOT NULL,
    attempts     integer NOT NULL,
    status       integer,
    result       text,             -- JSON
    queued_at    bigint  NOT NULL,
    delivered_at bigint  NOT NULL,
    kept_until   bigint  NOT NULL,
    PRIMARY KEY (id, backlog)
  );
  CREATE INDEX recloser_results_number ON recloser_results (backlog, number) WHERE number > 0;

  -- Only a role that may use the schema can name the sequence.
  CREATE SEQUENCE recloser_tickets;
  GRANT USAGE ON SEQUENCE recloser_tickets TO PUBLIC;
  CREATE TABLE recloser_inbox (
    backlog      text COLLATE "C", -- its name, since the backlog may have no row yet
    ticket       bigint DEFAULT nextval('recloser_tickets'),
    id           text COLLATE "C" NOT NULL,
    key          text COLLATE "C",
    partition    text COLLATE "C" NOT NULL DEFAULT '',
    format       text    NOT NULL CHECK (format IN ('json', 'bytes', 'buffer')),
    payload_kind text    NOT NULL DEFAULT 'value',
    bytes        integer NOT NULL,
    queued_at    bigint  NOT NULL,
    body         bytea   NOT NULL,
    PRIMARY KEY (backlog, ticket)
  ) WITH (${QUICK_VACUUM}, vacuum_truncate = false);
  ALTER TABLE recloser_inbox ALTER body SET STORAGE EXTERNAL;
  CREATE INDEX recloser_inbox_id ON recloser_inbox (id, ticket);

  -- The entries that a move has brought here, until it has removed them from its source.
  CREATE TABLE recloser_arrivals (
    id      text COLLATE "C",
    origin  text COLLATE "C", -- tells the source's entry from others that had its id
    backlog integer,
    PRIMARY KEY (id, origin, backlog)
  );

  ALTER TABLE recloser_backlogs
    DROP lease_owner, DROP lease_until, DROP due_from, DROP due_to,
    ADD revision     bigint   NOT NULL DEFAULT 0, -- rises with each change to its entries or leases
    ADD has_work     smallint NOT NULL DEFAULT 0, -- some entry is free or claimed
    ADD max_entries  bigint,                      -- as the latest commit gave them, for recloser_enqueue
    ADD max_bytes    bigint,
    ADD inbox_from   bigint   NOT NULL DEFAULT 0, -- the highest ticket taken in
    ADD results_from bigint   NOT NULL DEFAULT 1, -- its results' numbers are between these
    ADD results_to   bigint   NOT NULL DEFAULT 0,
    ADD paused_until bigint,                      -- a move keeps the replay from claiming until then
    ADD prune_at     bigint;                      -- when results are next to be deleted
  UPDATE recloser_backlogs SET revision = 1, has_work = (pending > 0)::integer;

  -- A role that could use the store before can use the new tables too.
  DECLARE
    held record;
  BEGIN
    FOR held IN
      SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
      FROM pg_class, aclexplode(relacl) WHERE oid = 'recloser_entries'::regclass
    LOOP
      EXECUTE format('GRANT %s ON recloser_additive_migrations, recloser_partitions, recloser_results, recloser_inbox, '
        'recloser_arrivals TO %s',
        held.privilege_type, held.grantee);
    END LOOP;
  END;
`;
