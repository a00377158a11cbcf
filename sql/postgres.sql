-- Generated from src/stores by `npm run sql`, for review. Nothing loads this file.
-- In a database, each name but recloser_enqueue ends with a digest of this text.

  CREATE FUNCTION recloser_digest(circuit text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(circuit, 'UTF8'))
  $$;

  CREATE FUNCTION recloser_read(circuits jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN to_json(ARRAY(
      SELECT (
        SELECT json_build_object('version', version, 'document', CASE WHEN version IS DISTINCT FROM asked->>'known' THEN document END)
        FROM recloser_circuits WHERE digest = recloser_digest(asked->>'name')
      )
      FROM jsonb_array_elements(circuits) asked
    ));
  END $$;

  CREATE FUNCTION recloser_compare_and_set(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
  DECLARE
    change jsonb;
    circuit text;
  BEGIN
    -- Every process locks the rows in the same order, so two batches cannot deadlock.
    FOR change IN SELECT value FROM jsonb_array_elements(request->'writes') ORDER BY (value->>'name') COLLATE "C" LOOP
      circuit := change->>'name';
      IF change ? 'expected' THEN
        UPDATE recloser_circuits SET version = change->>'version', document = change->>'document'
        WHERE digest = recloser_digest(circuit) AND version = change->>'expected';
      ELSE
        INSERT INTO recloser_circuits VALUES (recloser_digest(circuit), circuit, change->>'version', change->>'document')
        ON CONFLICT DO NOTHING;
      END IF;
      IF FOUND AND change ? 'announcement' THEN
        PERFORM pg_notify(request->>'channel', change->>'announcement');
      END IF;
    END LOOP;
    RETURN recloser_read(to_jsonb(ARRAY(
      SELECT jsonb_build_object('name', value->'name', 'known', value->'version')
      FROM jsonb_array_elements(request->'writes')
    )));
  END $$;

  -- JSON is compared by value, since the library and recloser_enqueue write one value with different spaces and order.
  CREATE FUNCTION recloser_is_same_payload(format_a text, a bytea, format_b text, b bytea) RETURNS boolean
  LANGUAGE plpgsql STABLE AS $$
  BEGIN
    IF (format_a = 'json') <> (format_b = 'json') THEN RETURN false; END IF;
    IF a = b OR format_a <> 'json' THEN RETURN a = b; END IF;
    BEGIN
      RETURN convert_from(a, 'UTF8')::jsonb = convert_from(b, 'UTF8')::jsonb;
    EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
      -- jsonb cannot hold every string or size, so such payloads count as different.
      RETURN false;
    END;
  END $$;

  -- Whether a stored message with this id makes the new one needless. It raises an error if the two differ.
  -- For a repeat it gives back the stored bytes, by which a commit will know it for one.
  CREATE FUNCTION recloser_is_repeat(entry jsonb, backlog_id integer, INOUT payload bytea, OUT is_needless boolean)
  LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
  DECLARE
    stored record;
  BEGIN
    SELECT key, dead, owner, format, body, p.xmax INTO stored
    FROM recloser_entries e, LATERAL (SELECT format, body, xmax FROM recloser_payloads WHERE seq = e.seq LIMIT 1) p
    WHERE backlog = backlog_id AND id = entry->>'id';
    IF NOT FOUND THEN
      IF current_setting('transaction_isolation') = 'serializable' THEN RETURN; END IF;
      SELECT key, 0::smallint AS dead, NULL::text AS owner, format, body, xmax INTO stored FROM recloser_inbox
      WHERE id = entry->>'id' AND backlog IS NOT DISTINCT FROM entry->>'backlog' ORDER BY id, ticket LIMIT 1;
      IF NOT FOUND THEN RETURN; END IF;
    END IF;
    -- An old snapshot still shows a message that has been removed. These rows are never updated, so xmax is set only
    -- by a deletion. The new message then goes through the inbox, and is compared with what is stored by then.
    IF stored.xmax <> '0' AND current_setting('transaction_isolation') <> 'read committed' THEN RETURN; END IF;
    IF stored.dead = 1 THEN
      RAISE 'Recloser ENTRY_DEAD: the entry % is dead; retry or drop it', entry->'id' USING ERRCODE = 'unique_violation';
    END IF;
    IF NOT recloser_is_same_payload(stored.format, stored.body, entry->>'format', payload)
      OR stored.key IS DISTINCT FROM entry->>'key'
    THEN
      RAISE 'Recloser ENTRY_CONFLICT: the entry % has another payload or key', entry->'id' USING ERRCODE = 'unique_violation';
    END IF;
    -- An entry in flight may yet be rejected to its first sender and removed. So its repeat goes through the inbox.
    is_needless := stored.owner IS NULL;
    payload := stored.body;
  END $$;

  CREATE FUNCTION recloser_count_inbox(backlog_name text, OUT entries bigint, OUT size bigint)
  LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT count(*), coalesce(sum(bytes), 0) FROM recloser_inbox WHERE backlog = backlog_name
  $$;

  -- The ticket before those of the backlog's first row in the inbox, or null if it has none.
  CREATE FUNCTION recloser_inbox_start(backlog_name text) RETURNS bigint LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT ticket - 1 - bytes / 1024 FROM recloser_inbox WHERE backlog = backlog_name ORDER BY ticket LIMIT 1
  $$;

  -- Raises an error if the backlog has no room for the entry. It is stable, so it reads from one snapshot, and no entry
  -- is missed or counted twice as it leaves the inbox.
  --
  -- All backlogs draw from one sequence, so a bound from the tickets can be far too high, and then the inbox is counted.
  -- That takes long. So the transaction keeps a tally of what the inbox held at its own latest ticket, and its next
  -- entry starts from that.
  CREATE FUNCTION recloser_check_room(entry jsonb, size bigint, new_ticket bigint) RETURNS void
  LANGUAGE plpgsql STABLE AS $$
  DECLARE
    backlog_name text := entry->>'backlog';
    tallies jsonb := coalesce(nullif(current_setting('recloser.tallies', true), ''), '{}');
    tally_name text := current_setting('search_path') || '.' || backlog_name;
    tally jsonb := tallies->tally_name;
    b record;
    free_entries bigint;
    free_bytes bigint;
    inbox_entries bigint := coalesce(tally->0, '0');
    inbox_bytes bigint := coalesce(tally->1, '0');
    drawn bigint;
  BEGIN
    SELECT pending + dead AS entries, bytes, max_entries, max_bytes INTO b
    FROM recloser_backlogs WHERE name = backlog_name;
    b.max_entries := coalesce((entry->'maxEntries')::bigint, b.max_entries, 10000000);
    b.max_bytes := coalesce((entry->'maxBytes')::bigint, b.max_bytes, 10737418240);
    free_entries := b.max_entries - coalesce(b.entries, 0) - 1;
    free_bytes := b.max_bytes - coalesce(b.bytes, 0) - size;

    -- Under SERIALIZABLE, the tally has only the transaction's own entries.
    IF NOT current_setting('transaction_isolation') = 'serializable' THEN
      -- The tickets of other entries since the tally, or else since the inbox's first row. An empty inbox gives 0.
      drawn := new_ticket - 1 - size / 1024 - coalesce((tally->2)::bigint, recloser_inbox_start(backlog_name));
      drawn := greatest(drawn, 0);
      inbox_entries := inbox_entries + drawn;
      inbox_bytes := inbox_bytes + drawn * 1024;
      IF inbox_entries > free_entries OR inbox_bytes > free_bytes THEN
        SELECT * INTO inbox_entries, inbox_bytes FROM recloser_count_inbox(backlog_name);
      END IF;
    END IF;
    IF inbox_entries > free_entries OR inbox_bytes > free_bytes THEN
      RAISE 'Recloser BACKLOG_FULL: maxEntries is %, and maxBytes %', b.max_entries, b.max_bytes
      USING ERRCODE = 'configuration_limit_exceeded';
    END IF;
    tally := jsonb_build_array(inbox_entries + 1, inbox_bytes + size, new_ticket);
    PERFORM set_config('recloser.tallies', jsonb_set(tallies, ARRAY[tally_name], tally)::text, true);
  END $$;

  CREATE FUNCTION recloser_receive(entry jsonb, payload bytea) RETURNS text
  LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
  DECLARE
    looked record;
    new_ticket bigint;
    has_room boolean;
    -- By this lock, the library's announcer learns when the transaction has ended. Nobody ever waits for it.
    is_watched boolean := pg_try_advisory_xact_lock_shared((entry->'lock')::bigint);
  BEGIN
    IF (entry->'hasOwnId')::boolean THEN
      looked := recloser_is_repeat(entry, (SELECT id FROM recloser_backlogs WHERE name = entry->>'backlog'), payload);
      IF looked.is_needless THEN RETURN entry->>'id'; END IF;
      payload := looked.payload;
    END IF;

    -- An entry draws a ticket for each KiB. So the tickets drawn since the inbox was last read are an upper bound on
    -- its rows and on its KiB, and most of the time that shows that there is room.
    FOR kib IN 0 .. length(payload) / 1024 LOOP
      new_ticket := nextval('recloser_tickets');
    END LOOP;
    SELECT new_ticket - inbox_from <= coalesce((entry->'maxEntries')::bigint, max_entries) - pending - dead
      AND new_ticket - inbox_from <= (coalesce((entry->'maxBytes')::bigint, max_bytes) - bytes) / 1024
    INTO has_room FROM recloser_backlogs WHERE name = entry->>'backlog';
    IF has_room IS NOT TRUE OR current_setting('transaction_isolation') = 'serializable' THEN
      PERFORM recloser_check_room(entry, length(payload), new_ticket);
    END IF;

    INSERT INTO recloser_inbox (backlog, ticket, id, key, partition, format, bytes, queued_at, body)
    VALUES (entry->>'backlog', new_ticket, entry->>'id', entry->>'key', coalesce(entry->>'partition', ''),
      entry->>'format', length(payload), coalesce((entry->'now')::bigint, recloser_time()), payload);
    RETURN entry->>'id';
  END $$;

  -- Announces the backlogs that have new entries, and tells whether a transaction still holds the announcer's lock.
  CREATE FUNCTION recloser_announce(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
  DECLARE
    lock_key bigint := request->'lock';
    -- It is given back at once, so that the next transaction to enqueue gets it.
    have_ended boolean := CASE WHEN pg_try_advisory_lock(lock_key) THEN pg_advisory_unlock(lock_key) ELSE false END;
  BEGIN
    -- NOTIFY's lock is held until the commit has ended, so the user's own NOTIFY would wait for our flush.
    SET LOCAL synchronous_commit = off;
    -- After the last transaction the inbox is not asked, since a process that does not deliver may have emptied it.
    PERFORM pg_notify('recloser', json_build_object('schema', current_schema, 'backlog', name)::text)
    FROM jsonb_array_elements_text(request->'backlogs') name
    WHERE have_ended OR recloser_inbox_start(name) IS NOT NULL;
    RETURN to_json(have_ended);
  END $$;


CREATE FUNCTION recloser_queue_commit(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_has_delivered bigint := (args->>'has_delivered')::bigint;
  v_seq bigint;
  v_owner text := (args->>'owner')::text;
  v_key text;
  v_partition text;
  v_place bigint;
  v_blocked bigint;
  v_delay bigint;
  v_error text;
  v_kind text;
  v_cause text;
  v_status bigint;
  v_answer text;
  v_streak bigint;
  v_strikes bigint;
  v_dead_holds_key bigint := (args->>'dead_holds_key')::bigint;
  v_keep_results bigint := (args->>'keep_results')::bigint;
  v_max_results bigint := (args->>'max_results')::bigint;
  v_first_kept bigint;
  v_claim_for bigint := (args->>'claim_for')::bigint;
  v_target text;
  v_dead bigint;
  v_due bigint;
  v_last_place bigint;
  v_skips_inbox bigint := (args->>'skips_inbox')::bigint;
  v_has_inbox bigint := 1;
  v_ticket bigint;
  v_id text;
  v_format text;
  v_payload_kind text;
  v_bytes bigint;
  v_queued_at bigint;
  v_is_behind bigint;
  v_inbox_entries bigint;
  v_inbox_bytes bigint;
  v_wants_counts bigint := (args->>'wants_counts')::bigint;
  v_start bigint;
  v_claims bigint;
  v_max_entries bigint := (args->>'max_entries')::bigint;
  v_max_bytes bigint := (args->>'max_bytes')::bigint;
  v_spares_claims bigint := (args->>'spares_claims')::bigint;
  v_expire_after bigint := (args->>'expire_after')::bigint;
  v_expiring_kind text := (args->>'expiring_kind')::text;
  v_most_wanted bigint;
  v_wake bigint;
  v_lease text;
  v_take_from text;
  v_wanted bigint;
  v_claim_order text;
  v_claim_bytes bigint;
  v_gap text;
  v_gap_age bigint;
  v_lease_owner text;
  v_due_from bigint;
  v_room bigint := (args->>'room')::bigint;
  v_chosen_bytes bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_since_revision bigint := (args->>'since_revision')::bigint;
  v_since_partition text := (args->>'since_partition')::text;
  v_is_partitioned bigint := (args->>'is_partitioned')::bigint;
  l_unless_repeated jsonb[] := '{}';
  l_removals jsonb[] := '{}';
  l_removed jsonb[] := '{}';
  l_changes jsonb[] := '{}';
  l_failures jsonb[] := '{}';
  l_releases jsonb[] := '{}';
  l_results jsonb[] := '{}';
  l_renewals jsonb[] := '{}';
  l_renewed jsonb[] := '{}';
  l_assignments jsonb[] := '{}';
  l_incoming jsonb[] := '{}';
  l_conflicting jsonb[] := '{}';
  l_additions jsonb[] := '{}';
  l_added jsonb[] := '{}';
  l_with_payload jsonb[] := '{}';
  l_abandoned jsonb[] := '{}';
  l_expired jsonb[] := '{}';
  l_requests jsonb[] := '{}';
  l_woken jsonb[] := '{}';
  l_chosen jsonb[] := '{}';
  l_claimed jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
  l_news jsonb[] := '{}';
  l_partitions jsonb[] := '{}';
  l_unassigned jsonb[] := '{}';
  l_overview jsonb[] := '{}';
BEGIN
  IF args->'unless_repeated' <> '[]' THEN l_unless_repeated := ARRAY(SELECT jsonb_array_elements(args->'unless_repeated')); END IF;
  IF args->'removals' <> '[]' THEN l_removals := ARRAY(SELECT jsonb_array_elements(args->'removals')); END IF;
  IF args->'failures' <> '[]' THEN l_failures := ARRAY(SELECT jsonb_array_elements(args->'failures')); END IF;
  IF args->'releases' <> '[]' THEN l_releases := ARRAY(SELECT jsonb_array_elements(args->'releases')); END IF;
  IF args->'results' <> '[]' THEN l_results := ARRAY(SELECT jsonb_array_elements(args->'results')); END IF;
  IF args->'renewals' <> '[]' THEN l_renewals := ARRAY(SELECT jsonb_array_elements(args->'renewals')); END IF;
  IF args->'assignments' <> '[]' THEN l_assignments := ARRAY(SELECT jsonb_array_elements(args->'assignments')); END IF;
  IF args->'additions' <> '[]' THEN l_additions := ARRAY(SELECT jsonb_array_elements(args->'additions')); END IF;
  IF args->'requests' <> '[]' THEN l_requests := ARRAY(SELECT jsonb_array_elements(args->'requests')); END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  IF (v_has_delivered = 1 AND v_total_entries > v_total_dead) THEN
    v_delivered_at := v_now;
  END IF;
  FOREACH item IN ARRAY l_unless_repeated LOOP
    v_seq := (item->>'seq')::bigint;
    FOR found_row IN SELECT seq FROM recloser_entries WHERE seq = v_seq AND NOT repeated
    LOOP
      item := to_jsonb(found_row);
      l_removals := array_append(l_removals, item);
    END LOOP;
  END LOOP;
  IF cardinality(l_removals) > 0 THEN
    l_removed := '{}';
    FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_removals) element)) AND owner IS NOT DISTINCT FROM v_owner RETURNING seq, key, partition, place, blocked, dead, bytes
    LOOP
      item := to_jsonb(found_row);
      l_removed := array_append(l_removed, item);
    END LOOP;
    IF cardinality(l_removed) > 0 THEN
      DELETE FROM recloser_payloads WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_removed) element));
      FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT (element->>'partition')::text AS partition, (element->>'dead')::bigint AS dead FROM unnest(l_removed) element) AS removed_rows GROUP BY partition
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      v_total_entries := v_total_entries - cardinality(l_removed);
      v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_removed) element) AS removed_rows);
      FOREACH item IN ARRAY l_removed LOOP
        v_seq := (item->>'seq')::bigint;
        v_key := (item->>'key')::text;
        v_partition := (item->>'partition')::text;
        v_place := (item->>'place')::bigint;
        v_blocked := (item->>'blocked')::bigint;
        IF (v_key IS NOT NULL AND v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
        END IF;
      END LOOP;
    END IF;
  END IF;
  FOREACH item IN ARRAY l_failures LOOP
    v_seq := (item->>'seq')::bigint;
    v_delay := (item->>'delay')::bigint;
    v_error := (item->>'error')::text;
    v_kind := (item->>'kind')::text;
    v_cause := (item->>'cause')::text;
    v_status := (item->>'status')::bigint;
    v_answer := (item->>'answer')::text;
    v_streak := (item->>'streak')::bigint;
    v_strikes := (item->>'strikes')::bigint;
    IF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND owner IS NOT DISTINCT FROM v_owner)) THEN
      FOR found_row IN UPDATE recloser_entries
        SET attempts = attempts + 1, streak = v_streak, strikes = v_strikes, due_at = v_now + coalesce(v_delay, 0),
        last_error = v_error, kind = v_kind, cause = v_cause, status = v_status, answer = v_answer, failed_at = v_now,
        first_strike_at = coalesce(first_strike_at, CASE WHEN v_strikes > 0 THEN v_now END),
        owner = NULL, claimed_until = NULL
        WHERE seq = v_seq RETURNING partition, due_at AS due
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      IF (v_delay IS NULL) THEN
        UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
          INTO v_key, v_partition, v_place, v_blocked;
        FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
        LOOP
          item := to_jsonb(found_row);
          l_changes := array_append(l_changes, item);
        END LOOP;
        IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
          UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = v_seq;
          IF (v_blocked = 0) THEN
            FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
              ORDER BY key, place, seq LIMIT 1)
              RETURNING partition, due_at AS due
            LOOP
              item := to_jsonb(found_row);
              l_changes := array_append(l_changes, item);
            END LOOP;
          END IF;
        END IF;
      END IF;
    END IF;
  END LOOP;
  IF cardinality(l_releases) > 0 THEN
    FOR found_row IN UPDATE recloser_entries SET owner = NULL, claimed_until = NULL WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_releases) element)) AND owner IS NOT DISTINCT FROM v_owner
      RETURNING partition, due_at AS due
    LOOP
      item := to_jsonb(found_row);
      l_changes := array_append(l_changes, item);
    END LOOP;
  END IF;
  IF cardinality(l_results) > 0 THEN
    INSERT INTO recloser_results (backlog, id, number, key, partition, attempts, status, result, queued_at, delivered_at, kept_until)
      SELECT v_backlog, id, v_results_to + ordinal, key, partition, attempts, status, result, queued_at, v_now, v_now + v_keep_results
      FROM (SELECT (element->>'id')::text AS id, (element->>'ordinal')::bigint AS ordinal, (element->>'key')::text AS key, (element->>'partition')::text AS partition, (element->>'attempts')::bigint AS attempts, (element->>'status')::bigint AS status, (element->>'result')::text AS result, (element->>'queued_at')::bigint AS queued_at FROM unnest(l_results) element) AS results_rows WHERE TRUE
      ON CONFLICT (id, backlog) DO UPDATE SET (number, key, partition, attempts, status, result, queued_at, delivered_at, kept_until) = (excluded.number, excluded.key, excluded.partition, excluded.attempts, excluded.status, excluded.result, excluded.queued_at, excluded.delivered_at, excluded.kept_until);
    v_results_to := v_results_to + cardinality(l_results);
    v_prune_at := least(v_prune_at, v_now + v_keep_results + 60000);
    IF (v_results_to - v_results_from >= v_max_results) THEN
      DELETE FROM recloser_results
        WHERE backlog = v_backlog AND number > 0 AND number BETWEEN v_results_from AND v_results_to - v_max_results;
      v_results_from := v_results_to - v_max_results + 1;
    END IF;
  END IF;
  IF (v_prune_at <= v_now) THEN
    DELETE FROM recloser_results
      WHERE backlog = v_backlog AND number > 0 AND number BETWEEN v_results_from AND v_results_from + 5000 AND kept_until <= v_now;
    SELECT number, kept_until + 60000 FROM recloser_results
      WHERE backlog = v_backlog AND number > 0 AND number BETWEEN v_results_from AND v_results_to ORDER BY number LIMIT 1
      INTO v_first_kept, v_prune_at;
    v_results_from := coalesce(v_first_kept, v_results_to + 1);
  END IF;
  IF cardinality(l_renewals) > 0 THEN
    FOR found_row IN SELECT seq FROM recloser_entries WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_renewals) element)) AND owner IS NOT DISTINCT FROM v_owner
    LOOP
      item := to_jsonb(found_row);
      l_renewed := array_append(l_renewed, item);
    END LOOP;
    UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_renewed) element));
  END IF;
  FOREACH item IN ARRAY l_assignments LOOP
    v_seq := (item->>'seq')::bigint;
    v_target := (item->>'target')::text;
    SELECT key, partition, place, blocked, dead, due_at FROM recloser_entries WHERE seq = v_seq
      INTO v_key, v_partition, v_place, v_blocked, v_dead, v_due;
    IF (v_partition = '' AND v_blocked = 0) THEN
      FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
        ORDER BY key, place, seq LIMIT 1)
        RETURNING partition, due_at AS due
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_target AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
        INTO v_last_place;
      UPDATE recloser_entries SET partition = v_target, place = greatest(place, v_last_place + 1),
        blocked = CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END WHERE seq = v_seq;
      FOR found_row IN SELECT v_partition AS partition, v_dead - 1 AS pending, -v_dead AS dead
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      FOR found_row IN SELECT v_target AS partition, 1 - v_dead AS pending, v_dead AS dead, v_due AS due
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
    END IF;
  END LOOP;
  IF (v_skips_inbox = 0) THEN
    IF (v_has_inbox = 1) THEN
      FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at FROM recloser_inbox
        WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
        AS summed WHERE bytes_before < 16777216
      LOOP
        item := to_jsonb(found_row);
        l_incoming := array_append(l_incoming, item);
      END LOOP;
      IF cardinality(l_incoming) > 0 THEN
        FOREACH item IN ARRAY l_incoming LOOP
          v_ticket := (item->>'ticket')::bigint;
          v_id := (item->>'id')::text;
          v_key := (item->>'key')::text;
          v_partition := (item->>'partition')::text;
          v_format := (item->>'format')::text;
          v_payload_kind := (item->>'payload_kind')::text;
          v_bytes := (item->>'bytes')::bigint;
          v_queued_at := (item->>'queued_at')::bigint;
          v_queued_at := least(v_queued_at + v_skew, v_now);
          v_pending_from := least(v_pending_from, v_queued_at);
          v_inbox_from := greatest(v_inbox_from, v_ticket);
          SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
            INTO v_seq;
          IF (v_seq IS NULL) THEN
            IF (v_key IS NOT NULL) THEN
              IF (v_partition <> '') THEN
                SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                  INTO v_last_place;
                IF (v_last_place IS NOT NULL) THEN
                  v_partition := '';
                END IF;
              END IF;
              SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                INTO v_last_place;
              v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
            ELSE
              v_blocked := 0;
            END IF;
            INSERT INTO recloser_entries
              (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
              VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
              CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
              CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket));
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
            LOOP
              item := to_jsonb(found_row);
              l_changes := array_append(l_changes, item);
            END LOOP;
          ELSIF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
            AND (SELECT recloser_is_same_payload(format, body, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket)) FROM recloser_payloads WHERE seq = v_seq)) THEN
            UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
          ELSE
            v_error := 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || v_id;
            v_id := substr(v_id, 1, 480) || '~' || CAST(v_revision AS text) || CAST(v_ticket AS text);
            IF (v_key IS NOT NULL) THEN
              IF (v_partition <> '') THEN
                SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                  INTO v_last_place;
                IF (v_last_place IS NOT NULL) THEN
                  v_partition := '';
                END IF;
              END IF;
              SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                INTO v_last_place;
              v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
            ELSE
              v_blocked := 0;
            END IF;
            INSERT INTO recloser_entries
              (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
              VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
              CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
              CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket));
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
            LOOP
              item := to_jsonb(found_row);
              l_changes := array_append(l_changes, item);
            END LOOP;
            UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
            UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
              INTO v_key, v_partition, v_place, v_blocked;
            FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
            LOOP
              item := to_jsonb(found_row);
              l_changes := array_append(l_changes, item);
            END LOOP;
            IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
              UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = v_seq;
              IF (v_blocked = 0) THEN
                FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                  ORDER BY key, place, seq LIMIT 1)
                  RETURNING partition, due_at AS due
                LOOP
                  item := to_jsonb(found_row);
                  l_changes := array_append(l_changes, item);
                END LOOP;
              END IF;
            END IF;
            FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
              coalesce(first_queued_at, queued_at) AS first_queued_at,
              attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries WHERE seq = v_seq
            LOOP
              item := to_jsonb(found_row);
              l_conflicting := array_append(l_conflicting, item);
            END LOOP;
          END IF;
        END LOOP;
        DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (ARRAY(SELECT (element->>'ticket')::bigint AS ticket FROM unnest(l_incoming) element));
        IF (cardinality(l_incoming) = 2000 OR (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_incoming) element) AS incoming_rows) >= 16777216) THEN
          v_is_behind := 1;
        END IF;
      END IF;
    END IF;
  END IF;
  v_inbox_entries := 0;
  v_inbox_bytes := 0;
  IF (v_is_behind = 1 AND (v_wants_counts = 1 OR cardinality(l_additions) > 0)) THEN
    SELECT count(*), coalesce(sum(bytes), 0) FROM recloser_inbox WHERE backlog = v_name
      INTO v_inbox_entries, v_inbox_bytes;
  END IF;
  v_queued_at := v_now;
  FOREACH item IN ARRAY l_additions LOOP
    v_id := (item->>'id')::text;
    v_key := (item->>'key')::text;
    v_partition := (item->>'partition')::text;
    v_format := (item->>'format')::text;
    v_payload_kind := (item->>'payload_kind')::text;
    v_start := (item->>'start')::bigint;
    v_bytes := (item->>'bytes')::bigint;
    v_claims := (item->>'claims')::bigint;
    v_delay := (item->>'delay')::bigint;
    v_error := (item->>'error')::text;
    v_kind := (item->>'kind')::text;
    v_cause := (item->>'cause')::text;
    v_status := (item->>'status')::bigint;
    v_answer := (item->>'answer')::text;
    v_streak := (item->>'streak')::bigint;
    v_strikes := (item->>'strikes')::bigint;
    SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
      INTO v_seq;
    IF (v_seq IS NOT NULL) THEN
      IF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
        AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = v_seq AND format = v_format AND body = substr(sent, v_start::integer + 1, v_bytes::integer))) THEN
        UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
      END IF;
      FOR found_row IN SELECT 'exists' AS outcome, seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries WHERE seq = v_seq
      LOOP
        item := to_jsonb(found_row);
        l_added := array_append(l_added, item);
        l_with_payload := array_append(l_with_payload, item);
      END LOOP;
    ELSIF (v_total_entries + v_inbox_entries >= v_max_entries OR v_total_bytes + v_inbox_bytes + v_bytes > v_max_bytes) THEN
      FOR found_row IN SELECT 'full' AS outcome, v_seq AS seq
      LOOP
        item := to_jsonb(found_row);
        l_added := array_append(l_added, item);
      END LOOP;
    ELSIF (v_is_behind = 1 AND v_key IS NOT NULL) THEN
      INSERT INTO recloser_inbox (backlog, id, key, partition, format, payload_kind, bytes, body, queued_at)
        VALUES (v_name, v_id, v_key, v_partition, v_format, v_payload_kind, v_bytes, substr(sent, v_start::integer + 1, v_bytes::integer), v_time);
      v_inbox_entries := v_inbox_entries + 1;
      v_inbox_bytes := v_inbox_bytes + v_bytes;
      FOR found_row IN SELECT 'deferred' AS outcome, v_seq AS seq
      LOOP
        item := to_jsonb(found_row);
        l_added := array_append(l_added, item);
      END LOOP;
    ELSE
      IF (v_key IS NOT NULL) THEN
        IF (v_partition <> '') THEN
          SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
            INTO v_last_place;
          IF (v_last_place IS NOT NULL) THEN
            v_partition := '';
          END IF;
        END IF;
        SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
          INTO v_last_place;
        v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
      ELSE
        v_blocked := 0;
      END IF;
      INSERT INTO recloser_entries
        (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
        VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
        CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
        CASE WHEN v_claims = 1 AND v_blocked = 0 THEN v_owner END, CASE WHEN v_claims = 1 AND v_blocked = 0 THEN v_now + v_claim_for END)
        RETURNING seq INTO v_seq;
      INSERT INTO recloser_payloads VALUES (v_seq, v_format, substr(sent, v_start::integer + 1, v_bytes::integer));
      v_total_entries := v_total_entries + 1;
      v_total_bytes := v_total_bytes + v_bytes;
      FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      IF (v_error IS NOT NULL) THEN
        FOR found_row IN UPDATE recloser_entries
          SET attempts = attempts + 1, streak = v_streak, strikes = v_strikes, due_at = v_now + coalesce(v_delay, 0),
          last_error = v_error, kind = v_kind, cause = v_cause, status = v_status, answer = v_answer, failed_at = v_now,
          first_strike_at = coalesce(first_strike_at, CASE WHEN v_strikes > 0 THEN v_now END),
          owner = NULL, claimed_until = NULL
          WHERE seq = v_seq RETURNING partition, due_at AS due
        LOOP
          item := to_jsonb(found_row);
          l_changes := array_append(l_changes, item);
        END LOOP;
        IF (v_delay IS NULL) THEN
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                item := to_jsonb(found_row);
                l_changes := array_append(l_changes, item);
              END LOOP;
            END IF;
          END IF;
        END IF;
      END IF;
      FOR found_row IN SELECT CASE WHEN v_claims = 1 AND v_blocked = 0 THEN 'claimed' ELSE 'stored' END AS outcome, v_seq AS seq
      LOOP
        item := to_jsonb(found_row);
        l_added := array_append(l_added, item);
      END LOOP;
    END IF;
  END LOOP;
  IF (v_claims_from <= v_now AND v_spares_claims = 0) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND owner IS NOT NULL AND claimed_until >= v_claims_from AND claimed_until <= v_now ORDER BY claimed_until, seq LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_abandoned := array_append(l_abandoned, item);
    END LOOP;
    UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_abandoned) element));
  END IF;
  IF (v_expire_after IS NOT NULL) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at BETWEEN v_pending_from AND v_now - v_expire_after
      AND owner IS NULL AND payload_kind = v_expiring_kind ORDER BY queued_at, seq LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_expired := array_append(l_expired, item);
    END LOOP;
    FOREACH item IN ARRAY l_expired LOOP
      v_seq := (item->>'seq')::bigint;
      UPDATE recloser_entries SET kind = 'expired', cause = 'expired', last_error = 'expired' WHERE seq = v_seq;
      UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
        INTO v_key, v_partition, v_place, v_blocked;
      FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
        UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = v_seq;
        IF (v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
        END IF;
      END IF;
    END LOOP;
  END IF;
  IF cardinality(l_changes) > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead, (element->>'due')::bigint AS due FROM unnest(l_changes) element) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT (element->>'dead')::bigint AS dead FROM unnest(l_changes) element) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  v_most_wanted := 0;
  FOREACH item IN ARRAY l_requests LOOP
    v_partition := (item->>'partition')::text;
    v_wake := (item->>'wake')::bigint;
    v_lease := (item->>'lease')::text;
    v_take_from := (item->>'take_from')::text;
    v_wanted := (item->>'wanted')::bigint;
    v_claim_order := (item->>'claim_order')::text;
    v_claim_bytes := (item->>'claim_bytes')::bigint;
    v_gap := (item->>'gap')::text;
    v_gap_age := (item->>'gap_age')::bigint;
    v_most_wanted := greatest(v_most_wanted, v_wanted);
    IF (v_gap_age IS NOT NULL) THEN
      INSERT INTO recloser_partitions (backlog, name, revision, gap, gap_at)
        VALUES (v_backlog, v_partition, v_revision, v_gap, v_now - v_gap_age) ON CONFLICT (name, backlog) DO UPDATE
        SET revision = excluded.revision, gap = excluded.gap, gap_at = excluded.gap_at;
      v_last_revision := v_revision;
    END IF;
    IF (v_wake = 1) THEN
      l_woken := '{}';
      FOR found_row IN SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at > v_now ORDER BY due_at, seq LIMIT 1000
      LOOP
        item := to_jsonb(found_row);
        l_woken := array_append(l_woken, item);
      END LOOP;
      IF cardinality(l_woken) > 0 THEN
        UPDATE recloser_entries SET due_at = v_now WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_woken) element));
        UPDATE recloser_partitions SET due_from = least(due_from, v_now), revision = v_revision WHERE name = v_partition AND backlog = v_backlog;
        v_last_revision := v_revision;
      END IF;
    END IF;
    IF (v_lease IS NOT NULL AND v_paused_until IS NULL) THEN
      SELECT CASE WHEN lease_until > v_now THEN lease_owner END, due_from FROM recloser_partitions WHERE name = v_partition AND backlog = v_backlog
        INTO v_lease_owner, v_due_from;
      IF (v_lease = 'free' AND v_lease_owner = v_owner) THEN
        UPDATE recloser_partitions SET lease_owner = NULL, revision = v_revision WHERE name = v_partition AND backlog = v_backlog;
        v_last_revision := v_revision;
      END IF;
      IF (v_lease = 'take' AND (v_lease_owner IS NULL OR v_lease_owner IN (v_owner, v_take_from))) THEN
        IF (v_wanted = 0 AND v_lease_owner = v_owner) THEN
          UPDATE recloser_partitions SET lease_until = v_now + v_claim_for WHERE name = v_partition AND backlog = v_backlog;
        ELSE
          INSERT INTO recloser_partitions (backlog, name, revision, lease_owner, lease_until)
            VALUES (v_backlog, v_partition, v_revision, v_owner, v_now + v_claim_for) ON CONFLICT (name, backlog) DO UPDATE
            SET revision = excluded.revision, lease_owner = excluded.lease_owner, lease_until = excluded.lease_until;
          v_last_revision := v_revision;
        END IF;
        IF (v_wanted > 0 AND cardinality(l_expired) < 1000) THEN
          IF (v_claim_order = 'least-tried') THEN
            v_claim_bytes := least(v_claim_bytes, v_room);
            l_chosen := '{}';
            FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
              coalesce(first_queued_at, queued_at) AS first_queued_at,
              attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL ORDER BY attempts, seq LIMIT v_wanted) AS listed)
              AS summed WHERE bytes_before < v_claim_bytes
            LOOP
              item := to_jsonb(found_row);
              l_chosen := array_append(l_chosen, item);
              l_claimed := array_append(l_claimed, item);
              l_with_payload := array_append(l_with_payload, item);
            END LOOP;
            IF cardinality(l_chosen) > 0 THEN
              UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_chosen) element));
              v_chosen_bytes := (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_chosen) element) AS chosen_rows);
              v_room := v_room - v_chosen_bytes;
              v_claim_bytes := v_claim_bytes - v_chosen_bytes;
              v_wanted := v_wanted - cardinality(l_chosen);
            END IF;
          ELSE
            IF (v_claim_order = 'newest') THEN
              v_claim_bytes := least(v_claim_bytes, v_room);
              l_chosen := '{}';
              FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND attempts <= 0 ORDER BY attempts DESC, seq DESC LIMIT v_wanted) AS listed)
                AS summed WHERE bytes_before < v_claim_bytes
              LOOP
                item := to_jsonb(found_row);
                l_chosen := array_append(l_chosen, item);
                l_claimed := array_append(l_claimed, item);
                l_with_payload := array_append(l_with_payload, item);
              END LOOP;
              IF cardinality(l_chosen) > 0 THEN
                UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_chosen) element));
                v_chosen_bytes := (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_chosen) element) AS chosen_rows);
                v_room := v_room - v_chosen_bytes;
                v_claim_bytes := v_claim_bytes - v_chosen_bytes;
                v_wanted := v_wanted - cardinality(l_chosen);
              END IF;
            END IF;
            v_claim_bytes := least(v_claim_bytes, v_room);
            l_chosen := '{}';
            FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
              coalesce(first_queued_at, queued_at) AS first_queued_at,
              attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN v_due_from AND v_now ORDER BY due_at, seq LIMIT v_wanted) AS listed)
              AS summed WHERE bytes_before < v_claim_bytes
            LOOP
              item := to_jsonb(found_row);
              l_chosen := array_append(l_chosen, item);
              l_claimed := array_append(l_claimed, item);
              l_with_payload := array_append(l_with_payload, item);
            END LOOP;
            IF cardinality(l_chosen) > 0 THEN
              UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_chosen) element));
              v_chosen_bytes := (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_chosen) element) AS chosen_rows);
              v_room := v_room - v_chosen_bytes;
              v_claim_bytes := v_claim_bytes - v_chosen_bytes;
              v_wanted := v_wanted - cardinality(l_chosen);
            END IF;
          END IF;
        END IF;
      END IF;
    END IF;
  END LOOP;
  v_claims_from := least(v_claims_from, v_now + v_claim_for);
  SELECT claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND owner IS NOT NULL AND claimed_until >= v_claims_from ORDER BY claimed_until, seq LIMIT 1
    INTO v_claims_from;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  IF (v_since_revision > v_last_revision) THEN
    v_since_revision := 0;
  END IF;
  FOR found_row IN SELECT name AS partition, revision FROM recloser_partitions
    WHERE backlog = v_backlog AND revision > 0 AND (revision, name) > (v_since_revision, v_since_partition)
    ORDER BY revision, name LIMIT 1000
  LOOP
    item := to_jsonb(found_row);
    l_news := array_append(l_news, item);
    l_requests := array_append(l_requests, item);
  END LOOP;
  FOR found_row IN SELECT name, pending, gap, gap_at, added_at, CASE WHEN v_paused_until IS NULL THEN lease_owner ELSE 'move' END AS lease_owner,
    CASE WHEN v_paused_until IS NULL THEN lease_until ELSE v_now + 1000 END AS lease_until,
    (SELECT count(*) FROM (
    SELECT 1 FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN recloser_partitions.due_from AND v_now
    ORDER BY due_at, seq LIMIT greatest(256, 2 * v_most_wanted)
    ) AS due) AS ready,
    (SELECT bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN recloser_partitions.due_from AND v_now
    ORDER BY due_at, seq LIMIT 1) AS next_bytes,
    (SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at > v_now ORDER BY due_at, seq LIMIT 1) AS next_due
    FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_requests) element)) AND backlog = v_backlog
  LOOP
    item := to_jsonb(found_row);
    l_partitions := array_append(l_partitions, item);
  END LOOP;
  IF (v_is_partitioned = 1 AND EXISTS (
    SELECT 1 FROM recloser_partitions WHERE name = '' AND backlog = v_backlog AND pending + dead > 0)) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, payload_kind, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key IS NOT NULL ORDER BY key, place, seq LIMIT 500) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      item := to_jsonb(found_row);
      l_unassigned := array_append(l_unassigned, item);
      l_with_payload := array_append(l_with_payload, item);
    END LOOP;
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, payload_kind, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND dead = 0 AND blocked = 0 AND owner IS NULL AND coalesce(key, '') = '' ORDER BY due_at, seq LIMIT 500) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      item := to_jsonb(found_row);
      l_unassigned := array_append(l_unassigned, item);
      l_with_payload := array_append(l_with_payload, item);
    END LOOP;
  END IF;
  IF cardinality(l_with_payload) > 0 THEN
    SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
      INTO contents, bodies FROM (SELECT seq, format, body FROM recloser_payloads WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_with_payload) element))) AS attached;
  END IF;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew, v_delivered_at AS delivered_at, v_oldest AS oldest, v_is_behind AS is_behind,
    v_total_entries - v_total_dead + v_inbox_entries AS pending, v_total_dead AS dead, v_total_bytes + v_inbox_bytes AS bytes,
    v_first_due AS first_due, v_claims_from AS first_claim
  LOOP
    item := to_jsonb(found_row);
    l_overview := array_append(l_overview, item);
  END LOOP;
  reply := json_build_object('overview', l_overview, 'renewed', l_renewed, 'added', l_added, 'abandoned', l_abandoned, 'expired', l_expired, 'conflicting', l_conflicting, 'claimed', l_claimed, 'unassigned', l_unassigned, 'news', l_news, 'partitions', l_partitions);
END $$;

CREATE FUNCTION recloser_queue_lookup(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_id text := (args->>'of_id')::text;
  v_payload_bytes bigint := (args->>'payload_bytes')::bigint;
  v_has_inbox bigint := 1;
  l_clock jsonb[] := '{}';
  l_entries jsonb[] := '{}';
  l_results jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    item := to_jsonb(found_row);
    l_clock := array_append(l_clock, item);
  END LOOP;
  FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
    coalesce(first_queued_at, queued_at) AS first_queued_at,
    attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND id = v_of_id
  LOOP
    item := to_jsonb(found_row);
    l_entries := array_append(l_entries, item);
  END LOOP;
  IF (cardinality(l_entries) > 0) THEN
    IF (v_payload_bytes > 0) THEN
      SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
        INTO contents, bodies FROM (SELECT seq AS seq, format,
        CASE WHEN length(body) > v_payload_bytes THEN substr(body, 1, CAST(v_payload_bytes AS integer)) ELSE body END AS body
        FROM recloser_payloads WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_entries) element))) AS attached;
    END IF;
  ELSE
    IF (v_has_inbox = 1) THEN
      FOR found_row IN SELECT -ticket AS seq, id, key, partition, bytes, 0 AS dead, 0 AS attempts, 0 AS revision,
        least(queued_at + v_skew, v_now) AS queued_at, queued_at + v_skew AS first_queued_at FROM recloser_inbox WHERE id = v_of_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
      IF (v_payload_bytes > 0) THEN
        SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
          INTO contents, bodies FROM (SELECT -ticket AS seq, format,
          CASE WHEN length(body) > v_payload_bytes THEN substr(body, 1, CAST(v_payload_bytes AS integer)) ELSE body END AS body
          FROM recloser_inbox WHERE id = v_of_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1) AS attached;
      END IF;
    END IF;
    FOR found_row IN SELECT * FROM recloser_results WHERE id = v_of_id AND backlog = v_backlog AND kept_until > v_now
    LOOP
      item := to_jsonb(found_row);
      l_results := array_append(l_results, item);
    END LOOP;
  END IF;
  reply := json_build_object('clock', l_clock, 'entries', l_entries, 'results', l_results);
END $$;

CREATE FUNCTION recloser_queue_storedamong(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_id text;
  v_has_inbox bigint := 1;
  l_ids jsonb[] := '{}';
  l_stored jsonb[] := '{}';
BEGIN
  IF args->'ids' <> '[]' THEN l_ids := ARRAY(SELECT jsonb_array_elements(args->'ids')); END IF;
  SELECT id FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog;
  FOREACH item IN ARRAY l_ids LOOP
    v_id := (item->>'id')::text;
    FOR found_row IN SELECT id FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
    LOOP
      item := to_jsonb(found_row);
      l_stored := array_append(l_stored, item);
    END LOOP;
    IF (v_has_inbox = 1) THEN
      FOR found_row IN SELECT id FROM recloser_inbox WHERE id = v_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1
      LOOP
        item := to_jsonb(found_row);
        l_stored := array_append(l_stored, item);
      END LOOP;
    END IF;
  END LOOP;
  reply := json_build_object('stored', l_stored);
END $$;

CREATE FUNCTION recloser_queue_list(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_pending_seq bigint := (args->>'pending_seq')::bigint;
  v_partition text;
  v_pending_time bigint := (args->>'pending_time')::bigint;
  v_of_cause text := (args->>'of_cause')::text;
  v_most bigint := (args->>'most')::bigint;
  v_dead_seq bigint := (args->>'dead_seq')::bigint;
  v_dead_time bigint := (args->>'dead_time')::bigint;
  l_clock jsonb[] := '{}';
  l_searched jsonb[] := '{}';
  l_entries jsonb[] := '{}';
  l_found_0 jsonb[] := '{}';
  l_page jsonb[] := '{}';
  l_found_1 jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    item := to_jsonb(found_row);
    l_clock := array_append(l_clock, item);
  END LOOP;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      item := to_jsonb(found_row);
      l_searched := array_append(l_searched, item);
    END LOOP;
  END IF;
  IF (v_pending_seq IS NOT NULL) THEN
    IF (v_of_key IS NOT NULL) THEN
      FOREACH item IN ARRAY l_searched LOOP
        v_partition := (item->>'partition')::text;
        FOR found_row IN SELECT seq, place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_of_key, v_pending_time, v_pending_seq)
          AND key <= v_of_key AND dead IS NOT DISTINCT FROM 0 AND (v_of_cause IS NULL OR cause = v_of_cause)
          ORDER BY key, place, seq LIMIT v_most - cardinality(l_entries)
        LOOP
          item := to_jsonb(found_row);
          l_found_0 := array_append(l_found_0, item);
        END LOOP;
      END LOOP;
      l_page := '{}';
      FOR found_row IN SELECT seq FROM (SELECT (element->>'seq')::bigint AS seq, (element->>'place')::bigint AS place FROM unnest(l_found_0) element) AS found_0_rows ORDER BY place, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_page := array_append(l_page, item);
      END LOOP;
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, place FROM recloser_entries WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_page) element)) ORDER BY place, seq
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    ELSIF (v_of_partition <> '') THEN
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 0 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_pending_time, v_pending_seq)
        ORDER BY queued_at, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    ELSE
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_pending_time, v_pending_seq)
        ORDER BY queued_at, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    END IF;
  END IF;
  IF (v_dead_seq IS NOT NULL) THEN
    IF (v_of_key IS NOT NULL) THEN
      FOREACH item IN ARRAY l_searched LOOP
        v_partition := (item->>'partition')::text;
        FOR found_row IN SELECT seq, place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_of_key, v_dead_time, v_dead_seq)
          AND key <= v_of_key AND dead IS NOT DISTINCT FROM 1 AND (v_of_cause IS NULL OR cause = v_of_cause)
          ORDER BY key, place, seq LIMIT v_most - cardinality(l_entries)
        LOOP
          item := to_jsonb(found_row);
          l_found_1 := array_append(l_found_1, item);
        END LOOP;
      END LOOP;
      l_page := '{}';
      FOR found_row IN SELECT seq FROM (SELECT (element->>'seq')::bigint AS seq, (element->>'place')::bigint AS place FROM unnest(l_found_1) element) AS found_1_rows ORDER BY place, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_page := array_append(l_page, item);
      END LOOP;
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, place FROM recloser_entries WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_page) element)) ORDER BY place, seq
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    ELSIF (v_of_partition <> '') THEN
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq)
        ORDER BY queued_at, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    ELSIF (v_of_cause IS NOT NULL) THEN
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq)
        ORDER BY queued_at, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    ELSE
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq)
        ORDER BY queued_at, seq LIMIT v_most - cardinality(l_entries)
      LOOP
        item := to_jsonb(found_row);
        l_entries := array_append(l_entries, item);
      END LOOP;
    END IF;
  END IF;
  reply := json_build_object('clock', l_clock, 'entries', l_entries);
END $$;

CREATE FUNCTION recloser_queue_latestdead(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_cause text := (args->>'of_cause')::text;
  v_before_revision bigint := (args->>'before_revision')::bigint;
  v_before_seq bigint := (args->>'before_seq')::bigint;
  v_most bigint := (args->>'most')::bigint;
  l_clock jsonb[] := '{}';
  l_searched jsonb[] := '{}';
  l_entries jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    item := to_jsonb(found_row);
    l_clock := array_append(l_clock, item);
  END LOOP;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      item := to_jsonb(found_row);
      l_searched := array_append(l_searched, item);
    END LOOP;
  END IF;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_searched) element)) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_entries := array_append(l_entries, item);
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND partition <> ''
      AND partition BETWEEN v_of_partition AND v_of_partition ORDER BY partition, queued_at, seq LIMIT 1000000000) AS narrowed WHERE TRUE AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_entries := array_append(l_entries, item);
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND cause BETWEEN v_of_cause AND v_of_cause AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY cause DESC, revision DESC, seq DESC LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_entries := array_append(l_entries, item);
    END LOOP;
  ELSE
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_entries := array_append(l_entries, item);
    END LOOP;
  END IF;
  reply := json_build_object('clock', l_clock, 'entries', l_entries);
END $$;

CREATE FUNCTION recloser_queue_causes(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_up_to bigint := (args->>'up_to')::bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_cause text := (args->>'of_cause')::text;
  v_dead_time bigint := (args->>'dead_time')::bigint;
  v_dead_seq bigint := (args->>'dead_seq')::bigint;
  l_searched jsonb[] := '{}';
  l_causes jsonb[] := '{}';
  l_next jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  v_up_to := coalesce(v_up_to, v_last_revision);
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      item := to_jsonb(found_row);
      l_searched := array_append(l_searched, item);
    END LOOP;
  END IF;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_searched) element)) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      item := to_jsonb(found_row);
      l_causes := array_append(l_causes, item);
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_searched) element)) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      item := to_jsonb(found_row);
      l_next := array_append(l_next, item);
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      item := to_jsonb(found_row);
      l_causes := array_append(l_causes, item);
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      item := to_jsonb(found_row);
      l_next := array_append(l_next, item);
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      item := to_jsonb(found_row);
      l_causes := array_append(l_causes, item);
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      item := to_jsonb(found_row);
      l_next := array_append(l_next, item);
    END LOOP;
  ELSE
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      item := to_jsonb(found_row);
      l_causes := array_append(l_causes, item);
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      item := to_jsonb(found_row);
      l_next := array_append(l_next, item);
    END LOOP;
  END IF;
  reply := json_build_object('causes', l_causes, 'next', l_next);
END $$;

CREATE FUNCTION recloser_queue_partitions(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_most bigint := (args->>'most')::bigint;
  l_clock jsonb[] := '{}';
  l_partitions jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    item := to_jsonb(found_row);
    l_clock := array_append(l_clock, item);
  END LOOP;
  FOR found_row IN SELECT name, pending, dead, (
    SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name
    ORDER BY partition, queued_at, seq LIMIT 1
    ) AS oldest
    FROM recloser_partitions
    WHERE backlog = v_backlog AND revision > 0 AND name <> '' AND pending + dead > 0 ORDER BY oldest NULLS LAST, dead DESC, name LIMIT v_most
  LOOP
    item := to_jsonb(found_row);
    l_partitions := array_append(l_partitions, item);
  END LOOP;
  reply := json_build_object('clock', l_clock, 'partitions', l_partitions);
END $$;

CREATE FUNCTION recloser_queue_waiting(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_grace bigint := (args->>'grace')::bigint;
  v_under_way bigint;
  v_held_up bigint;
  l_counts jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  SELECT count(*) FILTER (WHERE attempts = 0 AND claimed_until > v_now),
    count(*) FILTER (WHERE attempts > 0 OR coalesce(claimed_until, 0) <= v_now AND queued_at <= v_now - v_grace)
    FROM (
    SELECT attempts, claimed_until, queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from
    ORDER BY queued_at, seq LIMIT 1000
    ) AS oldest
    INTO v_under_way, v_held_up;
  FOR found_row IN SELECT CASE WHEN v_held_up > 0 THEN v_total_entries - v_total_dead - v_under_way ELSE 0 END AS waiting
  LOOP
    item := to_jsonb(found_row);
    l_counts := array_append(l_counts, item);
  END LOOP;
  reply := json_build_object('counts', l_counts);
END $$;

CREATE FUNCTION recloser_queue_retry(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_id text := (args->>'of_id')::text;
  v_up_to bigint := (args->>'up_to')::bigint;
  v_of_cause text := (args->>'of_cause')::text;
  v_most bigint := (args->>'most')::bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  l_searched jsonb[] := '{}';
  l_selected jsonb[] := '{}';
  l_changes jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      item := to_jsonb(found_row);
      l_searched := array_append(l_searched, item);
    END LOOP;
  END IF;
  IF (v_of_id IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND id = v_of_id AND coalesce(claimed_until, 0) <= v_now AND (v_up_to IS NULL OR revision <= v_up_to)
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSIF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_searched) element)) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSE
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  END IF;
  UPDATE recloser_entries
    SET dead = 0, first_queued_at = coalesce(first_queued_at, queued_at), queued_at = v_now, due_at = v_now,
    attempts = 0, streak = 0, strikes = 0, failed_at = NULL, first_strike_at = NULL, kind = NULL,
    owner = NULL, claimed_until = NULL, revision = v_revision
    WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_selected) element));
  FOR found_row IN SELECT partition, dead AS pending, -dead AS dead, v_now AS due FROM (SELECT (element->>'partition')::text AS partition, (element->>'dead')::bigint AS dead FROM unnest(l_selected) element) AS selected_rows
  LOOP
    item := to_jsonb(found_row);
    l_changes := array_append(l_changes, item);
  END LOOP;
  UPDATE recloser_partitions SET gap = NULL WHERE name = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_selected) element)) AND backlog = v_backlog;
  IF cardinality(l_changes) > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead, (element->>'due')::bigint AS due FROM unnest(l_changes) element) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT (element->>'dead')::bigint AS dead FROM unnest(l_changes) element) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('selected', l_selected);
END $$;

CREATE FUNCTION recloser_queue_drop(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_id text := (args->>'of_id')::text;
  v_up_to bigint := (args->>'up_to')::bigint;
  v_of_cause text := (args->>'of_cause')::text;
  v_most bigint := (args->>'most')::bigint;
  v_seq bigint;
  v_key text;
  v_partition text;
  v_place bigint;
  v_blocked bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  l_searched jsonb[] := '{}';
  l_selected jsonb[] := '{}';
  l_removed jsonb[] := '{}';
  l_changes jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      item := to_jsonb(found_row);
      l_searched := array_append(l_searched, item);
    END LOOP;
  END IF;
  IF (v_of_id IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND id = v_of_id AND coalesce(claimed_until, 0) <= v_now AND (v_up_to IS NULL OR revision <= v_up_to)
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSIF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (ARRAY(SELECT (element->>'partition')::text AS partition FROM unnest(l_searched) element)) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  ELSE
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      item := to_jsonb(found_row);
      l_selected := array_append(l_selected, item);
    END LOOP;
  END IF;
  l_removed := '{}';
  FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_selected) element)) RETURNING seq, key, partition, place, blocked, dead, bytes
  LOOP
    item := to_jsonb(found_row);
    l_removed := array_append(l_removed, item);
  END LOOP;
  IF cardinality(l_removed) > 0 THEN
    DELETE FROM recloser_payloads WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_removed) element));
    FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'dead')::bigint AS dead FROM unnest(l_removed) element) AS removed_rows GROUP BY partition
    LOOP
      item := to_jsonb(found_row);
      l_changes := array_append(l_changes, item);
    END LOOP;
    v_total_entries := v_total_entries - cardinality(l_removed);
    v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_removed) element) AS removed_rows);
    FOREACH item IN ARRAY l_removed LOOP
      v_seq := (item->>'seq')::bigint;
      v_key := (item->>'key')::text;
      v_partition := (item->>'partition')::text;
      v_place := (item->>'place')::bigint;
      v_blocked := (item->>'blocked')::bigint;
      IF (v_key IS NOT NULL AND v_blocked = 0) THEN
        FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
          ORDER BY key, place, seq LIMIT 1)
          RETURNING partition, due_at AS due
        LOOP
          item := to_jsonb(found_row);
          l_changes := array_append(l_changes, item);
        END LOOP;
      END IF;
    END LOOP;
  END IF;
  IF cardinality(l_changes) > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead, (element->>'due')::bigint AS due FROM unnest(l_changes) element) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT (element->>'dead')::bigint AS dead FROM unnest(l_changes) element) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('selected', l_selected);
END $$;

CREATE FUNCTION recloser_queue_backlogs(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_has_inbox bigint := 1;
  l_counts jsonb[] := '{}';
  l_backlogs jsonb[] := '{}';
BEGIN
  FOR found_row IN SELECT name, pending, dead FROM recloser_backlogs WHERE pending + dead > 0
  LOOP
    item := to_jsonb(found_row);
    l_counts := array_append(l_counts, item);
  END LOOP;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT backlog AS name, count(*) AS pending, 0 AS dead FROM recloser_inbox GROUP BY backlog
    LOOP
      item := to_jsonb(found_row);
      l_counts := array_append(l_counts, item);
    END LOOP;
  END IF;
  FOR found_row IN SELECT name, sum(pending) AS pending, sum(dead) AS dead FROM (SELECT (element->>'name')::text AS name, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead FROM unnest(l_counts) element) AS counts_rows GROUP BY name
  LOOP
    item := to_jsonb(found_row);
    l_backlogs := array_append(l_backlogs, item);
  END LOOP;
  reply := json_build_object('backlogs', l_backlogs);
END $$;

CREATE FUNCTION recloser_queue_active(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_time bigint := server_time;
  v_has_inbox bigint := 1;
  l_backlogs jsonb[] := '{}';
BEGIN
  FOR found_row IN SELECT name FROM recloser_backlogs WHERE has_work = 1 OR prune_at <= v_time + skew
  LOOP
    item := to_jsonb(found_row);
    l_backlogs := array_append(l_backlogs, item);
  END LOOP;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN WITH RECURSIVE filled (name) AS (
      SELECT min(backlog) FROM recloser_inbox
      UNION ALL
      SELECT (SELECT min(backlog) FROM recloser_inbox WHERE backlog > name) FROM filled WHERE name IS NOT NULL
      ) SELECT name FROM filled WHERE name IS NOT NULL
    LOOP
      item := to_jsonb(found_row);
      l_backlogs := array_append(l_backlogs, item);
    END LOOP;
  END IF;
  reply := json_build_object('backlogs', l_backlogs);
END $$;

CREATE FUNCTION recloser_queue_moveout(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_claim_for bigint := (args->>'claim_for')::bigint;
  v_has_inbox bigint := 1;
  v_ticket bigint;
  v_id text;
  v_key text;
  v_partition text;
  v_format text;
  v_payload_kind text;
  v_bytes bigint;
  v_queued_at bigint;
  v_seq bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text := (args->>'owner')::text;
  v_error text;
  v_place bigint;
  v_dead_holds_key bigint;
  v_is_behind bigint;
  v_dead bigint := (args->>'dead')::bigint;
  v_target text := (args->>'target')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_key text := (args->>'of_key')::text;
  v_after_place bigint := (args->>'after_place')::bigint;
  v_after_seq bigint := (args->>'after_seq')::bigint;
  v_listed_at bigint := (args->>'listed_at')::bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  l_incoming jsonb[] := '{}';
  l_changes jsonb[] := '{}';
  l_conflicting jsonb[] := '{}';
  l_waits jsonb[] := '{}';
  l_chosen jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  v_paused_until := v_now + v_claim_for;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at FROM recloser_inbox
      WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      item := to_jsonb(found_row);
      l_incoming := array_append(l_incoming, item);
    END LOOP;
    IF cardinality(l_incoming) > 0 THEN
      FOREACH item IN ARRAY l_incoming LOOP
        v_ticket := (item->>'ticket')::bigint;
        v_id := (item->>'id')::text;
        v_key := (item->>'key')::text;
        v_partition := (item->>'partition')::text;
        v_format := (item->>'format')::text;
        v_payload_kind := (item->>'payload_kind')::text;
        v_bytes := (item->>'bytes')::bigint;
        v_queued_at := (item->>'queued_at')::bigint;
        v_queued_at := least(v_queued_at + v_skew, v_now);
        v_pending_from := least(v_pending_from, v_queued_at);
        v_inbox_from := greatest(v_inbox_from, v_ticket);
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          IF (v_key IS NOT NULL) THEN
            IF (v_partition <> '') THEN
              SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                INTO v_last_place;
              IF (v_last_place IS NOT NULL) THEN
                v_partition := '';
              END IF;
            END IF;
            SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
              INTO v_last_place;
            v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
          ELSE
            v_blocked := 0;
          END IF;
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
            CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
            CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
            RETURNING seq INTO v_seq;
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
        ELSIF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          AND (SELECT recloser_is_same_payload(format, body, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket)) FROM recloser_payloads WHERE seq = v_seq)) THEN
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
        ELSE
          v_error := 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || v_id;
          v_id := substr(v_id, 1, 480) || '~' || CAST(v_revision AS text) || CAST(v_ticket AS text);
          IF (v_key IS NOT NULL) THEN
            IF (v_partition <> '') THEN
              SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                INTO v_last_place;
              IF (v_last_place IS NOT NULL) THEN
                v_partition := '';
              END IF;
            END IF;
            SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
              INTO v_last_place;
            v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
          ELSE
            v_blocked := 0;
          END IF;
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
            CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
            CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
            RETURNING seq INTO v_seq;
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                item := to_jsonb(found_row);
                l_changes := array_append(l_changes, item);
              END LOOP;
            END IF;
          END IF;
          FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries WHERE seq = v_seq
          LOOP
            item := to_jsonb(found_row);
            l_conflicting := array_append(l_conflicting, item);
          END LOOP;
        END IF;
      END LOOP;
      DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (ARRAY(SELECT (element->>'ticket')::bigint AS ticket FROM unnest(l_incoming) element));
      IF (cardinality(l_incoming) = 2000 OR (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_incoming) element) AS incoming_rows) >= 16777216) THEN
        v_is_behind := 1;
      END IF;
    END IF;
  END IF;
  IF (v_is_behind = 1) THEN
    FOR found_row IN SELECT 'inbox' AS reason
    LOOP
      item := to_jsonb(found_row);
      l_waits := array_append(l_waits, item);
    END LOOP;
  ELSIF (v_dead IS NULL) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, place, payload_kind, bytes, dead, attempts, streak, strikes, kind, cause, status, answer, queued_at - v_skew AS queued_at, first_queued_at - v_skew AS first_queued_at, due_at - v_skew AS due_at, failed_at - v_skew AS failed_at, first_strike_at - v_skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target) THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > v_now AND owner <> v_owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries  WHERE backlog = v_backlog AND key IS NOT NULL AND (partition, key, place, seq) > (v_of_partition, v_of_key, v_after_place, v_after_seq)
      ORDER BY partition, key, place, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      item := to_jsonb(found_row);
      l_chosen := array_append(l_chosen, item);
    END LOOP;
  ELSIF (v_dead = 0) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, place, payload_kind, bytes, dead, attempts, streak, strikes, kind, cause, status, answer, queued_at - v_skew AS queued_at, first_queued_at - v_skew AS first_queued_at, due_at - v_skew AS due_at, failed_at - v_skew AS failed_at, first_strike_at - v_skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target) THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > v_now AND owner <> v_owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND (queued_at, seq) > (v_listed_at, v_after_seq) AND coalesce(key, '') = ''
      ORDER BY queued_at, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      item := to_jsonb(found_row);
      l_chosen := array_append(l_chosen, item);
    END LOOP;
  ELSE
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, place, payload_kind, bytes, dead, attempts, streak, strikes, kind, cause, status, answer, queued_at - v_skew AS queued_at, first_queued_at - v_skew AS first_queued_at, due_at - v_skew AS due_at, failed_at - v_skew AS failed_at, first_strike_at - v_skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target) THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > v_now AND owner <> v_owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (queued_at, seq) > (v_listed_at, v_after_seq) AND coalesce(key, '') = ''
      ORDER BY queued_at, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      item := to_jsonb(found_row);
      l_chosen := array_append(l_chosen, item);
    END LOOP;
  END IF;
  IF (EXISTS (SELECT 1 FROM (SELECT (element->>'is_in_flight')::bigint AS is_in_flight FROM unnest(l_chosen) element) AS chosen_rows WHERE is_in_flight = 1)) THEN
    FOR found_row IN SELECT 'claim' AS reason
    LOOP
      item := to_jsonb(found_row);
      l_waits := array_append(l_waits, item);
    END LOOP;
  ELSE
    UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_chosen) element)) AND dead = 0 AND (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target);
    v_claims_from := least(v_claims_from, v_now + v_claim_for);
    FOR found_row IN SELECT DISTINCT partition FROM (SELECT (element->>'partition')::text AS partition FROM unnest(l_chosen) element) AS chosen_rows
    LOOP
      item := to_jsonb(found_row);
      l_changes := array_append(l_changes, item);
    END LOOP;
    SELECT json_agg(json_build_object('seq', seq, 'format', format, 'length', length(body))), string_agg(body, '')
      INTO contents, bodies FROM (SELECT seq, format, body FROM recloser_payloads WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_chosen) element))) AS attached;
  END IF;
  IF cardinality(l_changes) > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead, (element->>'due')::bigint AS due FROM unnest(l_changes) element) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT (element->>'dead')::bigint AS dead FROM unnest(l_changes) element) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('chosen', l_chosen, 'waits', l_waits);
END $$;

CREATE FUNCTION recloser_queue_movein(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_claim_for bigint := (args->>'claim_for')::bigint;
  v_has_inbox bigint := 1;
  v_ticket bigint;
  v_id text;
  v_key text;
  v_partition text;
  v_format text;
  v_payload_kind text;
  v_bytes bigint;
  v_queued_at bigint;
  v_seq bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text := (args->>'owner')::text;
  v_error text;
  v_place bigint;
  v_dead_holds_key bigint;
  v_is_behind bigint;
  v_must_wait bigint;
  v_dead bigint;
  v_attempts bigint;
  v_streak bigint;
  v_strikes bigint;
  v_kind text;
  v_cause text;
  v_status bigint;
  v_answer text;
  v_first_queued_at bigint;
  v_due_at bigint;
  v_failed_at bigint;
  v_first_strike_at bigint;
  v_origin text;
  v_was_in_flight bigint;
  v_start bigint;
  v_stuck_key text := (args->>'stuck_key')::text;
  v_stuck_partition text := (args->>'stuck_partition')::text;
  v_first_seq bigint;
  v_first_place bigint;
  v_first_claim bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  l_incoming jsonb[] := '{}';
  l_changes jsonb[] := '{}';
  l_conflicting jsonb[] := '{}';
  l_entries jsonb[] := '{}';
  l_outcomes jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
BEGIN
  IF args->'entries' <> '[]' THEN l_entries := ARRAY(SELECT jsonb_array_elements(args->'entries')); END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  v_paused_until := v_now + v_claim_for;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at FROM recloser_inbox
      WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      item := to_jsonb(found_row);
      l_incoming := array_append(l_incoming, item);
    END LOOP;
    IF cardinality(l_incoming) > 0 THEN
      FOREACH item IN ARRAY l_incoming LOOP
        v_ticket := (item->>'ticket')::bigint;
        v_id := (item->>'id')::text;
        v_key := (item->>'key')::text;
        v_partition := (item->>'partition')::text;
        v_format := (item->>'format')::text;
        v_payload_kind := (item->>'payload_kind')::text;
        v_bytes := (item->>'bytes')::bigint;
        v_queued_at := (item->>'queued_at')::bigint;
        v_queued_at := least(v_queued_at + v_skew, v_now);
        v_pending_from := least(v_pending_from, v_queued_at);
        v_inbox_from := greatest(v_inbox_from, v_ticket);
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          IF (v_key IS NOT NULL) THEN
            IF (v_partition <> '') THEN
              SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                INTO v_last_place;
              IF (v_last_place IS NOT NULL) THEN
                v_partition := '';
              END IF;
            END IF;
            SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
              INTO v_last_place;
            v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
          ELSE
            v_blocked := 0;
          END IF;
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
            CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
            CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
            RETURNING seq INTO v_seq;
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
        ELSIF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          AND (SELECT recloser_is_same_payload(format, body, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket)) FROM recloser_payloads WHERE seq = v_seq)) THEN
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
        ELSE
          v_error := 'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || v_id;
          v_id := substr(v_id, 1, 480) || '~' || CAST(v_revision AS text) || CAST(v_ticket AS text);
          IF (v_key IS NOT NULL) THEN
            IF (v_partition <> '') THEN
              SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
                INTO v_last_place;
              IF (v_last_place IS NOT NULL) THEN
                v_partition := '';
              END IF;
            END IF;
            SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
              INTO v_last_place;
            v_blocked := CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END;
          ELSE
            v_blocked := 0;
          END IF;
          INSERT INTO recloser_entries
            (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
            VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_blocked, v_queued_at, v_now, v_revision,
            CASE WHEN v_blocked = 1 AND v_last_place > v_queued_at - v_skew THEN v_last_place ELSE v_queued_at - v_skew END,
            CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
            RETURNING seq INTO v_seq;
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                item := to_jsonb(found_row);
                l_changes := array_append(l_changes, item);
              END LOOP;
            END IF;
          END IF;
          FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until FROM recloser_entries WHERE seq = v_seq
          LOOP
            item := to_jsonb(found_row);
            l_conflicting := array_append(l_conflicting, item);
          END LOOP;
        END IF;
      END LOOP;
      DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (ARRAY(SELECT (element->>'ticket')::bigint AS ticket FROM unnest(l_incoming) element));
      IF (cardinality(l_incoming) = 2000 OR (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_incoming) element) AS incoming_rows) >= 16777216) THEN
        v_is_behind := 1;
      END IF;
    END IF;
  END IF;
  v_must_wait := v_is_behind;
  FOREACH item IN ARRAY l_entries LOOP
    v_id := (item->>'id')::text;
    v_key := (item->>'key')::text;
    v_partition := (item->>'partition')::text;
    v_place := (item->>'place')::bigint;
    v_payload_kind := (item->>'payload_kind')::text;
    v_bytes := (item->>'bytes')::bigint;
    v_dead := (item->>'dead')::bigint;
    v_attempts := (item->>'attempts')::bigint;
    v_streak := (item->>'streak')::bigint;
    v_strikes := (item->>'strikes')::bigint;
    v_kind := (item->>'kind')::text;
    v_cause := (item->>'cause')::text;
    v_status := (item->>'status')::bigint;
    v_answer := (item->>'answer')::text;
    v_queued_at := (item->>'queued_at')::bigint;
    v_first_queued_at := (item->>'first_queued_at')::bigint;
    v_due_at := (item->>'due_at')::bigint;
    v_failed_at := (item->>'failed_at')::bigint;
    v_first_strike_at := (item->>'first_strike_at')::bigint;
    v_error := (item->>'error')::text;
    v_origin := (item->>'origin')::text;
    v_was_in_flight := (item->>'was_in_flight')::bigint;
    v_format := (item->>'format')::text;
    v_start := (item->>'start')::bigint;
    IF (v_must_wait IS NULL) THEN
      IF (EXISTS (SELECT 1 FROM recloser_arrivals WHERE id = v_id AND origin = v_origin AND backlog = v_backlog)) THEN
        FOR found_row IN SELECT 'present' AS outcome
        LOOP
          item := to_jsonb(found_row);
          l_outcomes := array_append(l_outcomes, item);
        END LOOP;
      ELSIF (v_key = v_stuck_key AND v_partition = v_stuck_partition) THEN
        FOR found_row IN SELECT 'behind' AS outcome
        LOOP
          item := to_jsonb(found_row);
          l_outcomes := array_append(l_outcomes, item);
        END LOOP;
      ELSE
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          v_blocked := 0;
          IF (v_key IS NOT NULL) THEN
            IF (v_partition <> '') THEN
              SELECT seq, place, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_key AND v_key ORDER BY key, place, seq LIMIT 1
                INTO v_first_seq, v_first_place, v_first_claim;
              IF (v_place > v_first_place) THEN
                v_partition := '';
              END IF;
            END IF;
            SELECT seq, place, claimed_until FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key, place, seq LIMIT 1
              INTO v_first_seq, v_first_place, v_first_claim;
            IF (v_first_place <= v_place) THEN
              v_blocked := 1;
            ELSIF (v_first_claim > v_now) THEN
              v_must_wait := 1;
            ELSE
              UPDATE recloser_entries SET blocked = 1 WHERE seq = v_first_seq;
            END IF;
          END IF;
          IF (v_must_wait IS NULL) THEN
            v_queued_at := least(v_queued_at, v_time);
            INSERT INTO recloser_entries (backlog, id, key, partition, place, payload_kind, bytes, dead, attempts, streak, strikes, kind, cause, status, answer, queued_at, first_queued_at, due_at, failed_at, first_strike_at, last_error, blocked, revision, owner, claimed_until)
              VALUES (v_backlog, v_id, v_key, v_partition, v_place, v_payload_kind, v_bytes, v_dead, v_attempts, v_streak, v_strikes, v_kind, v_cause, v_status, v_answer, v_queued_at + v_skew, v_first_queued_at + v_skew, v_due_at + v_skew, v_failed_at + v_skew, v_first_strike_at + v_skew, v_error, v_blocked, v_revision,
              CASE WHEN v_was_in_flight = 1 THEN 'stopped' END, CASE WHEN v_was_in_flight = 1 THEN v_now END)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, substr(sent, v_start::integer + 1, v_bytes::integer));
            IF (v_was_in_flight = 1) THEN
              v_claims_from := least(v_claims_from, v_now);
            END IF;
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            v_pending_from := least(v_pending_from, v_queued_at + v_skew);
            FOR found_row IN SELECT v_partition AS partition, 1 - v_dead AS pending, v_dead AS dead, v_due_at + v_skew AS due
            LOOP
              item := to_jsonb(found_row);
              l_changes := array_append(l_changes, item);
            END LOOP;
            INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
            FOR found_row IN SELECT 'moved' AS outcome
            LOOP
              item := to_jsonb(found_row);
              l_outcomes := array_append(l_outcomes, item);
            END LOOP;
          END IF;
        ELSIF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = v_seq AND format = v_format AND body = substr(sent, v_start::integer + 1, v_bytes::integer))) THEN
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
          INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
          FOR found_row IN SELECT 'present' AS outcome
          LOOP
            item := to_jsonb(found_row);
            l_outcomes := array_append(l_outcomes, item);
          END LOOP;
        ELSE
          v_stuck_key := v_key;
          v_stuck_partition := v_partition;
          FOR found_row IN SELECT 'conflict' AS outcome
          LOOP
            item := to_jsonb(found_row);
            l_outcomes := array_append(l_outcomes, item);
          END LOOP;
        END IF;
      END IF;
    END IF;
  END LOOP;
  IF cardinality(l_changes) > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead, (element->>'due')::bigint AS due FROM unnest(l_changes) element) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT (element->>'dead')::bigint AS dead FROM unnest(l_changes) element) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('outcomes', l_outcomes);
END $$;

CREATE FUNCTION recloser_queue_settlemove(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_claim_for bigint := (args->>'claim_for')::bigint;
  v_seq bigint;
  v_key text;
  v_partition text;
  v_place bigint;
  v_blocked bigint;
  v_owner text := (args->>'owner')::text;
  v_id text;
  v_origin text;
  v_oldest bigint;
  v_first_due bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  l_removals jsonb[] := '{}';
  l_removed jsonb[] := '{}';
  l_changes jsonb[] := '{}';
  l_releases jsonb[] := '{}';
  l_renewals jsonb[] := '{}';
  l_forgotten jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
BEGIN
  IF args->'removals' <> '[]' THEN l_removals := ARRAY(SELECT jsonb_array_elements(args->'removals')); END IF;
  IF args->'releases' <> '[]' THEN l_releases := ARRAY(SELECT jsonb_array_elements(args->'releases')); END IF;
  IF args->'renewals' <> '[]' THEN l_renewals := ARRAY(SELECT jsonb_array_elements(args->'renewals')); END IF;
  IF args->'forgotten' <> '[]' THEN l_forgotten := ARRAY(SELECT jsonb_array_elements(args->'forgotten')); END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  v_paused_until := v_now + v_claim_for;
  IF cardinality(l_removals) > 0 THEN
    l_removed := '{}';
    FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_removals) element)) RETURNING seq, key, partition, place, blocked, dead, bytes
    LOOP
      item := to_jsonb(found_row);
      l_removed := array_append(l_removed, item);
    END LOOP;
    IF cardinality(l_removed) > 0 THEN
      DELETE FROM recloser_payloads WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_removed) element));
      FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT (element->>'partition')::text AS partition, (element->>'dead')::bigint AS dead FROM unnest(l_removed) element) AS removed_rows GROUP BY partition
      LOOP
        item := to_jsonb(found_row);
        l_changes := array_append(l_changes, item);
      END LOOP;
      v_total_entries := v_total_entries - cardinality(l_removed);
      v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT (element->>'bytes')::bigint AS bytes FROM unnest(l_removed) element) AS removed_rows);
      FOREACH item IN ARRAY l_removed LOOP
        v_seq := (item->>'seq')::bigint;
        v_key := (item->>'key')::text;
        v_partition := (item->>'partition')::text;
        v_place := (item->>'place')::bigint;
        v_blocked := (item->>'blocked')::bigint;
        IF (v_key IS NOT NULL AND v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            item := to_jsonb(found_row);
            l_changes := array_append(l_changes, item);
          END LOOP;
        END IF;
      END LOOP;
    END IF;
  END IF;
  FOR found_row IN UPDATE recloser_entries SET owner = NULL, claimed_until = NULL WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_releases) element)) AND owner IS NOT DISTINCT FROM v_owner
    RETURNING partition, due_at AS due
  LOOP
    item := to_jsonb(found_row);
    l_changes := array_append(l_changes, item);
  END LOOP;
  UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for WHERE seq = ANY (ARRAY(SELECT (element->>'seq')::bigint AS seq FROM unnest(l_renewals) element)) AND owner IS NOT DISTINCT FROM v_owner;
  FOREACH item IN ARRAY l_forgotten LOOP
    v_id := (item->>'id')::text;
    v_origin := (item->>'origin')::text;
    DELETE FROM recloser_arrivals WHERE id = v_id AND origin = v_origin AND backlog = v_backlog;
  END LOOP;
  IF (v_total_entries = v_total_dead) THEN
    v_claims_from := NULL;
  END IF;
  IF cardinality(l_changes) > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT (element->>'partition')::text AS partition, (element->>'pending')::bigint AS pending, (element->>'dead')::bigint AS dead, (element->>'due')::bigint AS due FROM unnest(l_changes) element) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT (element->>'dead')::bigint AS dead FROM unnest(l_changes) element) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object();
END $$;

CREATE FUNCTION recloser_queue_mark(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_id text := (args->>'id')::text;
  v_origin text := (args->>'origin')::text;
  l_outcomes jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  IF (EXISTS (SELECT 1 FROM recloser_arrivals WHERE id = v_id AND origin = v_origin AND backlog = v_backlog)) THEN
    FOR found_row IN SELECT 'present' AS outcome
    LOOP
      item := to_jsonb(found_row);
      l_outcomes := array_append(l_outcomes, item);
    END LOOP;
  ELSE
    INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
  END IF;
  reply := json_build_object('outcomes', l_outcomes);
END $$;

CREATE FUNCTION recloser_queue_names(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  l_backlogs jsonb[] := '{}';
BEGIN
  FOR found_row IN SELECT name, results_to - results_from + 1 AS results FROM recloser_backlogs
  LOOP
    item := to_jsonb(found_row);
    l_backlogs := array_append(l_backlogs, item);
  END LOOP;
  reply := json_build_object('backlogs', l_backlogs);
END $$;

CREATE FUNCTION recloser_queue_resultsout(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_after_number bigint := (args->>'after_number')::bigint;
  l_results jsonb[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  v_results_from := v_after_number + 1;
  FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT number, id, key, partition, attempts, status, result, queued_at, delivered_at - v_skew AS result_at, kept_until - v_skew AS kept_until,
    coalesce(length(result), 0) AS bytes
    FROM recloser_results
    WHERE backlog = v_backlog AND number > 0 AND number BETWEEN v_results_from AND v_results_to AND kept_until > v_now ORDER BY number LIMIT 1000) AS listed)
    AS summed WHERE bytes_before < 4194304
  LOOP
    item := to_jsonb(found_row);
    l_results := array_append(l_results, item);
  END LOOP;
  reply := json_build_object('results', l_results);
END $$;

CREATE FUNCTION recloser_queue_resultsin(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  item jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_total_entries bigint;
  v_total_dead bigint;
  v_total_bytes bigint;
  v_delivered_at bigint;
  v_clock bigint;
  v_skew bigint;
  v_last_revision bigint;
  v_pending_from bigint;
  v_claims_from bigint;
  v_inbox_from bigint;
  v_results_from bigint;
  v_results_to bigint;
  v_prune_at bigint;
  v_paused_until bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_id text;
  v_key text;
  v_partition text;
  v_attempts bigint;
  v_status bigint;
  v_result text;
  v_queued_at bigint;
  v_result_at bigint;
  v_kept_until bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  l_results jsonb[] := '{}';
  l_emptied jsonb[] := '{}';
BEGIN
  IF args->'results' <> '[]' THEN l_results := ARRAY(SELECT jsonb_array_elements(args->'results')); END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  FOREACH item IN ARRAY l_results LOOP
    v_id := (item->>'id')::text;
    v_key := (item->>'key')::text;
    v_partition := (item->>'partition')::text;
    v_attempts := (item->>'attempts')::bigint;
    v_status := (item->>'status')::bigint;
    v_result := (item->>'result')::text;
    v_queued_at := (item->>'queued_at')::bigint;
    v_result_at := (item->>'result_at')::bigint;
    v_kept_until := (item->>'kept_until')::bigint;
    IF (NOT EXISTS (SELECT 1 FROM recloser_results WHERE id = v_id AND backlog = v_backlog)) THEN
      v_results_to := v_results_to + 1;
      v_prune_at := least(v_prune_at, v_kept_until + v_skew + 60000);
      INSERT INTO recloser_results (backlog, number, id, key, partition, attempts, status, result, queued_at, delivered_at, kept_until)
        VALUES (v_backlog, v_results_to, v_id, v_key, v_partition, v_attempts, v_status, v_result, v_queued_at, v_result_at + v_skew, v_kept_until + v_skew);
    END IF;
  END LOOP;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions  SET due_from = (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      item := to_jsonb(found_row);
      l_emptied := array_append(l_emptied, item);
    END LOOP;
    IF cardinality(l_emptied) > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (ARRAY(SELECT (element->>'name')::text AS name FROM unnest(l_emptied) element)) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object();
END $$;


  CREATE FUNCTION recloser_answer(request jsonb, sent bytea, OUT reply json, OUT bodies bytea) LANGUAGE plpgsql AS $$
  DECLARE
    operation text := request->>'operation';
    args jsonb := request->'args';
    schema_version integer := (SELECT coalesce(max(version), 0) FROM recloser_migrations);
    test_time bigint := request->'now';
    result json;
    contents json;
  BEGIN
    IF schema_version <> 3 THEN
      IF schema_version < 3 OR EXISTS (SELECT version FROM recloser_migrations
    WHERE version > 3 AND version NOT IN (SELECT version FROM recloser_additive_migrations)) THEN
        reply := json_build_object('status', 'other-version', 'version', schema_version);
        RETURN;
      END IF;
    END IF;

    IF operation IN ('commit','retry','drop','moveOut','moveIn','settleMove','mark','resultsIn') THEN
      -- Unlike a lock on the backlog's row, this writes nothing, and is granted in the order it was asked for.
      PERFORM pg_advisory_xact_lock(hashtext(request->>'schema'), hashtext(args->>'name'));
      -- The client has given up on it, and may have written more since, which this must not come after.
      IF recloser_time() > (request->'notAfter')::bigint THEN
        reply := json_build_object('status', 'late', 'time', recloser_time());
        RETURN;
      END IF;
    END IF;

    CASE operation
      WHEN 'commit' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_commit(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'lookUp' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_lookup(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'storedAmong' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_storedamong(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'list' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_list(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'latestDead' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_latestdead(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'causes' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_causes(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'partitions' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_partitions(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'waiting' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_waiting(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'retry' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_retry(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'drop' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_drop(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'backlogs' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_backlogs(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'active' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_active(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'moveOut' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_moveout(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'moveIn' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_movein(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'settleMove' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_settlemove(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'mark' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_mark(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'names' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_names(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'resultsOut' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_resultsout(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'resultsIn' THEN
        SELECT * INTO result, contents, bodies FROM recloser_queue_resultsin(args, sent, coalesce(test_time, recloser_time()));
      WHEN 'read' THEN
        result := recloser_read(args->'circuits');
      WHEN 'compare-and-set' THEN
        result := recloser_compare_and_set(args);
      WHEN 'announce' THEN
        result := recloser_announce(args);
    END CASE;
    -- Past this, the reply would near the longest string that the client can hold.
    IF length(bodies) > 256 * 2 ^ 20 THEN
      RAISE 'these ids are already stored, with more than 256 MiB of other payloads';
    END IF;
    reply := json_build_object('status', 'done', 'time', recloser_time(), 'result', result, 'contents', contents);
  END $$;

  CREATE PROCEDURE recloser_call(request jsonb, sent bytea, INOUT reply text, INOUT bodies text) LANGUAGE plpgsql AS $$
  DECLARE
    raw_bodies bytea;
  BEGIN
    -- A new transaction, since the first has the user's default level, and may not see what a lock's last holder wrote.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    -- Every setting ends with the transaction, so the connection goes back to its pool as it came.
    PERFORM
      set_config('search_path', quote_ident(request->>'schema'), true),
      set_config('lock_timeout', '3s', true),
      set_config('enable_seqscan', 'off', true),
      set_config('enable_bitmapscan', 'off', true),
      set_config('enable_sort', 'off', true),
      set_config('jit', 'off', true),
      set_config('max_parallel_workers_per_gather', '0', true),
      set_config('plan_cache_mode', 'force_generic_plan', true);
    IF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on; END IF;
    SELECT * INTO reply, raw_bodies FROM recloser_answer(request, sent);
    COMMIT;
    -- Payloads travel beside the reply. Within JSON, a large one would take seconds.
    bodies := encode(coalesce(raw_bodies, ''), 'base64');
  END $$;

  CREATE OR REPLACE FUNCTION recloser_enqueue(backlog text, payload jsonb, key text DEFAULT NULL, id text DEFAULT NULL)
  RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT SET extra_float_digits = 1 AS $$
  DECLARE
    body bytea := convert_to(payload::text, 'UTF8');
    problem text;
  BEGIN
    IF backlog IS NULL OR '' IN (backlog, key, id) OR greatest(length(backlog), length(key), length(id)) > 512 THEN
      RAISE 'Recloser INVALID_OPTION: a backlog''s name, a key and an id have 1 to 512 characters'
      USING ERRCODE = 'invalid_parameter_value';
    END IF;
    problem := CASE
      WHEN payload IS NULL THEN 'it is NULL; give a JSON value'
      WHEN length(body) > 67108864 THEN 'the limit is 64 MiB'
      WHEN payload @? 'strict $.**{501}' THEN 'it is nested more than 500 deep'
      ELSE (
        SELECT 'JavaScript would change the number ' || left(number::text, 40) || '; give it as a string'
        FROM jsonb_path_query(payload, 'strict $.** ? (@.type() == "number" && @ != 0)') number
        WHERE CASE WHEN abs(number::numeric) BETWEEN 1e-307 AND 1e308
          THEN number::numeric <> number::float8::text::numeric ELSE true END
        LIMIT 1
      ) END;
    IF problem IS NOT NULL THEN
      RAISE 'Recloser INVALID_PAYLOAD: %', problem USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN recloser_receive(jsonb_build_object(
      'backlog', backlog, 'id', coalesce(id, gen_random_uuid()::text), 'hasOwnId', id IS NOT NULL, 'key', key, 'format', 'json'
    ), body);
  END $$;
