// The writing half of the backlog store's contract. The caller holds the backlog's lock.
export const BACKLOG = `
  -- Writes nothing if nothing changed, so that a poll costs no sync. Bounds that merely could be tighter can wait.
  CREATE FUNCTION recloser_save(b recloser_backlogs) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE
    has_written boolean := pg_current_xact_id_if_assigned() IS NOT NULL;
  BEGIN
    UPDATE recloser_backlogs
    SET pending = b.pending, dead = b.dead, bytes = b.bytes, delivered_at = b.delivered_at,
        lease_owner = b.lease_owner, lease_until = b.lease_until, clock = b.clock, skew = b.skew,
        pending_from = b.pending_from, claims_from = b.claims_from, due_from = b.due_from, due_to = b.due_to
    WHERE name = b.name AND (
      has_written OR
      (delivered_at, lease_owner, lease_until, skew) IS DISTINCT FROM (b.delivered_at, b.lease_owner, b.lease_until, b.skew)
    );
  END $$;

  CREATE FUNCTION recloser_settle(INOUT b recloser_backlogs, settlement jsonb, terms jsonb) LANGUAGE plpgsql AS $$
  DECLARE
    e recloser_entries;
  BEGIN
    SELECT * INTO e FROM recloser_entries WHERE seq = (settlement->'seq')::bigint;
    IF (e.backlog, e.owner) IS DISTINCT FROM (b.id, terms->>'owner') THEN RETURN; END IF;
    IF settlement->>'result' = 'remove' OR ((settlement->'onlyIfRepeated')::boolean AND NOT e.repeated) THEN
      b := recloser_remove(b, e.seq);
    ELSIF settlement->>'result' = 'release' THEN
      b := recloser_release(b, e.seq);
    ELSE
      b := recloser_set_back(b, e.seq, settlement->'result', terms);
    END IF;
  END $$;

  CREATE FUNCTION recloser_lease(INOUT b recloser_backlogs, terms jsonb, is_wanted boolean, OUT lease text)
  LANGUAGE plpgsql AS $$
  BEGIN
    IF b.lease_owner <> terms->>'owner' AND b.lease_until > b.clock THEN
      lease := 'theirs';
    ELSIF is_wanted THEN
      b.lease_owner := terms->>'owner';
      b.lease_until := b.clock + (terms->'claimFor')::bigint;
      lease := 'ours';
    ELSE
      b.lease_owner := nullif(b.lease_owner, terms->>'owner');
      lease := 'free';
    END IF;
  END $$;

  -- It finds the first entry of each index, and so moves the bounds up to them.
  CREATE FUNCTION recloser_overview(INOUT b recloser_backlogs, lookahead integer, OUT overview json)
  LANGUAGE plpgsql AS $$
  DECLARE
    due record := recloser_count_ready(b, lookahead);
    next_due bigint := (SELECT due_at FROM recloser_backing_off(b, 1));
    oldest bigint;
  BEGIN
    SELECT queued_at INTO oldest FROM recloser_entries
    WHERE backlog = b.id AND dead = 0 AND queued_at >= b.pending_from ORDER BY queued_at, seq LIMIT 1;
    b.pending_from := coalesce(oldest, b.clock);
    b.claims_from := (
      SELECT claimed_until FROM recloser_entries
      WHERE backlog = b.id AND owner IS NOT NULL AND claimed_until >= b.claims_from ORDER BY claimed_until, seq LIMIT 1
    );
    b.due_from := coalesce(due.first_due, next_due);
    IF b.due_from IS NULL THEN b.due_to := NULL; END IF;

    overview := json_build_object(
      'pending', b.pending, 'dead', b.dead, 'bytes', b.bytes, 'oldestAge', b.clock - oldest,
      'ready', due.ready, 'nextDueIn', next_due - b.clock, 'hasClaims', b.claims_from IS NOT NULL
    );
  END $$;

  -- The payloads of the additions lie end to end in "bodies".
  CREATE FUNCTION recloser_commit(b recloser_backlogs, batch jsonb, bodies bytea) RETURNS json LANGUAGE plpgsql AS $$
  DECLARE
    terms jsonb := batch->'terms';
    replay jsonb := batch->'replay';
    sweep_size integer := batch->'sweepSize';
    room bigint := replay->'bytes';
    expired_by bigint;
    item jsonb;
    e recloser_entries;
    step record;
    claim_order text;
    lease text;
    lost bigint[] := '{}';
    added json[] := '{}';
    abandoned recloser_entries[];
    expired recloser_entries[] := '{}';
    claimed recloser_entries[] := '{}';
    payloads_wanted bigint[] := '{}';
  BEGIN
    IF b.id IS NULL AND (replay IS NOT NULL OR batch->'add' <> '[]') THEN
      INSERT INTO recloser_backlogs (name, clock, skew) VALUES (batch->>'backlog', b.clock, b.skew) RETURNING * INTO b;
    END IF;
    IF (batch->'delivered')::boolean AND b.pending > 0 THEN b.delivered_at := b.clock; END IF;

    FOR item IN SELECT jsonb_array_elements(batch->'settle') LOOP
      b := recloser_settle(b, item, terms);
    END LOOP;

    FOR item IN SELECT jsonb_array_elements(batch->'renew') LOOP
      SELECT * INTO e FROM recloser_entries WHERE seq = item::bigint;
      IF e.backlog = b.id AND e.owner = terms->>'owner' THEN
        b := recloser_claim(b, e.seq, terms);
      ELSE
        lost := lost || item::bigint;
      END IF;
    END LOOP;

    FOR item IN SELECT jsonb_array_elements(batch->'add') LOOP
      step := recloser_add(b, item, substr(bodies, (item->'offset')::integer + 1, (item->'length')::integer), terms);
      b := step.b;
      added := added || step.added;
      IF step.added->>'status' = 'exists' THEN
        payloads_wanted := payloads_wanted || (step.added->>'seq')::bigint;
      END IF;
    END LOOP;

    IF (batch->'wake')::boolean THEN
      FOR e IN SELECT * FROM recloser_backing_off(b, sweep_size) LOOP
        UPDATE recloser_entries SET due_at = b.clock WHERE seq = e.seq;
        b := recloser_note_due(b, b.clock);
      END LOOP;
    END IF;

    abandoned := ARRAY(
      SELECT entry FROM recloser_entries entry
      WHERE backlog = b.id AND owner IS NOT NULL AND claimed_until BETWEEN b.claims_from AND b.clock
      ORDER BY claimed_until, seq LIMIT sweep_size
    );
    FOREACH e IN ARRAY abandoned LOOP
      b := recloser_claim(b, e.seq, terms);
    END LOOP;

    IF terms ? 'expireAfter' THEN
      expired_by := greatest(floor(b.clock - (terms->'expireAfter')::numeric), -1);
      expired := ARRAY(
        SELECT entry FROM recloser_entries entry
        WHERE backlog = b.id AND dead = 0 AND owner IS NULL AND queued_at BETWEEN b.pending_from AND expired_by
        ORDER BY queued_at, seq LIMIT sweep_size
      );
      FOREACH e IN ARRAY expired LOOP
        b := recloser_bury(b, e.seq, 'expired', terms);
      END LOOP;
    END IF;

    step := recloser_lease(b, terms, replay IS NOT NULL);
    b := step.b;
    lease := step.lease;
    IF lease = 'ours' AND cardinality(expired) < sweep_size THEN
      FOR claim_order IN SELECT jsonb_array_elements_text(replay->'orders') LOOP
        FOR e IN SELECT * FROM recloser_claimable(b, claim_order, (replay->'claim')::integer - cardinality(claimed)) LOOP
          EXIT WHEN room <= 0;
          room := room - e.bytes;
          b := recloser_claim(b, e.seq, terms);
          claimed := claimed || e;
          payloads_wanted := payloads_wanted || e.seq;
        END LOOP;
      END LOOP;
    END IF;

    step := recloser_overview(b, (batch->'lookahead')::integer);
    b := step.b;
    PERFORM recloser_save(b);
    RETURN json_build_object(
      'now', b.clock, 'deliveredAt', b.delivered_at, 'lost', lost, 'added', added, 'abandoned', abandoned,
      'expired', expired, 'claimed', claimed, 'lease', lease, 'overview', step.overview, 'payloadsOf', payloads_wanted
    );
  END $$;

  CREATE FUNCTION recloser_retry_or_drop(b recloser_backlogs, action text, selection jsonb) RETURNS integer
  LANGUAGE plpgsql AS $$
  DECLARE
    chosen recloser_entries[];
    e recloser_entries;
  BEGIN
    IF selection ? 'dead' THEN
      chosen := ARRAY(
        SELECT entry FROM recloser_entries entry WHERE backlog = b.id AND dead = 1
        ORDER BY queued_at, seq LIMIT (selection->'dead')::bigint
      );
    ELSE
      chosen := ARRAY(
        SELECT entry FROM recloser_entries entry WHERE backlog = b.id AND id = selection->>'id'
          AND (owner IS NULL OR claimed_until <= b.clock)
      );
    END IF;
    FOREACH e IN ARRAY chosen LOOP
      b := CASE action WHEN 'retry' THEN recloser_revive(b, e) ELSE recloser_remove(b, e.seq) END;
    END LOOP;
    PERFORM recloser_save(b);
    RETURN cardinality(chosen);
  END $$;
`;
