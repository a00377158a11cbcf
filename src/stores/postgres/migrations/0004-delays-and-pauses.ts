// Scheduled entries and pauses have tables of their own. An older release that runs beside this one does not read them,
// so it can neither deliver such an entry early nor delete a pause with an empty partition's row.
export const DELAYS_AND_PAUSES = `
  -- Every operation reads this table before the others, so changing it first cannot end in a deadlock.
  ALTER TABLE recloser_backlogs
    ADD scheduled      bigint   NOT NULL DEFAULT 0, -- their size is part of bytes
    ADD schedule_from  bigint,                      -- when the first of them is due
    ADD is_paused      smallint NOT NULL DEFAULT 0,
    ADD pause_revision bigint   NOT NULL DEFAULT 0, -- at the latest pause or resume of a partition
    ADD dead_holds_key smallint;                    -- as the latest commit gave it

  ALTER TABLE recloser_entries ADD former_key text COLLATE "C"; -- the key that it lost by dying
  ALTER TABLE recloser_entries ADD prefetched smallint NOT NULL DEFAULT 0; -- it was claimed ahead of a permit
  ALTER TABLE recloser_entries ADD earlier_attempts bigint NOT NULL DEFAULT 0; -- those before its last retry
  CREATE INDEX recloser_entries_former_key ON recloser_entries (backlog, former_key, seq) WHERE former_key IS NOT NULL;
  CREATE INDEX recloser_entries_unassigned ON recloser_entries (backlog, bytes, seq) WHERE dead = 1 AND partition = '';
  ALTER TABLE recloser_results ADD key_digest text; -- in place of a key that may be secret

  -- A dead entry's revision is the time of its death, in microseconds. The first release kept no revisions, and no time
  -- of an expiry, for which the backlog's latest write stands in.
  UPDATE recloser_entries SET revision = 1000 * (
    SELECT CASE WHEN kind = 'expired' THEN clock ELSE coalesce(failed_at, clock) END
    FROM recloser_backlogs b WHERE b.id = backlog
  ) WHERE dead = 1 AND revision = 0;
  UPDATE recloser_backlogs SET revision = greatest(revision, 1000 * clock);

  CREATE TABLE recloser_scheduled (
    seq          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, -- its payload is stored under -seq
    backlog      integer NOT NULL,
    id           text COLLATE "C" NOT NULL,
    key          text COLLATE "C",
    partition    text COLLATE "C" NOT NULL,
    payload_kind text    NOT NULL,
    bytes        integer NOT NULL,
    queued_at    bigint  NOT NULL,
    due_at       bigint  NOT NULL,
    revision     bigint  NOT NULL
  );
  -- Two of these conditions always hold. A query names the one of the index that it is meant to use.
  CREATE UNIQUE INDEX recloser_scheduled_id ON recloser_scheduled (id, backlog);
  CREATE INDEX recloser_scheduled_due ON recloser_scheduled (backlog, due_at, seq) WHERE revision > 0;
  CREATE INDEX recloser_scheduled_partition ON recloser_scheduled (backlog, partition, due_at, seq) WHERE bytes >= 0;
  CREATE INDEX recloser_scheduled_key ON recloser_scheduled (backlog, key, due_at, seq) WHERE key IS NOT NULL;

  CREATE TABLE recloser_scheduled_counts (
    backlog   integer,
    partition text COLLATE "C",
    scheduled bigint NOT NULL,
    PRIMARY KEY (backlog, partition)
  );

  CREATE TABLE recloser_delayed_inbox (LIKE recloser_inbox INCLUDING ALL, delay bigint NOT NULL)
  WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);

  CREATE TABLE recloser_pauses (
    partition text COLLATE "C",
    backlog   integer,
    paused    smallint NOT NULL, -- 0 for a while after a resume, so that other processes learn of it
    revision  bigint   NOT NULL,
    PRIMARY KEY (partition, backlog)
  );
  CREATE INDEX recloser_pauses_revision ON recloser_pauses (backlog, paused, revision) WHERE revision > 0;

  -- A role keeps what it could do: each new table has the grants of the one that it stands beside.
  DECLARE
    held record;
  BEGIN
    FOR held IN
      SELECT added, privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
      FROM (VALUES
        ('recloser_entries', 'recloser_scheduled, recloser_scheduled_counts, recloser_pauses'),
        ('recloser_inbox', 'recloser_delayed_inbox')
      ) AS tables (model, added), pg_class, aclexplode(relacl) WHERE oid = model::regclass
    LOOP
      EXECUTE format('GRANT %s ON %s TO %s', held.privilege_type, held.added, held.grantee);
    END LOOP;
  END;
`;
