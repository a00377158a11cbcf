// What can happen to one entry. Each function takes the backlog's row, and gives it back with its counts and its
// bounds true. They also keep the `blocked` flags true.
export const CHANGES = `
  CREATE FUNCTION recloser_note_due(INOUT b recloser_backlogs, due bigint) LANGUAGE plpgsql AS $$
  BEGIN
    b.due_from := least(b.due_from, due);
    b.due_to := greatest(b.due_to, due);
  END $$;

  CREATE FUNCTION recloser_claim(INOUT b recloser_backlogs, entry bigint, terms jsonb) LANGUAGE plpgsql AS $$
  DECLARE
    ends_at bigint := b.clock + (terms->'claimFor')::bigint;
  BEGIN
    UPDATE recloser_entries SET owner = terms->>'owner', claimed_until = ends_at WHERE seq = entry;
    b.claims_from := least(b.claims_from, ends_at);
  END $$;

  CREATE FUNCTION recloser_release(INOUT b recloser_backlogs, entry bigint) LANGUAGE plpgsql AS $$
  DECLARE
    due bigint;
  BEGIN
    UPDATE recloser_entries SET owner = NULL, claimed_until = NULL WHERE seq = entry RETURNING due_at INTO due;
    b := recloser_note_due(b, due);
  END $$;

  -- For an entry that is gone from its key.
  CREATE FUNCTION recloser_pass_key_on(INOUT b recloser_backlogs, e recloser_entries) LANGUAGE plpgsql AS $$
  DECLARE
    heir bigint;
    due bigint;
  BEGIN
    IF e.key IS NULL OR e.blocked = 1 THEN RETURN; END IF;
    heir := recloser_next_of_key(b, e.key, e.seq);
    UPDATE recloser_entries SET blocked = 0 WHERE seq = heir RETURNING due_at INTO due;
    b := recloser_note_due(b, due);
  END $$;

  CREATE FUNCTION recloser_remove(INOUT b recloser_backlogs, entry bigint) LANGUAGE plpgsql AS $$
  DECLARE
    e recloser_entries;
  BEGIN
    DELETE FROM recloser_entries WHERE seq = entry RETURNING * INTO e;
    DELETE FROM recloser_payloads WHERE seq = entry;
    b.pending := b.pending - (1 - e.dead);
    b.dead := b.dead - e.dead;
    b.bytes := b.bytes - e.bytes;
    b := recloser_pass_key_on(b, e);
  END $$;

  CREATE FUNCTION recloser_bury(INOUT b recloser_backlogs, entry bigint, reason text, terms jsonb)
  LANGUAGE plpgsql AS $$
  DECLARE
    e recloser_entries;
  BEGIN
    UPDATE recloser_entries SET dead = 1, last_error = reason WHERE seq = entry RETURNING * INTO e;
    b.pending := b.pending - 1;
    b.dead := b.dead + 1;
    IF (terms->'deadHoldsKey')::boolean OR e.key IS NULL THEN RETURN; END IF;
    UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = entry;
    b := recloser_pass_key_on(b, e);
  END $$;

  -- Ends any claim.
  CREATE FUNCTION recloser_set_back(INOUT b recloser_backlogs, entry bigint, setback jsonb, terms jsonb)
  LANGUAGE plpgsql AS $$
  DECLARE
    failure jsonb := setback->'failure';
    due bigint := b.clock;
  BEGIN
    IF setback->>'next' = 'dead' THEN
      b := recloser_bury(b, entry, failure->>'error', terms);
    ELSE
      due := due + ceil((setback->'next')::numeric);
      b := recloser_note_due(b, due);
    END IF;
    UPDATE recloser_entries
    SET attempts = attempts + 1, streak = (failure->'streak')::integer, strikes = (failure->'strikes')::integer,
        last_error = failure->>'error', due_at = due, failed_at = b.clock, owner = NULL, claimed_until = NULL,
        first_strike_at = coalesce(first_strike_at, CASE WHEN (failure->'strikes')::integer > 0 THEN b.clock END)
    WHERE seq = entry;
  END $$;

  CREATE FUNCTION recloser_revive(INOUT b recloser_backlogs, e recloser_entries) LANGUAGE plpgsql AS $$
  BEGIN
    UPDATE recloser_entries
    SET dead = 0, queued_at = b.clock, due_at = b.clock,
        attempts = 0, streak = 0, strikes = 0, failed_at = NULL, first_strike_at = NULL,
        owner = NULL, claimed_until = NULL
    WHERE seq = e.seq;
    b.pending := b.pending + e.dead;
    b.dead := b.dead - e.dead;
    b := recloser_note_due(b, b.clock);
  END $$;

  CREATE FUNCTION recloser_add(INOUT b recloser_backlogs, addition jsonb, payload bytea, terms jsonb, OUT added json)
  LANGUAGE plpgsql AS $$
  DECLARE
    e recloser_entries;
    is_blocked boolean;
  BEGIN
    SELECT * INTO e FROM recloser_entries WHERE backlog = b.id AND id = addition->>'id';
    IF FOUND THEN
      IF e.owner IS NOT NULL THEN UPDATE recloser_entries SET repeated = true WHERE seq = e.seq; END IF;
      added := json_build_object('status', 'exists', 'seq', e.seq, 'row', e);
      RETURN;
    END IF;
    IF b.pending + b.dead >= (terms->'maxEntries')::bigint OR b.bytes + length(payload) > (terms->'maxBytes')::bigint THEN
      added := json_build_object('status', 'full');
      RETURN;
    END IF;

    is_blocked := addition ? 'key' AND recloser_last_of_key(b, addition->>'key') IS NOT NULL;
    INSERT INTO recloser_entries (backlog, id, key, bytes, blocked, queued_at, due_at)
    VALUES (b.id, addition->>'id', addition->>'key', length(payload), is_blocked::integer, b.clock, b.clock)
    RETURNING * INTO e;
    INSERT INTO recloser_payloads VALUES (e.seq, addition->>'format', payload);
    b.pending := b.pending + 1;
    b.bytes := b.bytes + e.bytes;

    added := json_build_object('status', 'stored', 'seq', e.seq);
    IF addition ? 'setback' THEN
      b := recloser_set_back(b, e.seq, addition->'setback', terms);
    ELSIF (addition->'claim')::boolean AND NOT is_blocked THEN
      b := recloser_claim(b, e.seq, terms);
      added := json_build_object('status', 'claimed', 'seq', e.seq);
    ELSIF NOT is_blocked THEN
      b := recloser_note_due(b, b.clock);
    END IF;
  END $$;
`;
