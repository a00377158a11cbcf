const FREE = 'backlog = b.id AND dead = 0 AND blocked = 0 AND owner IS NULL';

// The ways to find entries. `b` is the backlog's row, and `b.clock` the present.
export const QUERIES = `
  CREATE FUNCTION recloser_header(backlog_name text, server_time bigint) RETURNS recloser_backlogs
  LANGUAGE plpgsql STABLE AS $$
  DECLARE
    b recloser_backlogs;
  BEGIN
    SELECT * INTO b FROM recloser_backlogs WHERE name = backlog_name;
    IF NOT FOUND THEN
      b.pending := 0;
      b.dead := 0;
      b.bytes := 0;
    END IF;
    b.clock := greatest(server_time + coalesce(b.skew, 0), b.clock);
    b.skew := b.clock - server_time;
    RETURN b;
  END $$;

  CREATE FUNCTION recloser_claimable(b recloser_backlogs, claim_order text, most integer)
  RETURNS SETOF recloser_entries LANGUAGE plpgsql STABLE AS $$
  BEGIN
    CASE claim_order
      WHEN 'oldest' THEN
        RETURN QUERY SELECT * FROM recloser_entries
        WHERE ${FREE} AND due_at BETWEEN b.due_from AND least(b.due_to, b.clock) ORDER BY due_at, seq LIMIT most;
      WHEN 'newest' THEN
        RETURN QUERY SELECT * FROM recloser_entries
        WHERE ${FREE} AND attempts <= 0 ORDER BY attempts DESC, seq DESC LIMIT most;
      WHEN 'least-tried' THEN
        RETURN QUERY SELECT * FROM recloser_entries WHERE ${FREE} ORDER BY attempts, seq LIMIT most;
    END CASE;
  END $$;

  CREATE FUNCTION recloser_backing_off(b recloser_backlogs, most integer)
  RETURNS SETOF recloser_entries LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN QUERY SELECT * FROM recloser_entries
    WHERE ${FREE} AND due_at > b.clock AND due_at <= b.due_to ORDER BY due_at, seq LIMIT most;
  END $$;

  CREATE FUNCTION recloser_count_ready(b recloser_backlogs, most integer, OUT ready integer, OUT first_due bigint)
  LANGUAGE plpgsql STABLE AS $$
  BEGIN
    SELECT count(*), min(due_at) INTO ready, first_due FROM (
      SELECT due_at FROM recloser_entries
      WHERE ${FREE} AND due_at BETWEEN b.due_from AND least(b.due_to, b.clock) ORDER BY due_at, seq LIMIT most
    ) due;
  END $$;

  -- The entry after a place in a key. With "key =", the planner could walk the primary key instead.
  CREATE FUNCTION recloser_next_of_key(b recloser_backlogs, entry_key text, after_seq bigint) RETURNS bigint
  LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN (
      SELECT seq FROM recloser_entries
      WHERE backlog = b.id AND (key, seq) > (entry_key, after_seq) AND key <= entry_key ORDER BY key, seq LIMIT 1
    );
  END $$;

  -- From the end, since the key's delivered entries lie at its start.
  CREATE FUNCTION recloser_last_of_key(b recloser_backlogs, entry_key text) RETURNS bigint
  LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN (
      SELECT seq FROM recloser_entries
      WHERE backlog = b.id AND key BETWEEN entry_key AND entry_key ORDER BY key DESC, seq DESC LIMIT 1
    );
  END $$;

  -- The payloads that a result names, end to end in "bodies". Within JSON, a large one would take seconds.
  CREATE FUNCTION recloser_payloads_of(result json, OUT contents json, OUT bodies bytea) LANGUAGE plpgsql STABLE AS $$
  DECLARE
    seqs bigint[] := ARRAY(SELECT json_array_elements_text(result->'payloadsOf')::bigint);
  BEGIN
    IF seqs = '{}' THEN RETURN; END IF;
    -- Past this, the reply would near the longest string that the client can hold.
    IF (SELECT sum(length(body)) FROM recloser_payloads WHERE seq = ANY (seqs)) > 256 * 2 ^ 20 THEN
      RAISE 'these ids are already stored, with more than 256 MiB of other payloads';
    END IF;
    SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
    INTO contents, bodies FROM recloser_payloads WHERE seq = ANY (seqs);
  END $$;

  CREATE FUNCTION recloser_get(b recloser_backlogs, entry_id text) RETURNS json LANGUAGE plpgsql STABLE AS $$
  DECLARE
    e recloser_entries;
  BEGIN
    SELECT * INTO e FROM recloser_entries WHERE backlog = b.id AND id = entry_id;
    IF NOT FOUND THEN RETURN NULL; END IF;
    RETURN json_build_object('now', b.clock, 'row', e, 'payloadsOf', ARRAY[e.seq]);
  END $$;

  -- Each state is listed from after a place of its own, or not at all.
  CREATE FUNCTION recloser_list(b recloser_backlogs, pending_after jsonb, dead_after jsonb, most integer) RETURNS json
  LANGUAGE plpgsql STABLE AS $$
  DECLARE
    page recloser_entries[];
  BEGIN
    page := ARRAY(
      SELECT e FROM recloser_entries e
      WHERE backlog = b.id AND dead = 0 AND (queued_at, seq) > ((pending_after->>0)::bigint, (pending_after->>1)::bigint)
      ORDER BY queued_at, seq LIMIT most
    );
    page := page || ARRAY(
      SELECT e FROM recloser_entries e
      WHERE backlog = b.id AND dead = 1 AND (queued_at, seq) > ((dead_after->>0)::bigint, (dead_after->>1)::bigint)
      ORDER BY queued_at, seq LIMIT most - cardinality(page)
    );
    RETURN json_build_object('now', b.clock, 'rows', page);
  END $$;
`;
