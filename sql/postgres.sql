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
      SELECT key, 0::smallint AS dead, NULL::text AS owner, format, body, p.xmax INTO stored
      FROM recloser_scheduled s, LATERAL (SELECT format, body, xmax FROM recloser_payloads WHERE seq = -s.seq LIMIT 1) p
      WHERE backlog = backlog_id AND id = entry->>'id';
    END IF;
    IF NOT FOUND THEN
      IF current_setting('transaction_isolation') = 'serializable' THEN RETURN; END IF;
      SELECT key, 0::smallint AS dead, NULL::text AS owner, format, body, xmax INTO stored FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
  UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE id = entry->>'id' AND backlog IS NOT DISTINCT FROM entry->>'backlog' ORDER BY id, ticket LIMIT 1;
      IF NOT FOUND THEN RETURN; END IF;
    END IF;
    -- An old snapshot still shows a message that has been removed. These rows are never updated, so xmax is set only
    -- by a deletion. The new message then goes through the inbox, and is compared with what is stored by then.
    IF stored.xmax <> '0' AND current_setting('transaction_isolation') <> 'read committed' THEN RETURN; END IF;
    IF stored.dead = 1 THEN
      RAISE 'Recloser ENTRY_DEAD: the entry % is dead; retry or drop it', entry->'id'
      -- Some versions of Prisma keep only the detail of this kind of error.
      USING ERRCODE = 'unique_violation', DETAIL = 'Recloser ENTRY_DEAD: the id belongs to a dead entry.';
    END IF;
    IF NOT recloser_is_same_payload(stored.format, stored.body, entry->>'format', payload)
      OR stored.key IS DISTINCT FROM entry->>'key'
    THEN
      RAISE 'Recloser ENTRY_CONFLICT: the entry % has another payload or key', entry->'id'
      USING ERRCODE = 'unique_violation', DETAIL = 'Recloser ENTRY_CONFLICT: the id is taken.';
    END IF;
    -- An entry in flight may yet be rejected to its first sender and removed. So its repeat goes through the inbox.
    is_needless := stored.owner IS NULL;
    payload := stored.body;
  END $$;

  CREATE FUNCTION recloser_count_inbox(backlog_name text, OUT entries bigint, OUT size bigint)
  LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT count(*), coalesce(sum(bytes), 0) FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
  UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE backlog = backlog_name
  $$;

  -- The ticket before those of the backlog's first row in the inbox, or null if it has none.
  CREATE FUNCTION recloser_inbox_start(backlog_name text) RETURNS bigint LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
    SELECT ticket - 1 - bytes / 1024 FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
  UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE backlog = backlog_name ORDER BY ticket LIMIT 1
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
    SELECT pending + dead + scheduled AS entries, bytes, max_entries, max_bytes INTO b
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
    SELECT new_ticket - inbox_from <= coalesce((entry->'maxEntries')::bigint, max_entries) - pending - dead - scheduled
      AND new_ticket - inbox_from <= (coalesce((entry->'maxBytes')::bigint, max_bytes) - bytes) / 1024
    INTO has_room FROM recloser_backlogs WHERE name = entry->>'backlog';
    IF has_room IS NOT TRUE OR current_setting('transaction_isolation') = 'serializable' THEN
      PERFORM recloser_check_room(entry, length(payload), new_ticket);
    END IF;

    IF (entry->>'delay')::numeric > 0 THEN
      INSERT INTO recloser_delayed_inbox (backlog, ticket, id, key, partition, format, bytes, queued_at, body, delay)
      VALUES (entry->>'backlog', new_ticket, entry->>'id', entry->>'key', coalesce(entry->>'partition', ''),
        entry->>'format', length(payload), coalesce((entry->'now')::bigint, recloser_time()), payload, ceil((entry->>'delay')::numeric));
    ELSE
      INSERT INTO recloser_inbox (backlog, ticket, id, key, partition, format, bytes, queued_at, body)
      VALUES (entry->>'backlog', new_ticket, entry->>'id', entry->>'key', coalesce(entry->>'partition', ''),
        entry->>'format', length(payload), coalesce((entry->'now')::bigint, recloser_time()), payload);
    END IF;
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
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_max_entries bigint := (args->>'max_entries')::bigint;
  v_max_bytes bigint := (args->>'max_bytes')::bigint;
  v_dead_holds_key bigint := (args->>'dead_holds_key')::bigint;
  v_has_delivered bigint := (args->>'has_delivered')::bigint;
  v_keep_results bigint := (args->>'keep_results')::bigint;
  v_max_results bigint := (args->>'max_results')::bigint;
  v_first_kept bigint;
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
  v_defer_for bigint;
  v_due_at bigint;
  v_is_behind bigint;
  v_skips_due bigint := (args->>'skips_due')::bigint;
  v_inbox_entries bigint;
  v_inbox_scheduled bigint;
  v_inbox_bytes bigint;
  v_wants_counts bigint := (args->>'wants_counts')::bigint;
  v_is_alias bigint;
  v_start bigint;
  v_claims bigint;
  v_is_once bigint;
  v_stored_id text;
  v_stored_key text;
  v_spares_claims bigint := (args->>'spares_claims')::bigint;
  v_delivers bigint := (args->>'delivers')::bigint;
  v_expire_after bigint := (args->>'expire_after')::bigint;
  v_keep_dead bigint := (args->>'keep_dead')::bigint;
  v_first_death bigint;
  v_most_wanted bigint;
  v_wake bigint;
  v_lease text;
  v_take_from text;
  v_wanted bigint;
  v_prefetch bigint;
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
  v_pause_news text;
  v_pauses_since bigint := (args->>'pauses_since')::bigint;
  v_is_partitioned bigint := (args->>'is_partitioned')::bigint;
  n_removals integer := 0;
  n_unless_repeated integer := 0;
  n_failures integer := 0;
  n_releases integer := 0;
  n_results integer := 0;
  n_renewals integer := 0;
  n_assignments integer := 0;
  n_additions integer := 0;
  n_requests integer := 0;
  n_own_kinds integer := 0;
  n_removed integer := 0;
  n_changes integer := 0;
  n_unsettled integer := 0;
  n_renewed integer := 0;
  n_schedule_changes integer := 0;
  n_incoming integer := 0;
  n_conflicting integer := 0;
  n_come_due integer := 0;
  n_unscheduled integer := 0;
  n_added integer := 0;
  n_with_payload integer := 0;
  n_unconfirmed integer := 0;
  n_abandoned integer := 0;
  n_expired integer := 0;
  n_outlived integer := 0;
  n_woken integer := 0;
  n_chosen integer := 0;
  n_claimed integer := 0;
  n_prefetched integer := 0;
  n_emptied integer := 0;
  n_news integer := 0;
  n_partitions integer := 0;
  n_pauses integer := 0;
  n_unassigned integer := 0;
  n_overview integer := 0;
  l_results__seq bigint[];
  l_results__id text[];
  l_results__ordinal bigint[];
  l_results__key text[];
  l_results__attempts bigint[];
  l_results__key_digest text[];
  l_results__partition text[];
  l_results__status bigint[];
  l_results__result text[];
  l_results__queued_at bigint[];
  l_unless_repeated__seq bigint[];
  l_removals__seq bigint[];
  l_removed__seq bigint[];
  l_removed__partition text[];
  l_removed__dead bigint[];
  l_removed__bytes bigint[];
  l_removed__key text[];
  l_removed__place bigint[];
  l_removed__blocked bigint[];
  l_failures__seq bigint[];
  l_failures__delay bigint[];
  l_failures__error text[];
  l_failures__kind text[];
  l_failures__cause text[];
  l_failures__status bigint[];
  l_failures__answer text[];
  l_failures__streak bigint[];
  l_failures__strikes bigint[];
  l_releases__seq bigint[];
  l_renewals__seq bigint[];
  l_renewed__seq bigint[];
  l_assignments__seq bigint[];
  l_assignments__target text[];
  l_incoming__ticket bigint[];
  l_incoming__id text[];
  l_incoming__key text[];
  l_incoming__partition text[];
  l_incoming__format text[];
  l_incoming__payload_kind text[];
  l_incoming__bytes bigint[];
  l_incoming__queued_at bigint[];
  l_incoming__defer_for bigint[];
  l_come_due__seq bigint[];
  l_come_due__ticket bigint[];
  l_come_due__id text[];
  l_come_due__key text[];
  l_come_due__partition text[];
  l_come_due__format text[];
  l_come_due__payload_kind text[];
  l_come_due__bytes bigint[];
  l_come_due__queued_at bigint[];
  l_unscheduled__seq bigint[];
  l_additions__is_alias bigint[];
  l_additions__id text[];
  l_additions__key text[];
  l_additions__partition text[];
  l_additions__format text[];
  l_additions__payload_kind text[];
  l_additions__start bigint[];
  l_additions__bytes bigint[];
  l_additions__claims bigint[];
  l_additions__is_once bigint[];
  l_additions__defer_for bigint[];
  l_additions__delay bigint[];
  l_additions__error text[];
  l_additions__kind text[];
  l_additions__cause text[];
  l_additions__status bigint[];
  l_additions__answer text[];
  l_additions__streak bigint[];
  l_additions__strikes bigint[];
  l_unconfirmed__seq bigint[];
  l_abandoned__seq bigint[];
  l_own_kinds__payload_kind text[];
  l_expired__seq bigint[];
  l_outlived__seq bigint[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_requests__partition text[];
  l_requests__wake bigint[];
  l_requests__lease text[];
  l_requests__take_from text[];
  l_requests__wanted bigint[];
  l_requests__prefetch bigint[];
  l_requests__claim_order text[];
  l_requests__claim_bytes bigint[];
  l_requests__gap text[];
  l_requests__gap_age bigint[];
  l_woken__seq bigint[];
  l_chosen__seq bigint[];
  l_chosen__bytes bigint[];
  l_emptied__name text[];
  l_with_payload__seq bigint[];
  j_overview json[] := '{}';
  j_renewed json[] := '{}';
  j_unsettled json[] := '{}';
  j_pauses json[] := '{}';
  j_added json[] := '{}';
  j_abandoned json[] := '{}';
  j_expired json[] := '{}';
  j_conflicting json[] := '{}';
  j_claimed json[] := '{}';
  j_prefetched json[] := '{}';
  j_unassigned json[] := '{}';
  j_news json[] := '{}';
  j_partitions json[] := '{}';
BEGIN
  IF args ? 'removals' THEN
    taken := args->'removals';
    n_removals := taken->>'length';
    l_removals__seq := taken->>'seq';
  END IF;
  IF args ? 'unless_repeated' THEN
    taken := args->'unless_repeated';
    n_unless_repeated := taken->>'length';
    l_unless_repeated__seq := taken->>'seq';
  END IF;
  IF args ? 'failures' THEN
    taken := args->'failures';
    n_failures := taken->>'length';
    l_failures__seq := taken->>'seq';
    l_failures__delay := taken->>'delay';
    l_failures__error := taken->>'error';
    l_failures__kind := taken->>'kind';
    l_failures__cause := taken->>'cause';
    l_failures__status := taken->>'status';
    l_failures__answer := taken->>'answer';
    l_failures__streak := taken->>'streak';
    l_failures__strikes := taken->>'strikes';
  END IF;
  IF args ? 'releases' THEN
    taken := args->'releases';
    n_releases := taken->>'length';
    l_releases__seq := taken->>'seq';
  END IF;
  IF args ? 'results' THEN
    taken := args->'results';
    n_results := taken->>'length';
    l_results__seq := taken->>'seq';
    l_results__id := taken->>'id';
    l_results__ordinal := taken->>'ordinal';
    l_results__key := taken->>'key';
    l_results__attempts := taken->>'attempts';
    l_results__key_digest := taken->>'key_digest';
    l_results__partition := taken->>'partition';
    l_results__status := taken->>'status';
    l_results__result := taken->>'result';
    l_results__queued_at := taken->>'queued_at';
  END IF;
  IF args ? 'renewals' THEN
    taken := args->'renewals';
    n_renewals := taken->>'length';
    l_renewals__seq := taken->>'seq';
  END IF;
  IF args ? 'assignments' THEN
    taken := args->'assignments';
    n_assignments := taken->>'length';
    l_assignments__seq := taken->>'seq';
    l_assignments__target := taken->>'target';
  END IF;
  IF args ? 'additions' THEN
    taken := args->'additions';
    n_additions := taken->>'length';
    l_additions__is_alias := taken->>'is_alias';
    l_additions__id := taken->>'id';
    l_additions__key := taken->>'key';
    l_additions__partition := taken->>'partition';
    l_additions__format := taken->>'format';
    l_additions__payload_kind := taken->>'payload_kind';
    l_additions__start := taken->>'start';
    l_additions__bytes := taken->>'bytes';
    l_additions__claims := taken->>'claims';
    l_additions__is_once := taken->>'is_once';
    l_additions__defer_for := taken->>'defer_for';
    l_additions__delay := taken->>'delay';
    l_additions__error := taken->>'error';
    l_additions__kind := taken->>'kind';
    l_additions__cause := taken->>'cause';
    l_additions__status := taken->>'status';
    l_additions__answer := taken->>'answer';
    l_additions__streak := taken->>'streak';
    l_additions__strikes := taken->>'strikes';
  END IF;
  IF args ? 'requests' THEN
    taken := args->'requests';
    n_requests := taken->>'length';
    l_requests__partition := taken->>'partition';
    l_requests__wake := taken->>'wake';
    l_requests__lease := taken->>'lease';
    l_requests__take_from := taken->>'take_from';
    l_requests__wanted := taken->>'wanted';
    l_requests__prefetch := taken->>'prefetch';
    l_requests__claim_order := taken->>'claim_order';
    l_requests__claim_bytes := taken->>'claim_bytes';
    l_requests__gap := taken->>'gap';
    l_requests__gap_age := taken->>'gap_age';
  END IF;
  IF args ? 'own_kinds' THEN
    taken := args->'own_kinds';
    n_own_kinds := taken->>'length';
    l_own_kinds__payload_kind := taken->>'payload_kind';
  END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  IF (v_max_entries IS NULL OR v_max_bytes IS NULL OR v_dead_holds_key IS NULL) THEN
    SELECT coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes), coalesce(v_dead_holds_key, dead_holds_key)
      FROM recloser_backlogs WHERE name = v_name
      INTO v_max_entries, v_max_bytes, v_dead_holds_key;
  END IF;
  IF (v_has_delivered = 1 AND v_total_entries > v_total_dead) THEN
    v_delivered_at := v_now;
  END IF;
  IF n_results > 0 THEN
    INSERT INTO recloser_results (backlog, id, number, key, attempts, key_digest, partition, status, result, queued_at, delivered_at, kept_until)
      SELECT v_backlog, id, v_results_to + ordinal, coalesce(key, nullif(former_key, '')),
      attempts + coalesce(earlier_attempts, 0), key_digest, partition, status, result, queued_at, v_now, v_now + v_keep_results
      FROM (SELECT *, (SELECT CASE WHEN payload_kind = 'value' THEN coalesce(former_key, '') ELSE '' END FROM recloser_entries WHERE seq = results_rows.seq) AS former_key,
      (SELECT earlier_attempts FROM recloser_entries WHERE seq = results_rows.seq) AS earlier_attempts
      FROM (SELECT unnest(l_results__seq) AS seq, unnest(l_results__id) AS id, unnest(l_results__ordinal) AS ordinal, unnest(l_results__key) AS key, unnest(l_results__attempts) AS attempts, unnest(l_results__key_digest) AS key_digest, unnest(l_results__partition) AS partition, unnest(l_results__status) AS status, unnest(l_results__result) AS result, unnest(l_results__queued_at) AS queued_at) AS results_rows LIMIT n_results) AS found WHERE seq IS NULL OR former_key IS NOT NULL
      ON CONFLICT (id, backlog) DO UPDATE SET (number, key, attempts, key_digest, partition, status, result, queued_at, delivered_at, kept_until) = (excluded.number, excluded.key, excluded.attempts, excluded.key_digest, excluded.partition, excluded.status, excluded.result, excluded.queued_at, excluded.delivered_at, excluded.kept_until);
    v_results_to := v_results_to + n_results;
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
  FOR nth IN 1 .. n_unless_repeated LOOP
    v_seq := l_unless_repeated__seq[nth];
    FOR found_row IN SELECT seq FROM recloser_entries WHERE seq = v_seq AND NOT repeated
    LOOP
      n_removals := n_removals + 1;
      l_removals__seq := array_append(l_removals__seq, found_row.seq::bigint);
    END LOOP;
  END LOOP;
  IF n_removals > 0 THEN
    n_removed := 0;
    l_removed__seq := NULL;
    l_removed__partition := NULL;
    l_removed__dead := NULL;
    l_removed__bytes := NULL;
    l_removed__key := NULL;
    l_removed__place := NULL;
    l_removed__blocked := NULL;
    FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (coalesce(l_removals__seq, '{}')) AND owner IS NOT DISTINCT FROM v_owner RETURNING seq, key, partition, place, blocked, dead, bytes
    LOOP
      n_removed := n_removed + 1;
      l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
      l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
      l_removed__dead := array_append(l_removed__dead, found_row.dead::bigint);
      l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
      l_removed__key := array_append(l_removed__key, found_row.key::text);
      l_removed__place := array_append(l_removed__place, found_row.place::bigint);
      l_removed__blocked := array_append(l_removed__blocked, found_row.blocked::bigint);
    END LOOP;
    IF n_removed > 0 THEN
      DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
      FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT unnest(l_removed__partition) AS partition, unnest(l_removed__dead) AS dead) AS removed_rows GROUP BY partition
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
        l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
        l_changes__due := array_append(l_changes__due, NULL::bigint);
      END LOOP;
      v_total_entries := v_total_entries - n_removed;
      v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
      FOR nth IN 1 .. n_removed LOOP
        v_seq := l_removed__seq[nth];
        v_key := l_removed__key[nth];
        v_partition := l_removed__partition[nth];
        v_place := l_removed__place[nth];
        v_blocked := l_removed__blocked[nth];
        IF (v_key IS NOT NULL AND v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, NULL::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
        END IF;
      END LOOP;
    END IF;
  END IF;
  FOR nth IN 1 .. n_failures LOOP
    v_seq := l_failures__seq[nth];
    v_delay := l_failures__delay[nth];
    v_error := l_failures__error[nth];
    v_kind := l_failures__kind[nth];
    v_cause := l_failures__cause[nth];
    v_status := l_failures__status[nth];
    v_answer := l_failures__answer[nth];
    v_streak := l_failures__streak[nth];
    v_strikes := l_failures__strikes[nth];
    IF (EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND owner IS NOT DISTINCT FROM v_owner)) THEN
      FOR found_row IN UPDATE recloser_entries
        SET attempts = attempts + 1, streak = v_streak, strikes = v_strikes, due_at = v_now + coalesce(v_delay, 0),
        last_error = v_error, kind = v_kind, cause = v_cause, status = v_status, answer = v_answer, failed_at = v_now,
        first_strike_at = coalesce(first_strike_at, CASE WHEN v_strikes > 0 THEN v_now END),
        owner = NULL, claimed_until = NULL
        WHERE seq = v_seq RETURNING partition, due_at AS due
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, NULL::bigint);
        l_changes__dead := array_append(l_changes__dead, NULL::bigint);
        l_changes__due := array_append(l_changes__due, found_row.due::bigint);
      END LOOP;
      IF (v_delay IS NULL) THEN
        UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
          INTO v_key, v_partition, v_place, v_blocked;
        FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
        LOOP
          n_changes := n_changes + 1;
          l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
          l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
          l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
          l_changes__due := array_append(l_changes__due, NULL::bigint);
        END LOOP;
        IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
          UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
          IF (v_blocked = 0) THEN
            FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
              ORDER BY key, place, seq LIMIT 1)
              RETURNING partition, due_at AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, NULL::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
          END IF;
        END IF;
      END IF;
    ELSE
      FOR found_row IN SELECT v_seq AS seq
      LOOP
        n_unsettled := n_unsettled + 1;
        j_unsettled := array_append(j_unsettled, row_to_json(found_row));
      END LOOP;
    END IF;
  END LOOP;
  IF n_releases > 0 THEN
    FOR found_row IN UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = 0 WHERE seq = ANY (coalesce(l_releases__seq, '{}')) AND owner IS NOT DISTINCT FROM v_owner
      RETURNING partition, due_at AS due
    LOOP
      n_changes := n_changes + 1;
      l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
      l_changes__pending := array_append(l_changes__pending, NULL::bigint);
      l_changes__dead := array_append(l_changes__dead, NULL::bigint);
      l_changes__due := array_append(l_changes__due, found_row.due::bigint);
    END LOOP;
  END IF;
  IF n_renewals > 0 THEN
    FOR found_row IN SELECT seq FROM recloser_entries WHERE seq = ANY (coalesce(l_renewals__seq, '{}')) AND owner IS NOT DISTINCT FROM v_owner
    LOOP
      n_renewed := n_renewed + 1;
      l_renewed__seq := array_append(l_renewed__seq, found_row.seq::bigint);
      j_renewed := array_append(j_renewed, row_to_json(found_row));
    END LOOP;
    UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
      WHERE seq = ANY (coalesce(l_renewed__seq, '{}'));
  END IF;
  FOR nth IN 1 .. n_assignments LOOP
    v_seq := l_assignments__seq[nth];
    v_target := l_assignments__target[nth];
    SELECT key, partition, place, blocked, dead, due_at FROM recloser_entries WHERE seq = v_seq
      INTO v_key, v_partition, v_place, v_blocked, v_dead, v_due;
    IF (v_partition = '' AND v_blocked = 0) THEN
      FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
        ORDER BY key, place, seq LIMIT 1)
        RETURNING partition, due_at AS due
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, NULL::bigint);
        l_changes__dead := array_append(l_changes__dead, NULL::bigint);
        l_changes__due := array_append(l_changes__due, found_row.due::bigint);
      END LOOP;
      SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_target AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
        INTO v_last_place;
      UPDATE recloser_entries SET partition = v_target, place = greatest(place, v_last_place + 1),
        blocked = CASE WHEN v_last_place IS NULL THEN 0 ELSE 1 END WHERE seq = v_seq;
      FOR found_row IN SELECT v_partition AS partition, v_dead - 1 AS pending, -v_dead AS dead
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
        l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
        l_changes__due := array_append(l_changes__due, NULL::bigint);
      END LOOP;
      FOR found_row IN SELECT v_target AS partition, 1 - v_dead AS pending, v_dead AS dead, v_due AS due
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
        l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
        l_changes__due := array_append(l_changes__due, found_row.due::bigint);
      END LOOP;
    ELSIF (v_seq < 0) THEN
      IF ((SELECT partition FROM recloser_scheduled WHERE seq = -v_seq) = '') THEN
        UPDATE recloser_scheduled SET partition = v_target WHERE seq = -v_seq;
        FOR found_row IN SELECT '' AS partition, -1 AS scheduled
        LOOP
          n_schedule_changes := n_schedule_changes + 1;
          l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
          l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
        END LOOP;
        FOR found_row IN SELECT v_target AS partition, 1 AS scheduled
        LOOP
          n_schedule_changes := n_schedule_changes + 1;
          l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
          l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
        END LOOP;
      END IF;
    END IF;
  END LOOP;
  IF (v_skips_inbox = 0 OR v_schedule_from <= v_now) THEN
    IF (v_has_inbox = 1) THEN
      FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
        UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
        WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
        AS summed WHERE bytes_before < 16777216
      LOOP
        n_incoming := n_incoming + 1;
        l_incoming__ticket := array_append(l_incoming__ticket, found_row.ticket::bigint);
        l_incoming__id := array_append(l_incoming__id, found_row.id::text);
        l_incoming__key := array_append(l_incoming__key, found_row.key::text);
        l_incoming__partition := array_append(l_incoming__partition, found_row.partition::text);
        l_incoming__format := array_append(l_incoming__format, found_row.format::text);
        l_incoming__payload_kind := array_append(l_incoming__payload_kind, found_row.payload_kind::text);
        l_incoming__bytes := array_append(l_incoming__bytes, found_row.bytes::bigint);
        l_incoming__queued_at := array_append(l_incoming__queued_at, found_row.queued_at::bigint);
        l_incoming__defer_for := array_append(l_incoming__defer_for, found_row.defer_for::bigint);
      END LOOP;
      IF n_incoming > 0 THEN
        FOR nth IN 1 .. n_incoming LOOP
          v_ticket := l_incoming__ticket[nth];
          v_id := l_incoming__id[nth];
          v_key := l_incoming__key[nth];
          v_partition := l_incoming__partition[nth];
          v_format := l_incoming__format[nth];
          v_payload_kind := l_incoming__payload_kind[nth];
          v_bytes := l_incoming__bytes[nth];
          v_queued_at := l_incoming__queued_at[nth];
          v_defer_for := l_incoming__defer_for[nth];
          v_queued_at := least(v_queued_at + v_skew, v_now);
          v_pending_from := least(v_pending_from, v_queued_at);
          v_inbox_from := greatest(v_inbox_from, v_ticket);
          SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
            UNION ALL SELECT -seq FROM recloser_scheduled AS s
            WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
            INTO v_seq;
          IF (v_seq IS NULL) THEN
            IF (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
              AND (SELECT due_at FROM recloser_scheduled AS s
              WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at) THEN
              v_due_at := v_queued_at + coalesce(v_defer_for, 0);
              INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
                VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
                RETURNING seq INTO v_seq;
              INSERT INTO recloser_payloads VALUES (-v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
              v_total_scheduled := v_total_scheduled + 1;
              v_total_bytes := v_total_bytes + v_bytes;
              v_schedule_from := least(v_schedule_from, v_due_at);
              FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
              LOOP
                n_schedule_changes := n_schedule_changes + 1;
                l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
                l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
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
                CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
                RETURNING seq INTO v_seq;
              INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
              v_total_entries := v_total_entries + 1;
              v_total_bytes := v_total_bytes + v_bytes;
              FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
            END IF;
          ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
            OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key))
            AND (SELECT recloser_is_same_payload(format, body, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket))) FROM recloser_payloads WHERE seq = v_seq)) THEN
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
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
            UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
            UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
              INTO v_key, v_partition, v_place, v_blocked;
            FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
              l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
              l_changes__due := array_append(l_changes__due, NULL::bigint);
            END LOOP;
            IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
              UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
              IF (v_blocked = 0) THEN
                FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                  ORDER BY key, place, seq LIMIT 1)
                  RETURNING partition, due_at AS due
                LOOP
                  n_changes := n_changes + 1;
                  l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                  l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                  l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                  l_changes__due := array_append(l_changes__due, found_row.due::bigint);
                END LOOP;
              END IF;
            END IF;
            FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
              coalesce(first_queued_at, queued_at) AS first_queued_at,
              attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
            LOOP
              n_conflicting := n_conflicting + 1;
              j_conflicting := array_append(j_conflicting, row_to_json(found_row));
            END LOOP;
          END IF;
        END LOOP;
        DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
        IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_incoming__defer_for) AS defer_for) AS incoming_rows WHERE defer_for IS NOT NULL)) THEN
          DELETE FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
        END IF;
        IF (n_incoming = 2000 OR (SELECT sum(bytes) FROM (SELECT unnest(l_incoming__bytes) AS bytes) AS incoming_rows) >= 16777216) THEN
          v_is_behind := 1;
        END IF;
      END IF;
    END IF;
  END IF;
  IF (v_schedule_from <= v_now AND v_skips_due IS NULL AND v_paused_until IS NULL) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT -seq AS seq, seq AS ticket, id, key, partition, payload_kind, bytes, due_at AS queued_at,
      (SELECT format FROM recloser_payloads WHERE seq = -s.seq) AS format
      FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at BETWEEN v_schedule_from AND CASE WHEN v_is_behind = 1 THEN v_queued_at ELSE v_now END
      ORDER BY s.due_at, s.seq LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      n_come_due := n_come_due + 1;
      l_come_due__seq := array_append(l_come_due__seq, found_row.seq::bigint);
      l_come_due__ticket := array_append(l_come_due__ticket, found_row.ticket::bigint);
      l_come_due__id := array_append(l_come_due__id, found_row.id::text);
      l_come_due__key := array_append(l_come_due__key, found_row.key::text);
      l_come_due__partition := array_append(l_come_due__partition, found_row.partition::text);
      l_come_due__format := array_append(l_come_due__format, found_row.format::text);
      l_come_due__payload_kind := array_append(l_come_due__payload_kind, found_row.payload_kind::text);
      l_come_due__bytes := array_append(l_come_due__bytes, found_row.bytes::bigint);
      l_come_due__queued_at := array_append(l_come_due__queued_at, found_row.queued_at::bigint);
    END LOOP;
    n_unscheduled := 0;
    l_unscheduled__seq := NULL;
    FOR found_row IN SELECT -seq AS seq FROM (SELECT unnest(l_come_due__seq) AS seq) AS come_due_rows WHERE seq < 0
    LOOP
      n_unscheduled := n_unscheduled + 1;
      l_unscheduled__seq := array_append(l_unscheduled__seq, found_row.seq::bigint);
    END LOOP;
    IF n_unscheduled > 0 THEN
      n_removed := 0;
      l_removed__seq := NULL;
      l_removed__partition := NULL;
      l_removed__dead := NULL;
      l_removed__bytes := NULL;
      l_removed__key := NULL;
      l_removed__place := NULL;
      l_removed__blocked := NULL;
      FOR found_row IN DELETE FROM recloser_scheduled WHERE seq = ANY (coalesce(l_unscheduled__seq, '{}')) RETURNING -seq AS seq, partition, bytes
      LOOP
        n_removed := n_removed + 1;
        l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
        l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
        l_removed__dead := array_append(l_removed__dead, NULL::bigint);
        l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
        l_removed__key := array_append(l_removed__key, NULL::text);
        l_removed__place := array_append(l_removed__place, NULL::bigint);
        l_removed__blocked := array_append(l_removed__blocked, NULL::bigint);
      END LOOP;
      FOR found_row IN SELECT partition, -count(*) AS scheduled FROM (SELECT unnest(l_removed__partition) AS partition) AS removed_rows GROUP BY partition
      LOOP
        n_schedule_changes := n_schedule_changes + 1;
        l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
        l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
      END LOOP;
      v_total_scheduled := v_total_scheduled - n_removed;
      v_total_bytes := v_total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
      FOR nth IN 1 .. n_come_due LOOP
        v_ticket := l_come_due__ticket[nth];
        v_id := l_come_due__id[nth];
        v_key := l_come_due__key[nth];
        v_partition := l_come_due__partition[nth];
        v_format := l_come_due__format[nth];
        v_payload_kind := l_come_due__payload_kind[nth];
        v_bytes := l_come_due__bytes[nth];
        v_queued_at := l_come_due__queued_at[nth];
        v_pending_from := least(v_pending_from, v_queued_at);
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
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
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_payloads WHERE seq = -v_ticket));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
        ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key)) AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = v_seq AND format = v_format AND body = (SELECT body FROM recloser_payloads WHERE seq = -v_ticket))) THEN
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
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, (SELECT body FROM recloser_payloads WHERE seq = -v_ticket));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
            l_changes__due := array_append(l_changes__due, NULL::bigint);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
            END IF;
          END IF;
          FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
          LOOP
            n_conflicting := n_conflicting + 1;
            j_conflicting := array_append(j_conflicting, row_to_json(found_row));
          END LOOP;
        END IF;
      END LOOP;
      DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
    END IF;
  END IF;
  v_inbox_entries := 0;
  v_inbox_scheduled := 0;
  v_inbox_bytes := 0;
  IF (v_is_behind = 1 AND (v_wants_counts = 1 OR n_additions > 0)) THEN
    SELECT count(*), count(defer_for), coalesce(sum(bytes), 0) FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE backlog = v_name
      INTO v_inbox_entries, v_inbox_scheduled, v_inbox_bytes;
  END IF;
  v_queued_at := v_now;
  FOR nth IN 1 .. n_additions LOOP
    v_is_alias := l_additions__is_alias[nth];
    v_id := l_additions__id[nth];
    v_key := l_additions__key[nth];
    v_partition := l_additions__partition[nth];
    v_format := l_additions__format[nth];
    v_payload_kind := l_additions__payload_kind[nth];
    v_start := l_additions__start[nth];
    v_bytes := l_additions__bytes[nth];
    v_claims := l_additions__claims[nth];
    v_is_once := l_additions__is_once[nth];
    v_defer_for := l_additions__defer_for[nth];
    v_delay := l_additions__delay[nth];
    v_error := l_additions__error[nth];
    v_kind := l_additions__kind[nth];
    v_cause := l_additions__cause[nth];
    v_status := l_additions__status[nth];
    v_answer := l_additions__answer[nth];
    v_streak := l_additions__streak[nth];
    v_strikes := l_additions__strikes[nth];
    IF (v_is_alias = 1) THEN
      IF (v_id IS NOT NULL) THEN
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
          INTO v_seq;
        IF (v_seq IS NULL AND v_is_once = 1) THEN
          SELECT 0 FROM recloser_results WHERE id = v_id AND backlog = v_backlog AND kept_until > v_now
            INTO v_seq;
        END IF;
        IF (v_seq IS NOT NULL) THEN
          v_stored_id := v_id;
        END IF;
      END IF;
      IF (v_key IS NOT NULL) THEN
        SELECT place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1
          INTO v_last_place;
        IF (v_last_place IS NOT NULL) THEN
          v_stored_key := v_key;
        END IF;
      END IF;
    ELSE
      IF (v_stored_id IS NOT NULL OR v_stored_key IS NOT NULL) THEN
        v_id := coalesce(v_stored_id, v_id);
        v_key := coalesce(v_stored_key, v_key);
        v_stored_id := NULL;
        v_stored_key := NULL;
      END IF;
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
        UNION ALL SELECT -seq FROM recloser_scheduled AS s
        WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
        INTO v_seq;
      IF (v_seq IS NOT NULL) THEN
        IF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key)) AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = v_seq AND format = v_format AND body = substr(sent, v_start::integer + 1, v_bytes::integer))) THEN
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
        END IF;
        IF (v_seq > 0) THEN
          FOR found_row IN SELECT 'exists' AS outcome, seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
            n_with_payload := n_with_payload + 1;
            l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
          END LOOP;
        ELSE
          FOR found_row IN SELECT 'exists' AS outcome, -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
            queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled WHERE seq = -v_seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
            n_with_payload := n_with_payload + 1;
            l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
          END LOOP;
        END IF;
      ELSE
        IF (v_is_once = 1) THEN
          SELECT 0 FROM recloser_results WHERE id = v_id AND backlog = v_backlog AND kept_until > v_now
            INTO v_seq;
        END IF;
        IF (v_seq IS NOT NULL) THEN
          FOR found_row IN SELECT 'delivered' AS outcome, v_seq AS seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
          END LOOP;
        ELSIF (v_total_entries + v_total_scheduled + v_inbox_entries >= coalesce(v_max_entries, 10000000)
          OR v_total_bytes + v_inbox_bytes + v_bytes > coalesce(v_max_bytes, 10737418240)) THEN
          FOR found_row IN SELECT 'full' AS outcome, v_seq AS seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
          END LOOP;
        ELSIF (v_is_behind = 1 AND v_key IS NOT NULL AND v_defer_for IS NULL) THEN
          INSERT INTO recloser_inbox (backlog, id, key, partition, format, payload_kind, bytes, body, queued_at)
            VALUES (v_name, v_id, v_key, v_partition, v_format, v_payload_kind, v_bytes, substr(sent, v_start::integer + 1, v_bytes::integer), v_time);
          v_inbox_entries := v_inbox_entries + 1;
          v_inbox_bytes := v_inbox_bytes + v_bytes;
          FOR found_row IN SELECT 'deferred' AS outcome, v_seq AS seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
          END LOOP;
        ELSIF (v_error IS NULL AND (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
          AND (SELECT due_at FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at)) THEN
          v_due_at := v_queued_at + coalesce(v_defer_for, 0);
          INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
            VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
            RETURNING seq INTO v_seq;
          INSERT INTO recloser_payloads VALUES (-v_seq, v_format, substr(sent, v_start::integer + 1, v_bytes::integer));
          v_total_scheduled := v_total_scheduled + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          v_schedule_from := least(v_schedule_from, v_due_at);
          FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
          LOOP
            n_schedule_changes := n_schedule_changes + 1;
            l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
            l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
          END LOOP;
          FOR found_row IN SELECT 'deferred' AS outcome, v_seq AS seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
          END LOOP;
        ELSE
          IF (v_claims = 1 AND (v_is_paused = 1 OR (v_pause_revision > 0 AND coalesce(
            (SELECT paused FROM recloser_pauses WHERE partition = v_partition AND backlog = v_backlog), 0) = 1))) THEN
            v_claims := 0;
          END IF;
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
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
          IF (v_error IS NOT NULL) THEN
            FOR found_row IN UPDATE recloser_entries
              SET attempts = attempts + 1, streak = v_streak, strikes = v_strikes, due_at = v_now + coalesce(v_delay, 0),
              last_error = v_error, kind = v_kind, cause = v_cause, status = v_status, answer = v_answer, failed_at = v_now,
              first_strike_at = coalesce(first_strike_at, CASE WHEN v_strikes > 0 THEN v_now END),
              owner = NULL, claimed_until = NULL
              WHERE seq = v_seq RETURNING partition, due_at AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, NULL::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
            IF (v_delay IS NULL) THEN
              UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
                INTO v_key, v_partition, v_place, v_blocked;
              FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
                l_changes__due := array_append(l_changes__due, NULL::bigint);
              END LOOP;
              IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
                UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
                IF (v_blocked = 0) THEN
                  FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                    ORDER BY key, place, seq LIMIT 1)
                    RETURNING partition, due_at AS due
                  LOOP
                    n_changes := n_changes + 1;
                    l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                    l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                    l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                    l_changes__due := array_append(l_changes__due, found_row.due::bigint);
                  END LOOP;
                END IF;
              END IF;
            END IF;
          END IF;
          FOR found_row IN SELECT CASE WHEN v_claims = 1 AND v_blocked = 0 THEN 'claimed' ELSE 'stored' END AS outcome, v_seq AS seq
          LOOP
            n_added := n_added + 1;
            j_added := array_append(j_added, row_to_json(found_row));
          END LOOP;
        END IF;
      END IF;
    END IF;
  END LOOP;
  IF (v_claims_from <= v_now AND v_spares_claims = 0 AND v_delivers = 1) THEN
    FOR found_row IN SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND owner IS NOT NULL AND claimed_until >= v_claims_from AND claimed_until <= v_now AND prefetched = 1 ORDER BY claimed_until, seq LIMIT 1000
    LOOP
      n_unconfirmed := n_unconfirmed + 1;
      l_unconfirmed__seq := array_append(l_unconfirmed__seq, found_row.seq::bigint);
    END LOOP;
    FOR found_row IN UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = 1 WHERE seq = ANY (coalesce(l_unconfirmed__seq, '{}'))
      RETURNING partition, due_at AS due
    LOOP
      n_changes := n_changes + 1;
      l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
      l_changes__pending := array_append(l_changes__pending, NULL::bigint);
      l_changes__dead := array_append(l_changes__dead, NULL::bigint);
      l_changes__due := array_append(l_changes__due, found_row.due::bigint);
    END LOOP;
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND owner IS NOT NULL AND claimed_until >= v_claims_from AND claimed_until <= v_now AND prefetched = 0 ORDER BY claimed_until, seq LIMIT 1000
    LOOP
      n_abandoned := n_abandoned + 1;
      l_abandoned__seq := array_append(l_abandoned__seq, found_row.seq::bigint);
      j_abandoned := array_append(j_abandoned, row_to_json(found_row));
    END LOOP;
    UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
      WHERE seq = ANY (coalesce(l_abandoned__seq, '{}'));
  END IF;
  IF (v_expire_after IS NOT NULL) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at BETWEEN v_pending_from AND v_now - v_expire_after
      AND owner IS NULL AND payload_kind = ANY (coalesce(l_own_kinds__payload_kind, '{}')) ORDER BY queued_at, seq LIMIT 1000
    LOOP
      n_expired := n_expired + 1;
      l_expired__seq := array_append(l_expired__seq, found_row.seq::bigint);
      j_expired := array_append(j_expired, row_to_json(found_row));
    END LOOP;
    FOR nth IN 1 .. n_expired LOOP
      v_seq := l_expired__seq[nth];
      UPDATE recloser_entries SET kind = 'expired', cause = 'expired', last_error = coalesce(last_error, 'expired') WHERE seq = v_seq;
      UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
        INTO v_key, v_partition, v_place, v_blocked;
      FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
        l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
        l_changes__due := array_append(l_changes__due, NULL::bigint);
      END LOOP;
      IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
        UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
        IF (v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, NULL::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
        END IF;
      END IF;
    END LOOP;
  END IF;
  IF (v_keep_dead IS NOT NULL AND v_total_dead > 0) THEN
    FOR found_row IN SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND payload_kind = ANY (coalesce(l_own_kinds__payload_kind, '{}')) AND revision < (v_now - v_keep_dead + 1) * 1000 ORDER BY revision, seq LIMIT 1000
    LOOP
      n_outlived := n_outlived + 1;
      l_outlived__seq := array_append(l_outlived__seq, found_row.seq::bigint);
    END LOOP;
    IF n_outlived > 0 THEN
      n_removed := 0;
      l_removed__seq := NULL;
      l_removed__partition := NULL;
      l_removed__dead := NULL;
      l_removed__bytes := NULL;
      l_removed__key := NULL;
      l_removed__place := NULL;
      l_removed__blocked := NULL;
      FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (coalesce(l_outlived__seq, '{}')) RETURNING seq, key, partition, place, blocked, dead, bytes
      LOOP
        n_removed := n_removed + 1;
        l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
        l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
        l_removed__dead := array_append(l_removed__dead, found_row.dead::bigint);
        l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
        l_removed__key := array_append(l_removed__key, found_row.key::text);
        l_removed__place := array_append(l_removed__place, found_row.place::bigint);
        l_removed__blocked := array_append(l_removed__blocked, found_row.blocked::bigint);
      END LOOP;
      IF n_removed > 0 THEN
        DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
        FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
          FROM (SELECT unnest(l_removed__partition) AS partition, unnest(l_removed__dead) AS dead) AS removed_rows GROUP BY partition
        LOOP
          n_changes := n_changes + 1;
          l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
          l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
          l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
          l_changes__due := array_append(l_changes__due, NULL::bigint);
        END LOOP;
        v_total_entries := v_total_entries - n_removed;
        v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
        FOR nth IN 1 .. n_removed LOOP
          v_seq := l_removed__seq[nth];
          v_key := l_removed__key[nth];
          v_partition := l_removed__partition[nth];
          v_place := l_removed__place[nth];
          v_blocked := l_removed__blocked[nth];
          IF (v_key IS NOT NULL AND v_blocked = 0) THEN
            FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
              ORDER BY key, place, seq LIMIT 1)
              RETURNING partition, due_at AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, NULL::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
          END IF;
        END LOOP;
      END IF;
    END IF;
  END IF;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_keep_dead IS NOT NULL AND v_total_dead > 0) THEN
    SELECT revision / 1000 FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND payload_kind = ANY (coalesce(l_own_kinds__payload_kind, '{}')) AND TRUE ORDER BY revision, seq LIMIT 1
      INTO v_first_death;
  END IF;
  v_most_wanted := 0;
  FOR nth IN 1 .. n_requests LOOP
    v_partition := l_requests__partition[nth];
    v_wake := l_requests__wake[nth];
    v_lease := l_requests__lease[nth];
    v_take_from := l_requests__take_from[nth];
    v_wanted := l_requests__wanted[nth];
    v_prefetch := l_requests__prefetch[nth];
    v_claim_order := l_requests__claim_order[nth];
    v_claim_bytes := l_requests__claim_bytes[nth];
    v_gap := l_requests__gap[nth];
    v_gap_age := l_requests__gap_age[nth];
    v_most_wanted := greatest(v_most_wanted, v_wanted);
    IF (v_gap_age IS NOT NULL) THEN
      INSERT INTO recloser_partitions (backlog, name, revision, gap, gap_at)
        VALUES (v_backlog, v_partition, v_revision, v_gap, v_now - v_gap_age) ON CONFLICT (name, backlog) DO UPDATE
        SET revision = excluded.revision, gap = excluded.gap, gap_at = excluded.gap_at;
      v_last_revision := v_revision;
    END IF;
    IF (v_wake = 1) THEN
      n_woken := 0;
      l_woken__seq := NULL;
      FOR found_row IN SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at > v_now ORDER BY due_at, seq LIMIT 1000
      LOOP
        n_woken := n_woken + 1;
        l_woken__seq := array_append(l_woken__seq, found_row.seq::bigint);
      END LOOP;
      IF n_woken > 0 THEN
        UPDATE recloser_entries SET due_at = v_now WHERE seq = ANY (coalesce(l_woken__seq, '{}'));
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
        IF (v_wanted + v_prefetch = 0 AND v_lease_owner = v_owner) THEN
          UPDATE recloser_partitions SET lease_until = v_now + v_claim_for WHERE name = v_partition AND backlog = v_backlog;
        ELSE
          INSERT INTO recloser_partitions (backlog, name, revision, lease_owner, lease_until)
            VALUES (v_backlog, v_partition, v_revision, v_owner, v_now + v_claim_for) ON CONFLICT (name, backlog) DO UPDATE
            SET revision = excluded.revision, lease_owner = excluded.lease_owner, lease_until = excluded.lease_until;
          v_last_revision := v_revision;
        END IF;
        IF (v_wanted + v_prefetch > 0 AND n_expired < 1000 AND NOT (v_is_paused = 1 OR (v_pause_revision > 0 AND coalesce(
          (SELECT paused FROM recloser_pauses WHERE partition = v_partition AND backlog = v_backlog), 0) = 1))) THEN
          IF (v_wanted > 0) THEN
            IF (v_claim_order = 'least-tried') THEN
              v_claim_bytes := least(v_claim_bytes, v_room);
              n_chosen := 0;
              l_chosen__seq := NULL;
              l_chosen__bytes := NULL;
              FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL ORDER BY attempts, seq LIMIT v_wanted) AS listed)
                AS summed WHERE bytes_before < v_claim_bytes
              LOOP
                n_chosen := n_chosen + 1;
                l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
                l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
                n_claimed := n_claimed + 1;
                j_claimed := array_append(j_claimed, row_to_json(found_row));
                n_with_payload := n_with_payload + 1;
                l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
              END LOOP;
              IF n_chosen > 0 THEN
                UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
                  WHERE seq = ANY (coalesce(l_chosen__seq, '{}'));
                v_chosen_bytes := (SELECT sum(bytes) FROM (SELECT unnest(l_chosen__bytes) AS bytes) AS chosen_rows);
                v_room := v_room - v_chosen_bytes;
                v_claim_bytes := v_claim_bytes - v_chosen_bytes;
                v_wanted := v_wanted - n_chosen;
              END IF;
            ELSE
              IF (v_claim_order = 'newest') THEN
                v_claim_bytes := least(v_claim_bytes, v_room);
                n_chosen := 0;
                l_chosen__seq := NULL;
                l_chosen__bytes := NULL;
                FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                  coalesce(first_queued_at, queued_at) AS first_queued_at,
                  attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND attempts <= 0 ORDER BY attempts DESC, seq DESC LIMIT v_wanted) AS listed)
                  AS summed WHERE bytes_before < v_claim_bytes
                LOOP
                  n_chosen := n_chosen + 1;
                  l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
                  l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
                  n_claimed := n_claimed + 1;
                  j_claimed := array_append(j_claimed, row_to_json(found_row));
                  n_with_payload := n_with_payload + 1;
                  l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
                END LOOP;
                IF n_chosen > 0 THEN
                  UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
                    WHERE seq = ANY (coalesce(l_chosen__seq, '{}'));
                  v_chosen_bytes := (SELECT sum(bytes) FROM (SELECT unnest(l_chosen__bytes) AS bytes) AS chosen_rows);
                  v_room := v_room - v_chosen_bytes;
                  v_claim_bytes := v_claim_bytes - v_chosen_bytes;
                  v_wanted := v_wanted - n_chosen;
                END IF;
              END IF;
              v_claim_bytes := least(v_claim_bytes, v_room);
              n_chosen := 0;
              l_chosen__seq := NULL;
              l_chosen__bytes := NULL;
              FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN v_due_from AND v_now ORDER BY due_at, seq LIMIT v_wanted) AS listed)
                AS summed WHERE bytes_before < v_claim_bytes
              LOOP
                n_chosen := n_chosen + 1;
                l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
                l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
                n_claimed := n_claimed + 1;
                j_claimed := array_append(j_claimed, row_to_json(found_row));
                n_with_payload := n_with_payload + 1;
                l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
              END LOOP;
              IF n_chosen > 0 THEN
                UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
                  WHERE seq = ANY (coalesce(l_chosen__seq, '{}'));
                v_chosen_bytes := (SELECT sum(bytes) FROM (SELECT unnest(l_chosen__bytes) AS bytes) AS chosen_rows);
                v_room := v_room - v_chosen_bytes;
                v_claim_bytes := v_claim_bytes - v_chosen_bytes;
                v_wanted := v_wanted - n_chosen;
              END IF;
            END IF;
          END IF;
          IF (v_prefetch > 0) THEN
            n_chosen := 0;
            l_chosen__seq := NULL;
            l_chosen__bytes := NULL;
            FOR found_row IN SELECT seq, id, key, partition, payload_kind, first_queued_at, bytes FROM (
              SELECT *, sum(bytes) OVER so_far - bytes AS bytes_before, max(attempts + prefetched) OVER so_far AS has_history
              FROM (
              SELECT seq, id, key, partition, payload_kind, coalesce(first_queued_at, queued_at) AS first_queued_at, bytes,
              attempts, prefetched FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND dead = 0 AND blocked = 0 AND owner IS NULL AND due_at BETWEEN v_due_from AND v_now ORDER BY due_at, seq LIMIT v_prefetch
              ) AS listed WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
              ) AS summed WHERE has_history = 0 AND bytes_before < least(v_room, 1048576)
            LOOP
              n_chosen := n_chosen + 1;
              l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
              l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
              n_prefetched := n_prefetched + 1;
              j_prefetched := array_append(j_prefetched, row_to_json(found_row));
              n_with_payload := n_with_payload + 1;
              l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
            END LOOP;
            IF n_chosen > 0 THEN
              UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 1
                WHERE seq = ANY (coalesce(l_chosen__seq, '{}'));
              v_room := v_room - (SELECT sum(bytes) FROM (SELECT unnest(l_chosen__bytes) AS bytes) AS chosen_rows);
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
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  IF (v_delivers = 1) THEN
    IF (v_since_revision > v_last_revision) THEN
      v_since_revision := 0;
    END IF;
    FOR found_row IN SELECT name AS partition, revision FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (revision, name) > (v_since_revision, v_since_partition)
      ORDER BY revision, name LIMIT 1000
    LOOP
      n_news := n_news + 1;
      j_news := array_append(j_news, row_to_json(found_row));
      n_requests := n_requests + 1;
      l_requests__partition := array_append(l_requests__partition, found_row.partition::text);
      l_requests__wake := array_append(l_requests__wake, NULL::bigint);
      l_requests__lease := array_append(l_requests__lease, NULL::text);
      l_requests__take_from := array_append(l_requests__take_from, NULL::text);
      l_requests__wanted := array_append(l_requests__wanted, NULL::bigint);
      l_requests__prefetch := array_append(l_requests__prefetch, NULL::bigint);
      l_requests__claim_order := array_append(l_requests__claim_order, NULL::text);
      l_requests__claim_bytes := array_append(l_requests__claim_bytes, NULL::bigint);
      l_requests__gap := array_append(l_requests__gap, NULL::text);
      l_requests__gap_age := array_append(l_requests__gap_age, NULL::bigint);
    END LOOP;
    FOR found_row IN SELECT name, pending, gap, gap_at, added_at, CASE WHEN v_paused_until IS NULL THEN lease_owner ELSE 'move' END AS lease_owner,
      CASE WHEN v_paused_until IS NULL THEN lease_until ELSE v_now + 1000 END AS lease_until,
      (SELECT count(*) FROM (
      SELECT 1 FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND recloser_partitions.due_from IS NOT NULL AND v_is_paused = 0 AND due_at BETWEEN recloser_partitions.due_from AND v_now
      ORDER BY due_at, seq LIMIT greatest(256, 2 * v_most_wanted)
      ) AS due) AS ready,
      (SELECT bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND recloser_partitions.due_from IS NOT NULL AND v_is_paused = 0 AND due_at BETWEEN recloser_partitions.due_from AND v_now
      ORDER BY due_at, seq LIMIT 1) AS next_bytes,
      (SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND recloser_partitions.due_from IS NOT NULL AND v_is_paused = 0 AND due_at > v_now ORDER BY due_at, seq LIMIT 1) AS next_due
      FROM recloser_partitions WHERE name = ANY (coalesce(l_requests__partition, '{}')) AND backlog = v_backlog
    LOOP
      n_partitions := n_partitions + 1;
      j_partitions := array_append(j_partitions, row_to_json(found_row));
    END LOOP;
    IF (v_pause_revision = 0) THEN
      v_pause_news := 'complete';
    ELSIF (v_pause_revision > v_pauses_since) THEN
      IF (v_pauses_since < (v_now - 60000) * 1000) THEN
        v_pause_news := 'complete';
        v_pauses_since := 0;
      ELSE
        v_pause_news := 'changes';
        FOR found_row IN SELECT partition, paused FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 0 AND revision > v_pauses_since
        LOOP
          n_pauses := n_pauses + 1;
          j_pauses := array_append(j_pauses, row_to_json(found_row));
        END LOOP;
      END IF;
      FOR found_row IN SELECT partition, paused FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 1 AND revision > v_pauses_since
      LOOP
        n_pauses := n_pauses + 1;
        j_pauses := array_append(j_pauses, row_to_json(found_row));
      END LOOP;
    END IF;
    IF (v_is_partitioned = 1) THEN
      IF (EXISTS (SELECT 1 FROM recloser_partitions WHERE name = '' AND backlog = v_backlog AND pending + dead > 0)) THEN
        FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq AS seq, payload_kind, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key IS NOT NULL ORDER BY key, place, seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304
        LOOP
          n_unassigned := n_unassigned + 1;
          j_unassigned := array_append(j_unassigned, row_to_json(found_row));
          n_with_payload := n_with_payload + 1;
          l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
        END LOOP;
        FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq AS seq, payload_kind, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND dead = 0 AND blocked = 0 AND owner IS NULL AND coalesce(key, '') = '' ORDER BY due_at, seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304
        LOOP
          n_unassigned := n_unassigned + 1;
          j_unassigned := array_append(j_unassigned, row_to_json(found_row));
          n_with_payload := n_with_payload + 1;
          l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
        END LOOP;
        FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq AS seq, payload_kind, bytes FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND partition = '' AND coalesce(key, '') = '' ORDER BY bytes, seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304
        LOOP
          n_unassigned := n_unassigned + 1;
          j_unassigned := array_append(j_unassigned, row_to_json(found_row));
          n_with_payload := n_with_payload + 1;
          l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
        END LOOP;
      END IF;
      IF (v_total_scheduled > 0 AND (SELECT scheduled FROM recloser_scheduled_counts WHERE backlog = v_backlog AND partition = '') > 0) THEN
        FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT -seq AS seq, payload_kind, bytes FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND bytes >= 0 AND partition = '' ORDER BY s.due_at, s.seq LIMIT 500) AS listed)
          AS summed WHERE bytes_before < 4194304
        LOOP
          n_unassigned := n_unassigned + 1;
          j_unassigned := array_append(j_unassigned, row_to_json(found_row));
          n_with_payload := n_with_payload + 1;
          l_with_payload__seq := array_append(l_with_payload__seq, found_row.seq::bigint);
        END LOOP;
      END IF;
    END IF;
  END IF;
  IF n_with_payload > 0 THEN
    SELECT json_build_object('seqs', array_agg(seq), 'formats', array_agg(format), 'lengths', array_agg(length(body))),
      string_agg(body, '')
      INTO contents, bodies FROM (SELECT seq, format, body FROM recloser_payloads WHERE seq = ANY (coalesce(l_with_payload__seq, '{}'))) AS attached HAVING count(*) > 0;
  END IF;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew, v_delivered_at AS delivered_at, v_oldest AS oldest, v_is_behind AS is_behind,
    v_total_entries - v_total_dead + v_inbox_entries - v_inbox_scheduled AS pending, v_total_dead AS dead, v_total_bytes + v_inbox_bytes AS bytes,
    v_first_due AS first_due, v_claims_from AS first_claim, v_total_scheduled + v_inbox_scheduled AS scheduled,
    CASE WHEN v_schedule_from <= v_now THEN 1 END AS is_due, v_is_paused AS is_paused,
    v_pause_news AS pause_news, v_last_revision AS revision, least(v_first_death + v_keep_dead,
    CASE WHEN v_schedule_from > v_now OR v_skips_due IS NULL AND v_paused_until IS NULL THEN v_schedule_from WHEN v_total_scheduled > 0 THEN v_now + 1000 END) AS next_commit
  LOOP
    n_overview := n_overview + 1;
    j_overview := array_append(j_overview, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('overview', j_overview, 'renewed', j_renewed, 'unsettled', j_unsettled, 'pauses', j_pauses, 'added', j_added, 'abandoned', j_abandoned, 'expired', j_expired, 'conflicting', j_conflicting, 'claimed', j_claimed, 'prefetched', j_prefetched, 'unassigned', j_unassigned, 'news', j_news, 'partitions', j_partitions);
END $$;

CREATE FUNCTION recloser_queue_lookup(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_id text := (args->>'of_id')::text;
  v_payload_bytes bigint := (args->>'payload_bytes')::bigint;
  v_has_inbox bigint := 1;
  n_clock integer := 0;
  n_entries integer := 0;
  n_results integer := 0;
  l_entries__seq bigint[];
  j_clock json[] := '{}';
  j_entries json[] := '{}';
  j_results json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    n_clock := n_clock + 1;
    j_clock := array_append(j_clock, row_to_json(found_row));
  END LOOP;
  FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
    coalesce(first_queued_at, queued_at) AS first_queued_at,
    attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND id = v_of_id
  LOOP
    n_entries := n_entries + 1;
    l_entries__seq := array_append(l_entries__seq, found_row.seq::bigint);
    j_entries := array_append(j_entries, row_to_json(found_row));
  END LOOP;
  FOR found_row IN SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
    queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s
    WHERE backlog = v_backlog AND TRUE AND id = v_of_id AND n_entries = 0
  LOOP
    n_entries := n_entries + 1;
    l_entries__seq := array_append(l_entries__seq, found_row.seq::bigint);
    j_entries := array_append(j_entries, row_to_json(found_row));
  END LOOP;
  IF (n_entries > 0) THEN
    IF (v_payload_bytes > 0) THEN
      SELECT json_build_object('seqs', array_agg(seq), 'formats', array_agg(format), 'lengths', array_agg(length(body))),
        string_agg(body, '')
        INTO contents, bodies FROM (SELECT seq AS seq, format,
        CASE WHEN length(body) > v_payload_bytes THEN substr(body, 1, CAST(v_payload_bytes AS integer)) ELSE body END AS body
        FROM recloser_payloads WHERE seq = ANY (coalesce(l_entries__seq, '{}'))) AS attached HAVING count(*) > 0;
    END IF;
  ELSE
    IF (v_has_inbox = 1) THEN
      FOR found_row IN SELECT -ticket AS seq, id, key, partition, bytes, 0 AS dead, 0 AS attempts, 0 AS revision,
        least(queued_at + v_skew, v_now) AS queued_at, queued_at + v_skew AS first_queued_at,
        queued_at + v_skew + defer_for AS scheduled_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
        UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = v_of_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1
      LOOP
        n_entries := n_entries + 1;
        l_entries__seq := array_append(l_entries__seq, found_row.seq::bigint);
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
      IF (v_payload_bytes > 0) THEN
        SELECT json_build_object('seqs', array_agg(seq), 'formats', array_agg(format), 'lengths', array_agg(length(body))),
          string_agg(body, '')
          INTO contents, bodies FROM (SELECT -ticket AS seq, format,
          CASE WHEN length(body) > v_payload_bytes THEN substr(body, 1, CAST(v_payload_bytes AS integer)) ELSE body END AS body
          FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
          UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = v_of_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1) AS attached HAVING count(*) > 0;
      END IF;
    END IF;
    FOR found_row IN SELECT * FROM recloser_results WHERE id = v_of_id AND backlog = v_backlog AND kept_until > v_now
    LOOP
      n_results := n_results + 1;
      j_results := array_append(j_results, row_to_json(found_row));
    END LOOP;
  END IF;
  reply := json_build_object('clock', j_clock, 'entries', j_entries, 'results', j_results);
END $$;

CREATE FUNCTION recloser_queue_storedamong(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
  v_name text := (args->>'name')::text;
  v_backlog bigint;
  v_id text;
  v_has_inbox bigint := 1;
  n_ids integer := 0;
  n_stored integer := 0;
  l_ids__id text[];
  j_stored json[] := '{}';
BEGIN
  IF args ? 'ids' THEN
    taken := args->'ids';
    n_ids := taken->>'length';
    l_ids__id := taken->>'id';
  END IF;
  SELECT id FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog;
  FOR nth IN 1 .. n_ids LOOP
    v_id := l_ids__id[nth];
    FOR found_row IN SELECT id FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id UNION ALL SELECT id FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND TRUE AND id = v_id
    LOOP
      n_stored := n_stored + 1;
      j_stored := array_append(j_stored, row_to_json(found_row));
    END LOOP;
    IF (v_has_inbox = 1) THEN
      FOR found_row IN SELECT id FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
        UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = v_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1
      LOOP
        n_stored := n_stored + 1;
        j_stored := array_append(j_stored, row_to_json(found_row));
      END LOOP;
    END IF;
  END LOOP;
  reply := json_build_object('stored', j_stored);
END $$;

CREATE FUNCTION recloser_queue_list(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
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
  n_clock integer := 0;
  n_searched integer := 0;
  n_entries integer := 0;
  n_found_0 integer := 0;
  n_page integer := 0;
  n_found_1 integer := 0;
  l_searched__partition text[];
  l_found_0__seq bigint[];
  l_found_0__place bigint[];
  l_page__seq bigint[];
  l_found_1__seq bigint[];
  l_found_1__place bigint[];
  j_clock json[] := '{}';
  j_entries json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    n_clock := n_clock + 1;
    j_clock := array_append(j_clock, row_to_json(found_row));
  END LOOP;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      n_searched := n_searched + 1;
      l_searched__partition := array_append(l_searched__partition, found_row.partition::text);
    END LOOP;
  END IF;
  IF (v_pending_seq IS NOT NULL) THEN
    IF (v_of_key IS NOT NULL) THEN
      FOR nth IN 1 .. n_searched LOOP
        v_partition := l_searched__partition[nth];
        FOR found_row IN SELECT seq, place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_of_key, v_pending_time, v_pending_seq)
          AND key <= v_of_key AND dead IS NOT DISTINCT FROM 0 AND (v_of_cause IS NULL OR cause = v_of_cause)
          ORDER BY key, place, seq LIMIT v_most - n_entries
        LOOP
          n_found_0 := n_found_0 + 1;
          l_found_0__seq := array_append(l_found_0__seq, found_row.seq::bigint);
          l_found_0__place := array_append(l_found_0__place, found_row.place::bigint);
        END LOOP;
      END LOOP;
      n_page := 0;
      l_page__seq := NULL;
      FOR found_row IN SELECT seq FROM (SELECT unnest(l_found_0__seq) AS seq, unnest(l_found_0__place) AS place) AS found_0_rows ORDER BY place, seq LIMIT v_most - n_entries
      LOOP
        n_page := n_page + 1;
        l_page__seq := array_append(l_page__seq, found_row.seq::bigint);
      END LOOP;
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts, place FROM recloser_entries WHERE seq = ANY (coalesce(l_page__seq, '{}')) ORDER BY place, seq
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    ELSIF (v_of_partition <> '') THEN
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 0 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_pending_time, v_pending_seq)
        ORDER BY queued_at, seq LIMIT v_most - n_entries
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    ELSE
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_pending_time, v_pending_seq)
        ORDER BY queued_at, seq LIMIT v_most - n_entries
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    END IF;
  END IF;
  IF (v_dead_seq IS NOT NULL) THEN
    IF (v_of_key IS NOT NULL) THEN
      FOR nth IN 1 .. n_searched LOOP
        v_partition := l_searched__partition[nth];
        FOR found_row IN SELECT seq, place FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_of_key, v_dead_time, v_dead_seq)
          AND key <= v_of_key AND dead IS NOT DISTINCT FROM 1 AND (v_of_cause IS NULL OR cause = v_of_cause)
          ORDER BY key, place, seq LIMIT v_most - n_entries
        LOOP
          n_found_1 := n_found_1 + 1;
          l_found_1__seq := array_append(l_found_1__seq, found_row.seq::bigint);
          l_found_1__place := array_append(l_found_1__place, found_row.place::bigint);
        END LOOP;
      END LOOP;
      n_page := 0;
      l_page__seq := NULL;
      FOR found_row IN SELECT seq FROM (SELECT unnest(l_found_1__seq) AS seq, unnest(l_found_1__place) AS place) AS found_1_rows ORDER BY place, seq LIMIT v_most - n_entries
      LOOP
        n_page := n_page + 1;
        l_page__seq := array_append(l_page__seq, found_row.seq::bigint);
      END LOOP;
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts, place FROM recloser_entries WHERE seq = ANY (coalesce(l_page__seq, '{}')) ORDER BY place, seq
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    ELSIF (v_of_partition <> '') THEN
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq)
        ORDER BY queued_at, seq LIMIT v_most - n_entries
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    ELSIF (v_of_cause IS NOT NULL) THEN
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq)
        ORDER BY queued_at, seq LIMIT v_most - n_entries
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    ELSE
      FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
        coalesce(first_queued_at, queued_at) AS first_queued_at,
        attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq)
        ORDER BY queued_at, seq LIMIT v_most - n_entries
      LOOP
        n_entries := n_entries + 1;
        j_entries := array_append(j_entries, row_to_json(found_row));
      END LOOP;
    END IF;
  END IF;
  reply := json_build_object('clock', j_clock, 'entries', j_entries);
END $$;

CREATE FUNCTION recloser_queue_listscheduled(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_cause text := (args->>'of_cause')::text;
  v_scheduled_for bigint := (args->>'scheduled_for')::bigint;
  v_after_seq bigint := (args->>'after_seq')::bigint;
  v_most bigint := (args->>'most')::bigint;
  n_clock integer := 0;
  n_entries integer := 0;
  j_clock json[] := '{}';
  j_entries json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    n_clock := n_clock + 1;
    j_clock := array_append(j_clock, row_to_json(found_row));
  END LOOP;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
      queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_of_key AND (v_of_partition IS NULL OR partition = v_of_partition) AND v_of_cause IS NULL AND (due_at, seq) > (v_scheduled_for, v_after_seq)
      ORDER BY s.due_at, s.seq LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_partition IS NOT NULL) THEN
    FOR found_row IN SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
      queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND bytes >= 0 AND partition = v_of_partition AND v_of_cause IS NULL AND (due_at, seq) > (v_scheduled_for, v_after_seq)
      ORDER BY s.due_at, s.seq LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  ELSE
    FOR found_row IN SELECT -seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
      queued_at, queued_at AS first_queued_at, due_at AS scheduled_for FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from AND v_of_cause IS NULL AND (due_at, seq) > (v_scheduled_for, v_after_seq)
      ORDER BY s.due_at, s.seq LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  END IF;
  reply := json_build_object('clock', j_clock, 'entries', j_entries);
END $$;

CREATE FUNCTION recloser_queue_latestdead(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_cause text := (args->>'of_cause')::text;
  v_before_revision bigint := (args->>'before_revision')::bigint;
  v_before_seq bigint := (args->>'before_seq')::bigint;
  v_most bigint := (args->>'most')::bigint;
  n_clock integer := 0;
  n_searched integer := 0;
  n_entries integer := 0;
  l_searched__partition text[];
  j_clock json[] := '{}';
  j_entries json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    n_clock := n_clock + 1;
    j_clock := array_append(j_clock, row_to_json(found_row));
  END LOOP;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      n_searched := n_searched + 1;
      l_searched__partition := array_append(l_searched__partition, found_row.partition::text);
    END LOOP;
  END IF;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (coalesce(l_searched__partition, '{}')) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND partition <> ''
      AND partition BETWEEN v_of_partition AND v_of_partition ORDER BY partition, queued_at, seq LIMIT 1000000000) AS narrowed WHERE TRUE AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND cause BETWEEN v_of_cause AND v_of_cause AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY cause DESC, revision DESC, seq DESC LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  ELSE
    FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
      coalesce(first_queued_at, queued_at) AS first_queued_at,
      attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (revision, seq) < (v_before_revision, v_before_seq)
      ORDER BY  revision DESC, seq DESC LIMIT v_most
    LOOP
      n_entries := n_entries + 1;
      j_entries := array_append(j_entries, row_to_json(found_row));
    END LOOP;
  END IF;
  reply := json_build_object('clock', j_clock, 'entries', j_entries);
END $$;

CREATE FUNCTION recloser_queue_causes(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_up_to bigint := (args->>'up_to')::bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_of_cause text := (args->>'of_cause')::text;
  v_dead_time bigint := (args->>'dead_time')::bigint;
  v_dead_seq bigint := (args->>'dead_seq')::bigint;
  n_searched integer := 0;
  n_causes integer := 0;
  n_next integer := 0;
  l_searched__partition text[];
  j_causes json[] := '{}';
  j_next json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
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
      n_searched := n_searched + 1;
      l_searched__partition := array_append(l_searched__partition, found_row.partition::text);
    END LOOP;
  END IF;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (coalesce(l_searched__partition, '{}')) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      n_causes := n_causes + 1;
      j_causes := array_append(j_causes, row_to_json(found_row));
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (coalesce(l_searched__partition, '{}')) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      n_next := n_next + 1;
      j_next := array_append(j_next, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      n_causes := n_causes + 1;
      j_causes := array_append(j_causes, row_to_json(found_row));
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      n_next := n_next + 1;
      j_next := array_append(j_next, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      n_causes := n_causes + 1;
      j_causes := array_append(j_causes, row_to_json(found_row));
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      n_next := n_next + 1;
      j_next := array_append(j_next, row_to_json(found_row));
    END LOOP;
  ELSE
    FOR found_row IN SELECT cause, count(*) AS count, max(revision) AS revision
      FROM (SELECT cause, revision FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 2500) AS stretch WHERE (v_up_to IS NULL OR revision <= v_up_to) GROUP BY cause
    LOOP
      n_causes := n_causes + 1;
      j_causes := array_append(j_causes, row_to_json(found_row));
    END LOOP;
    FOR found_row IN SELECT v_up_to AS up_to, queued_at AS dead_time, seq AS dead_seq FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (queued_at, seq) > (v_dead_time, v_dead_seq) ORDER BY queued_at, seq LIMIT 1 OFFSET 2499
    LOOP
      n_next := n_next + 1;
      j_next := array_append(j_next, row_to_json(found_row));
    END LOOP;
  END IF;
  reply := json_build_object('causes', j_causes, 'next', j_next);
END $$;

CREATE FUNCTION recloser_queue_partitions(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_only_paused bigint := (args->>'only_paused')::bigint;
  v_most bigint := (args->>'most')::bigint;
  n_clock integer := 0;
  n_partitions integer := 0;
  j_clock json[] := '{}';
  j_partitions json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew
  LOOP
    n_clock := n_clock + 1;
    j_clock := array_append(j_clock, row_to_json(found_row));
  END LOOP;
  FOR found_row IN SELECT name, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(paused) AS paused,
    min(oldest) AS oldest FROM (
    SELECT name, pending, dead, 0 AS scheduled, 0 AS paused,
    CASE WHEN pending > 0 THEN CASE WHEN recloser_partitions.name = '' THEN (
    SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from AND partition = '' AND TRUE
    ORDER BY queued_at, seq LIMIT 1
    ) ELSE (
    SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name AND TRUE ORDER BY partition, queued_at, seq LIMIT 1
    ) END END AS oldest,
    0 AS held_up
    FROM recloser_partitions
    WHERE backlog = v_backlog AND revision > 0 AND pending + dead > 0 AND name <> ''
    UNION ALL SELECT partition, 0, 0, scheduled, 0, NULL, 0 FROM recloser_scheduled_counts
    WHERE backlog = v_backlog AND partition <> '' AND TRUE
    UNION ALL SELECT partition, 0, 0, 0, 1, NULL, 0 FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 1
    ) AS parts GROUP BY name HAVING max(paused) >= v_only_paused AND name <> '' ORDER BY oldest NULLS LAST, dead DESC, paused DESC, name LIMIT v_most
  LOOP
    n_partitions := n_partitions + 1;
    j_partitions := array_append(j_partitions, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('clock', j_clock, 'partitions', j_partitions);
END $$;

CREATE FUNCTION recloser_queue_standings(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_grace bigint := (args->>'grace')::bigint;
  v_only_stalled bigint := (args->>'only_stalled')::bigint;
  v_only_paused bigint := (args->>'only_paused')::bigint;
  v_most bigint := (args->>'most')::bigint;
  v_partition text;
  v_seq bigint;
  v_key text;
  v_blocked bigint;
  v_cause text;
  n_clock integer := 0;
  n_ranked integer := 0;
  n_details integer := 0;
  l_ranked__partition text[];
  j_clock json[] := '{}';
  j_ranked json[] := '{}';
  j_details json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  FOR found_row IN SELECT v_now AS now, v_skew AS skew, v_is_paused AS is_paused
  LOOP
    n_clock := n_clock + 1;
    j_clock := array_append(j_clock, row_to_json(found_row));
  END LOOP;
  FOR found_row IN SELECT name AS partition, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(paused) AS paused,
    min(oldest) AS oldest,
    CASE WHEN sum(pending) > 0 AND max(held_up) + max(paused) + v_is_paused > 0 THEN 1 ELSE 0 END AS held_up
    FROM (
    SELECT name, pending, dead, 0 AS scheduled, 0 AS paused,
    CASE WHEN pending > 0 THEN CASE WHEN recloser_partitions.name = '' THEN (
    SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from AND partition = '' AND TRUE
    ORDER BY queued_at, seq LIMIT 1
    ) ELSE (
    SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name AND TRUE ORDER BY partition, queued_at, seq LIMIT 1
    ) END END AS oldest,
    CASE WHEN pending > 0 THEN coalesce(CASE WHEN recloser_partitions.name = '' THEN (
    SELECT 1 FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from AND partition = '' AND (attempts > 0 OR coalesce(claimed_until, 0) <= v_now AND queued_at <= v_now - v_grace)
    ORDER BY queued_at, seq LIMIT 1
    ) ELSE (
    SELECT 1 FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND partition <> ''
    AND partition BETWEEN recloser_partitions.name AND recloser_partitions.name AND (attempts > 0 OR coalesce(claimed_until, 0) <= v_now AND queued_at <= v_now - v_grace) ORDER BY partition, queued_at, seq LIMIT 1
    ) END, 0) ELSE 0 END AS held_up
    FROM recloser_partitions
    WHERE backlog = v_backlog AND revision > 0 AND pending + dead > 0 AND (name <> '' OR v_only_stalled = 1)
    AND (v_only_stalled = 0 OR pending > 0 AND (name = '' OR dead > 0 OR gap IS NOT NULL OR (v_pause_revision > 0 AND coalesce(
    (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1)))
    UNION ALL SELECT partition, 0, 0, scheduled, 0, NULL, 0 FROM recloser_scheduled_counts
    WHERE backlog = v_backlog AND partition <> '' AND v_only_stalled = 0
    UNION ALL SELECT partition, 0, 0, 0, 1, NULL, 0 FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 1
    ) AS parts GROUP BY name HAVING max(paused) >= v_only_paused
    AND max(held_up) + max(paused) + v_is_paused + sum(dead) + sum(scheduled) > 0
    ORDER BY CASE WHEN max(paused) = 0 AND max(held_up) + v_is_paused > 0 THEN sum(pending) ELSE 0 END DESC,
    oldest NULLS LAST, dead DESC, paused DESC, name LIMIT v_most
  LOOP
    n_ranked := n_ranked + 1;
    l_ranked__partition := array_append(l_ranked__partition, found_row.partition::text);
    j_ranked := array_append(j_ranked, row_to_json(found_row));
  END LOOP;
  FOR nth IN 1 .. n_ranked LOOP
    v_partition := l_ranked__partition[nth];
    SELECT CASE WHEN v_partition = '' THEN (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from AND partition = '' AND TRUE
      ORDER BY queued_at, seq LIMIT 1
      ) ELSE (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND partition <> ''
      AND partition BETWEEN v_partition AND v_partition AND TRUE ORDER BY partition, queued_at, seq LIMIT 1
      ) END
      INTO v_seq;
    SELECT key, blocked, cause FROM recloser_entries WHERE seq = v_seq
      INTO v_key, v_blocked, v_cause;
    IF (v_blocked = 1) THEN
      SELECT dead, cause FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_key AND v_key ORDER BY key, place, seq LIMIT 1
        INTO v_blocked, v_cause;
    END IF;
    FOR found_row IN SELECT name AS partition, gap, gap_at, added_at, due_from, v_blocked AS is_behind_dead, v_cause AS cause
      FROM recloser_partitions WHERE name = v_partition AND backlog = v_backlog
    LOOP
      n_details := n_details + 1;
      j_details := array_append(j_details, row_to_json(found_row));
    END LOOP;
  END LOOP;
  reply := json_build_object('clock', j_clock, 'ranked', j_ranked, 'details', j_details);
END $$;

CREATE FUNCTION recloser_queue_waiting(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_grace bigint := (args->>'grace')::bigint;
  v_under_way bigint;
  v_held_up bigint;
  n_counts integer := 0;
  j_counts json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  SELECT count(*) FILTER (WHERE attempts = 0 AND claimed_until > v_now),
    count(*) FILTER (WHERE (attempts > 0 OR coalesce(claimed_until, 0) <= v_now AND queued_at <= v_now - v_grace))
    FROM (
    SELECT attempts, claimed_until, queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from
    ORDER BY queued_at, seq LIMIT 1000
    ) AS oldest
    INTO v_under_way, v_held_up;
  FOR found_row IN SELECT CASE WHEN v_held_up > 0 THEN v_total_entries - v_total_dead - v_under_way ELSE 0 END AS waiting
  LOOP
    n_counts := n_counts + 1;
    j_counts := array_append(j_counts, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('counts', j_counts);
END $$;

CREATE FUNCTION recloser_queue_retry(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_has_inbox bigint := 1;
  v_of_id text := (args->>'of_id')::text;
  v_max_entries bigint;
  v_max_bytes bigint;
  v_dead_holds_key bigint;
  v_ticket bigint;
  v_id text;
  v_key text;
  v_partition text;
  v_format text;
  v_payload_kind text;
  v_bytes bigint;
  v_queued_at bigint;
  v_defer_for bigint;
  v_seq bigint;
  v_due_at bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text;
  v_claim_for bigint;
  v_error text;
  v_place bigint;
  v_is_behind bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_up_to bigint := (args->>'up_to')::bigint;
  v_of_cause text := (args->>'of_cause')::text;
  v_most bigint := (args->>'most')::bigint;
  v_oldest bigint;
  v_first_due bigint;
  n_incoming integer := 0;
  n_schedule_changes integer := 0;
  n_changes integer := 0;
  n_conflicting integer := 0;
  n_searched integer := 0;
  n_selected integer := 0;
  n_waits integer := 0;
  n_emptied integer := 0;
  l_incoming__ticket bigint[];
  l_incoming__id text[];
  l_incoming__key text[];
  l_incoming__partition text[];
  l_incoming__format text[];
  l_incoming__payload_kind text[];
  l_incoming__bytes bigint[];
  l_incoming__queued_at bigint[];
  l_incoming__defer_for bigint[];
  l_searched__partition text[];
  l_selected__seq bigint[];
  l_selected__partition text[];
  l_selected__dead bigint[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_emptied__name text[];
  j_selected json[] := '{}';
  j_waits json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_has_inbox = 1 AND v_of_id IS NOT NULL) THEN
    IF ((SELECT 1 FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = v_of_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1) = 1) THEN
      SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
        pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
        scheduled, schedule_from, is_paused, pause_revision
        FROM recloser_backlogs WHERE name = v_name
        INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
      v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
      v_skew := v_now - v_time;
      v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
      v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
      IF (v_backlog IS NULL) THEN
        INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
          VALUES (v_name, 0, 0, 0, 0, v_now, 0);
        SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
          pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
          scheduled, schedule_from, is_paused, pause_revision
          FROM recloser_backlogs WHERE name = v_name
          INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
        v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
        v_skew := v_now - v_time;
        v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
        v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
      END IF;
      IF (v_max_entries IS NULL OR v_max_bytes IS NULL OR v_dead_holds_key IS NULL) THEN
        SELECT coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes), coalesce(v_dead_holds_key, dead_holds_key)
          FROM recloser_backlogs WHERE name = v_name
          INTO v_max_entries, v_max_bytes, v_dead_holds_key;
      END IF;
      IF (v_has_inbox = 1) THEN
        FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
          UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
          WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
          AS summed WHERE bytes_before < 16777216
        LOOP
          n_incoming := n_incoming + 1;
          l_incoming__ticket := array_append(l_incoming__ticket, found_row.ticket::bigint);
          l_incoming__id := array_append(l_incoming__id, found_row.id::text);
          l_incoming__key := array_append(l_incoming__key, found_row.key::text);
          l_incoming__partition := array_append(l_incoming__partition, found_row.partition::text);
          l_incoming__format := array_append(l_incoming__format, found_row.format::text);
          l_incoming__payload_kind := array_append(l_incoming__payload_kind, found_row.payload_kind::text);
          l_incoming__bytes := array_append(l_incoming__bytes, found_row.bytes::bigint);
          l_incoming__queued_at := array_append(l_incoming__queued_at, found_row.queued_at::bigint);
          l_incoming__defer_for := array_append(l_incoming__defer_for, found_row.defer_for::bigint);
        END LOOP;
        IF n_incoming > 0 THEN
          FOR nth IN 1 .. n_incoming LOOP
            v_ticket := l_incoming__ticket[nth];
            v_id := l_incoming__id[nth];
            v_key := l_incoming__key[nth];
            v_partition := l_incoming__partition[nth];
            v_format := l_incoming__format[nth];
            v_payload_kind := l_incoming__payload_kind[nth];
            v_bytes := l_incoming__bytes[nth];
            v_queued_at := l_incoming__queued_at[nth];
            v_defer_for := l_incoming__defer_for[nth];
            v_queued_at := least(v_queued_at + v_skew, v_now);
            v_pending_from := least(v_pending_from, v_queued_at);
            v_inbox_from := greatest(v_inbox_from, v_ticket);
            SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
              UNION ALL SELECT -seq FROM recloser_scheduled AS s
              WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
              INTO v_seq;
            IF (v_seq IS NULL) THEN
              IF (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
                AND (SELECT due_at FROM recloser_scheduled AS s
                WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at) THEN
                v_due_at := v_queued_at + coalesce(v_defer_for, 0);
                INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
                  VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
                  RETURNING seq INTO v_seq;
                INSERT INTO recloser_payloads VALUES (-v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
                v_total_scheduled := v_total_scheduled + 1;
                v_total_bytes := v_total_bytes + v_bytes;
                v_schedule_from := least(v_schedule_from, v_due_at);
                FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
                LOOP
                  n_schedule_changes := n_schedule_changes + 1;
                  l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
                  l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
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
                  CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
                  RETURNING seq INTO v_seq;
                INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
                v_total_entries := v_total_entries + 1;
                v_total_bytes := v_total_bytes + v_bytes;
                FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
                LOOP
                  n_changes := n_changes + 1;
                  l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                  l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                  l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                  l_changes__due := array_append(l_changes__due, found_row.due::bigint);
                END LOOP;
              END IF;
            ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
              OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key))
              AND (SELECT recloser_is_same_payload(format, body, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket))) FROM recloser_payloads WHERE seq = v_seq)) THEN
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
              INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
              v_total_entries := v_total_entries + 1;
              v_total_bytes := v_total_bytes + v_bytes;
              FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
              UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
              UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
                INTO v_key, v_partition, v_place, v_blocked;
              FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
                l_changes__due := array_append(l_changes__due, NULL::bigint);
              END LOOP;
              IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
                UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
                IF (v_blocked = 0) THEN
                  FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                    ORDER BY key, place, seq LIMIT 1)
                    RETURNING partition, due_at AS due
                  LOOP
                    n_changes := n_changes + 1;
                    l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                    l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                    l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                    l_changes__due := array_append(l_changes__due, found_row.due::bigint);
                  END LOOP;
                END IF;
              END IF;
              FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
              LOOP
                n_conflicting := n_conflicting + 1;
              END LOOP;
            END IF;
          END LOOP;
          DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
          IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_incoming__defer_for) AS defer_for) AS incoming_rows WHERE defer_for IS NOT NULL)) THEN
            DELETE FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
          END IF;
          IF (n_incoming = 2000 OR (SELECT sum(bytes) FROM (SELECT unnest(l_incoming__bytes) AS bytes) AS incoming_rows) >= 16777216) THEN
            v_is_behind := 1;
          END IF;
        END IF;
      END IF;
    END IF;
  END IF;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      n_searched := n_searched + 1;
      l_searched__partition := array_append(l_searched__partition, found_row.partition::text);
    END LOOP;
  END IF;
  IF (v_of_id IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND id = v_of_id AND coalesce(claimed_until, 0) <= v_now AND (v_up_to IS NULL OR revision <= v_up_to)
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      l_selected__partition := array_append(l_selected__partition, found_row.partition::text);
      l_selected__dead := array_append(l_selected__dead, found_row.dead::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
    FOR found_row IN SELECT -seq AS seq FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND TRUE AND id = v_of_id AND v_paused_until IS NULL AND (v_up_to IS NULL OR revision <= v_up_to)
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      l_selected__partition := array_append(l_selected__partition, NULL::text);
      l_selected__dead := array_append(l_selected__dead, NULL::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (coalesce(l_searched__partition, '{}')) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      l_selected__partition := array_append(l_selected__partition, found_row.partition::text);
      l_selected__dead := array_append(l_selected__dead, found_row.dead::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      l_selected__partition := array_append(l_selected__partition, found_row.partition::text);
      l_selected__dead := array_append(l_selected__dead, found_row.dead::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      l_selected__partition := array_append(l_selected__partition, found_row.partition::text);
      l_selected__dead := array_append(l_selected__dead, found_row.dead::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSE
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      l_selected__partition := array_append(l_selected__partition, found_row.partition::text);
      l_selected__dead := array_append(l_selected__dead, found_row.dead::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  END IF;
  IF (v_is_behind = 1 AND n_selected = 0) THEN
    FOR found_row IN SELECT 'inbox' AS reason
    LOOP
      n_waits := n_waits + 1;
      j_waits := array_append(j_waits, row_to_json(found_row));
    END LOOP;
  END IF;
  UPDATE recloser_entries
    SET dead = 0, first_queued_at = coalesce(first_queued_at, queued_at), queued_at = v_now, due_at = v_now,
    earlier_attempts = earlier_attempts + attempts,
    attempts = 0, streak = 0, strikes = 0, failed_at = NULL, first_strike_at = NULL, kind = NULL,
    owner = NULL, claimed_until = NULL, revision = v_revision
    WHERE seq = ANY (coalesce(l_selected__seq, '{}'));
  FOR found_row IN SELECT partition, dead AS pending, -dead AS dead, v_now AS due FROM (SELECT unnest(l_selected__seq) AS seq, unnest(l_selected__partition) AS partition, unnest(l_selected__dead) AS dead) AS selected_rows WHERE seq > 0
  LOOP
    n_changes := n_changes + 1;
    l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
    l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
    l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
    l_changes__due := array_append(l_changes__due, found_row.due::bigint);
  END LOOP;
  IF (v_of_id IS NOT NULL) THEN
    FOR nth IN 1 .. n_selected LOOP
      v_seq := l_selected__seq[nth];
      IF (v_seq < 0) THEN
        FOR found_row IN UPDATE recloser_scheduled SET due_at = least(due_at, v_now), revision = v_revision WHERE seq = -v_seq
          RETURNING partition, 0 AS scheduled
        LOOP
          n_schedule_changes := n_schedule_changes + 1;
          l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
          l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
        END LOOP;
        v_schedule_from := least(v_schedule_from, v_now);
      END IF;
    END LOOP;
  END IF;
  UPDATE recloser_partitions SET gap = NULL WHERE name = ANY (coalesce(l_selected__partition, '{}')) AND backlog = v_backlog;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('selected', j_selected, 'waits', j_waits);
END $$;

CREATE FUNCTION recloser_queue_drop(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_has_inbox bigint := 1;
  v_of_id text := (args->>'of_id')::text;
  v_max_entries bigint;
  v_max_bytes bigint;
  v_dead_holds_key bigint;
  v_ticket bigint;
  v_id text;
  v_key text;
  v_partition text;
  v_format text;
  v_payload_kind text;
  v_bytes bigint;
  v_queued_at bigint;
  v_defer_for bigint;
  v_seq bigint;
  v_due_at bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text;
  v_claim_for bigint;
  v_error text;
  v_place bigint;
  v_is_behind bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_up_to bigint := (args->>'up_to')::bigint;
  v_of_cause text := (args->>'of_cause')::text;
  v_most bigint := (args->>'most')::bigint;
  v_oldest bigint;
  v_first_due bigint;
  n_incoming integer := 0;
  n_schedule_changes integer := 0;
  n_changes integer := 0;
  n_conflicting integer := 0;
  n_searched integer := 0;
  n_selected integer := 0;
  n_waits integer := 0;
  n_removed integer := 0;
  n_unscheduled integer := 0;
  n_emptied integer := 0;
  l_incoming__ticket bigint[];
  l_incoming__id text[];
  l_incoming__key text[];
  l_incoming__partition text[];
  l_incoming__format text[];
  l_incoming__payload_kind text[];
  l_incoming__bytes bigint[];
  l_incoming__queued_at bigint[];
  l_incoming__defer_for bigint[];
  l_searched__partition text[];
  l_selected__seq bigint[];
  l_removed__seq bigint[];
  l_removed__partition text[];
  l_removed__dead bigint[];
  l_removed__bytes bigint[];
  l_removed__key text[];
  l_removed__place bigint[];
  l_removed__blocked bigint[];
  l_unscheduled__seq bigint[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_emptied__name text[];
  j_selected json[] := '{}';
  j_waits json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_has_inbox = 1 AND v_of_id IS NOT NULL) THEN
    IF ((SELECT 1 FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox WHERE id = v_of_id AND backlog IS NOT DISTINCT FROM v_name ORDER BY id, ticket LIMIT 1) = 1) THEN
      SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
        pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
        scheduled, schedule_from, is_paused, pause_revision
        FROM recloser_backlogs WHERE name = v_name
        INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
      v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
      v_skew := v_now - v_time;
      v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
      v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
      IF (v_backlog IS NULL) THEN
        INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
          VALUES (v_name, 0, 0, 0, 0, v_now, 0);
        SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
          pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
          scheduled, schedule_from, is_paused, pause_revision
          FROM recloser_backlogs WHERE name = v_name
          INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
        v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
        v_skew := v_now - v_time;
        v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
        v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
      END IF;
      IF (v_max_entries IS NULL OR v_max_bytes IS NULL OR v_dead_holds_key IS NULL) THEN
        SELECT coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes), coalesce(v_dead_holds_key, dead_holds_key)
          FROM recloser_backlogs WHERE name = v_name
          INTO v_max_entries, v_max_bytes, v_dead_holds_key;
      END IF;
      IF (v_has_inbox = 1) THEN
        FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
          UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
          WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
          AS summed WHERE bytes_before < 16777216
        LOOP
          n_incoming := n_incoming + 1;
          l_incoming__ticket := array_append(l_incoming__ticket, found_row.ticket::bigint);
          l_incoming__id := array_append(l_incoming__id, found_row.id::text);
          l_incoming__key := array_append(l_incoming__key, found_row.key::text);
          l_incoming__partition := array_append(l_incoming__partition, found_row.partition::text);
          l_incoming__format := array_append(l_incoming__format, found_row.format::text);
          l_incoming__payload_kind := array_append(l_incoming__payload_kind, found_row.payload_kind::text);
          l_incoming__bytes := array_append(l_incoming__bytes, found_row.bytes::bigint);
          l_incoming__queued_at := array_append(l_incoming__queued_at, found_row.queued_at::bigint);
          l_incoming__defer_for := array_append(l_incoming__defer_for, found_row.defer_for::bigint);
        END LOOP;
        IF n_incoming > 0 THEN
          FOR nth IN 1 .. n_incoming LOOP
            v_ticket := l_incoming__ticket[nth];
            v_id := l_incoming__id[nth];
            v_key := l_incoming__key[nth];
            v_partition := l_incoming__partition[nth];
            v_format := l_incoming__format[nth];
            v_payload_kind := l_incoming__payload_kind[nth];
            v_bytes := l_incoming__bytes[nth];
            v_queued_at := l_incoming__queued_at[nth];
            v_defer_for := l_incoming__defer_for[nth];
            v_queued_at := least(v_queued_at + v_skew, v_now);
            v_pending_from := least(v_pending_from, v_queued_at);
            v_inbox_from := greatest(v_inbox_from, v_ticket);
            SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
              UNION ALL SELECT -seq FROM recloser_scheduled AS s
              WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
              INTO v_seq;
            IF (v_seq IS NULL) THEN
              IF (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
                AND (SELECT due_at FROM recloser_scheduled AS s
                WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at) THEN
                v_due_at := v_queued_at + coalesce(v_defer_for, 0);
                INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
                  VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
                  RETURNING seq INTO v_seq;
                INSERT INTO recloser_payloads VALUES (-v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
                v_total_scheduled := v_total_scheduled + 1;
                v_total_bytes := v_total_bytes + v_bytes;
                v_schedule_from := least(v_schedule_from, v_due_at);
                FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
                LOOP
                  n_schedule_changes := n_schedule_changes + 1;
                  l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
                  l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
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
                  CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
                  RETURNING seq INTO v_seq;
                INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
                v_total_entries := v_total_entries + 1;
                v_total_bytes := v_total_bytes + v_bytes;
                FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
                LOOP
                  n_changes := n_changes + 1;
                  l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                  l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                  l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                  l_changes__due := array_append(l_changes__due, found_row.due::bigint);
                END LOOP;
              END IF;
            ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
              OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key))
              AND (SELECT recloser_is_same_payload(format, body, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket))) FROM recloser_payloads WHERE seq = v_seq)) THEN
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
              INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
              v_total_entries := v_total_entries + 1;
              v_total_bytes := v_total_bytes + v_bytes;
              FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
              UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
              UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
                INTO v_key, v_partition, v_place, v_blocked;
              FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
                l_changes__due := array_append(l_changes__due, NULL::bigint);
              END LOOP;
              IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
                UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
                IF (v_blocked = 0) THEN
                  FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                    ORDER BY key, place, seq LIMIT 1)
                    RETURNING partition, due_at AS due
                  LOOP
                    n_changes := n_changes + 1;
                    l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                    l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                    l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                    l_changes__due := array_append(l_changes__due, found_row.due::bigint);
                  END LOOP;
                END IF;
              END IF;
              FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
                coalesce(first_queued_at, queued_at) AS first_queued_at,
                attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
              LOOP
                n_conflicting := n_conflicting + 1;
              END LOOP;
            END IF;
          END LOOP;
          DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
          IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_incoming__defer_for) AS defer_for) AS incoming_rows WHERE defer_for IS NOT NULL)) THEN
            DELETE FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
          END IF;
          IF (n_incoming = 2000 OR (SELECT sum(bytes) FROM (SELECT unnest(l_incoming__bytes) AS bytes) AS incoming_rows) >= 16777216) THEN
            v_is_behind := 1;
          END IF;
        END IF;
      END IF;
    END IF;
  END IF;
  IF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT name AS partition FROM recloser_partitions
      WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
      SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
      ORDER BY key, place, seq LIMIT 1
      ) IS NOT NULL
    LOOP
      n_searched := n_searched + 1;
      l_searched__partition := array_append(l_searched__partition, found_row.partition::text);
    END LOOP;
  END IF;
  IF (v_of_id IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND id = v_of_id AND coalesce(claimed_until, 0) <= v_now AND (v_up_to IS NULL OR revision <= v_up_to)
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
    FOR found_row IN SELECT -seq AS seq FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND TRUE AND id = v_of_id AND v_paused_until IS NULL AND (v_up_to IS NULL OR revision <= v_up_to)
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_key IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM (SELECT * FROM recloser_entries  WHERE backlog = v_backlog AND partition = ANY (coalesce(l_searched__partition, '{}')) AND key = v_of_key LIMIT 1000000000) AS narrowed WHERE dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_partition <> '') THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND partition <> '' AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSIF (v_of_cause IS NOT NULL) THEN
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND cause = v_of_cause AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  ELSE
    FOR found_row IN SELECT seq, partition, dead FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (v_of_partition IS NULL OR partition = v_of_partition) AND (v_of_cause IS NULL OR cause = v_of_cause) AND (v_up_to IS NULL OR revision <= v_up_to) ORDER BY queued_at, seq LIMIT v_most
    LOOP
      n_selected := n_selected + 1;
      l_selected__seq := array_append(l_selected__seq, found_row.seq::bigint);
      j_selected := array_append(j_selected, row_to_json(found_row));
    END LOOP;
  END IF;
  IF (v_is_behind = 1 AND n_selected = 0) THEN
    FOR found_row IN SELECT 'inbox' AS reason
    LOOP
      n_waits := n_waits + 1;
      j_waits := array_append(j_waits, row_to_json(found_row));
    END LOOP;
  END IF;
  n_removed := 0;
  l_removed__seq := NULL;
  l_removed__partition := NULL;
  l_removed__dead := NULL;
  l_removed__bytes := NULL;
  l_removed__key := NULL;
  l_removed__place := NULL;
  l_removed__blocked := NULL;
  FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (coalesce(l_selected__seq, '{}')) RETURNING seq, key, partition, place, blocked, dead, bytes
  LOOP
    n_removed := n_removed + 1;
    l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
    l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
    l_removed__dead := array_append(l_removed__dead, found_row.dead::bigint);
    l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
    l_removed__key := array_append(l_removed__key, found_row.key::text);
    l_removed__place := array_append(l_removed__place, found_row.place::bigint);
    l_removed__blocked := array_append(l_removed__blocked, found_row.blocked::bigint);
  END LOOP;
  IF n_removed > 0 THEN
    DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
    FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
      FROM (SELECT unnest(l_removed__partition) AS partition, unnest(l_removed__dead) AS dead) AS removed_rows GROUP BY partition
    LOOP
      n_changes := n_changes + 1;
      l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
      l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
      l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
      l_changes__due := array_append(l_changes__due, NULL::bigint);
    END LOOP;
    v_total_entries := v_total_entries - n_removed;
    v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
    FOR nth IN 1 .. n_removed LOOP
      v_seq := l_removed__seq[nth];
      v_key := l_removed__key[nth];
      v_partition := l_removed__partition[nth];
      v_place := l_removed__place[nth];
      v_blocked := l_removed__blocked[nth];
      IF (v_key IS NOT NULL AND v_blocked = 0) THEN
        FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
          ORDER BY key, place, seq LIMIT 1)
          RETURNING partition, due_at AS due
        LOOP
          n_changes := n_changes + 1;
          l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
          l_changes__pending := array_append(l_changes__pending, NULL::bigint);
          l_changes__dead := array_append(l_changes__dead, NULL::bigint);
          l_changes__due := array_append(l_changes__due, found_row.due::bigint);
        END LOOP;
      END IF;
    END LOOP;
  END IF;
  n_unscheduled := 0;
  l_unscheduled__seq := NULL;
  FOR found_row IN SELECT -seq AS seq FROM (SELECT unnest(l_selected__seq) AS seq) AS selected_rows WHERE seq < 0
  LOOP
    n_unscheduled := n_unscheduled + 1;
    l_unscheduled__seq := array_append(l_unscheduled__seq, found_row.seq::bigint);
  END LOOP;
  IF n_unscheduled > 0 THEN
    n_removed := 0;
    l_removed__seq := NULL;
    l_removed__partition := NULL;
    l_removed__dead := NULL;
    l_removed__bytes := NULL;
    l_removed__key := NULL;
    l_removed__place := NULL;
    l_removed__blocked := NULL;
    FOR found_row IN DELETE FROM recloser_scheduled WHERE seq = ANY (coalesce(l_unscheduled__seq, '{}')) RETURNING -seq AS seq, partition, bytes
    LOOP
      n_removed := n_removed + 1;
      l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
      l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
      l_removed__dead := array_append(l_removed__dead, NULL::bigint);
      l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
      l_removed__key := array_append(l_removed__key, NULL::text);
      l_removed__place := array_append(l_removed__place, NULL::bigint);
      l_removed__blocked := array_append(l_removed__blocked, NULL::bigint);
    END LOOP;
    FOR found_row IN SELECT partition, -count(*) AS scheduled FROM (SELECT unnest(l_removed__partition) AS partition) AS removed_rows GROUP BY partition
    LOOP
      n_schedule_changes := n_schedule_changes + 1;
      l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
      l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
    END LOOP;
    v_total_scheduled := v_total_scheduled - n_removed;
    v_total_bytes := v_total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
    DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
  END IF;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('selected', j_selected, 'waits', j_waits);
END $$;

CREATE FUNCTION recloser_queue_backlogs(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
  v_has_inbox bigint := 1;
  n_counts integer := 0;
  n_backlogs integer := 0;
  l_counts__name text[];
  l_counts__pending bigint[];
  l_counts__dead bigint[];
  l_counts__scheduled bigint[];
  l_counts__is_paused bigint[];
  l_counts__paused bigint[];
  j_backlogs json[] := '{}';
BEGIN
  FOR found_row IN SELECT name, pending, dead, scheduled, is_paused, (
    SELECT count(*) FROM recloser_pauses WHERE backlog = recloser_backlogs.id AND paused = 1 AND revision > 0
    ) AS paused FROM recloser_backlogs
  LOOP
    n_counts := n_counts + 1;
    l_counts__name := array_append(l_counts__name, found_row.name::text);
    l_counts__pending := array_append(l_counts__pending, found_row.pending::bigint);
    l_counts__dead := array_append(l_counts__dead, found_row.dead::bigint);
    l_counts__scheduled := array_append(l_counts__scheduled, found_row.scheduled::bigint);
    l_counts__is_paused := array_append(l_counts__is_paused, found_row.is_paused::bigint);
    l_counts__paused := array_append(l_counts__paused, found_row.paused::bigint);
  END LOOP;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT backlog AS name, count(*) - count(defer_for) AS pending, 0 AS dead, count(defer_for) AS scheduled,
      0 AS is_paused, 0 AS paused FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox GROUP BY backlog
    LOOP
      n_counts := n_counts + 1;
      l_counts__name := array_append(l_counts__name, found_row.name::text);
      l_counts__pending := array_append(l_counts__pending, found_row.pending::bigint);
      l_counts__dead := array_append(l_counts__dead, found_row.dead::bigint);
      l_counts__scheduled := array_append(l_counts__scheduled, found_row.scheduled::bigint);
      l_counts__is_paused := array_append(l_counts__is_paused, found_row.is_paused::bigint);
      l_counts__paused := array_append(l_counts__paused, found_row.paused::bigint);
    END LOOP;
  END IF;
  FOR found_row IN SELECT name, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(is_paused) AS is_paused,
    max(paused) AS paused
    FROM (SELECT unnest(l_counts__name) AS name, unnest(l_counts__pending) AS pending, unnest(l_counts__dead) AS dead, unnest(l_counts__scheduled) AS scheduled, unnest(l_counts__is_paused) AS is_paused, unnest(l_counts__paused) AS paused) AS counts_rows
    WHERE pending + dead + scheduled + is_paused + paused > 0 GROUP BY name
  LOOP
    n_backlogs := n_backlogs + 1;
    j_backlogs := array_append(j_backlogs, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('backlogs', j_backlogs);
END $$;

CREATE FUNCTION recloser_queue_poll(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
  v_time bigint := server_time;
  v_has_inbox bigint := 1;
  n_backlogs integer := 0;
  n_filled integer := 0;
  j_backlogs json[] := '{}';
  j_filled json[] := '{}';
BEGIN
  FOR found_row IN SELECT name, revision, CASE WHEN least(prune_at, schedule_from) <= v_time + skew THEN 1 ELSE has_work END AS has_work
    FROM recloser_backlogs
  LOOP
    n_backlogs := n_backlogs + 1;
    j_backlogs := array_append(j_backlogs, row_to_json(found_row));
  END LOOP;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN WITH RECURSIVE filled (name) AS (
      SELECT min(backlog) FROM recloser_inbox
      UNION ALL
      SELECT (SELECT min(backlog) FROM recloser_inbox WHERE backlog > name) FROM filled WHERE name IS NOT NULL
      ) SELECT name FROM filled WHERE name IS NOT NULL
    LOOP
      n_filled := n_filled + 1;
      j_filled := array_append(j_filled, row_to_json(found_row));
    END LOOP;
    FOR found_row IN WITH RECURSIVE filled (name) AS (
      SELECT min(backlog) FROM recloser_delayed_inbox
      UNION ALL
      SELECT (SELECT min(backlog) FROM recloser_delayed_inbox WHERE backlog > name) FROM filled WHERE name IS NOT NULL
      ) SELECT name FROM filled WHERE name IS NOT NULL
    LOOP
      n_filled := n_filled + 1;
      j_filled := array_append(j_filled, row_to_json(found_row));
    END LOOP;
  END IF;
  reply := json_build_object('backlogs', j_backlogs, 'filled', j_filled);
END $$;

CREATE FUNCTION recloser_queue_erase(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  v_dead_holds_key bigint;
  v_has_inbox bigint := 1;
  v_ticket bigint;
  v_id text;
  v_key text;
  v_partition text;
  v_format text;
  v_payload_kind text;
  v_bytes bigint;
  v_queued_at bigint;
  v_defer_for bigint;
  v_seq bigint;
  v_due_at bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text;
  v_claim_for bigint;
  v_error text;
  v_place bigint;
  v_is_behind bigint;
  v_of_key text := (args->>'of_key')::text;
  v_of_partition text := (args->>'of_partition')::text;
  v_after_number bigint := (args->>'after_number')::bigint;
  v_key_digest text := (args->>'key_digest')::text;
  v_oldest bigint;
  v_first_due bigint;
  n_incoming integer := 0;
  n_schedule_changes integer := 0;
  n_changes integer := 0;
  n_conflicting integer := 0;
  n_chosen integer := 0;
  n_searched integer := 0;
  n_erased integer := 0;
  n_unscheduled integer := 0;
  n_removed integer := 0;
  n_erased_results integer := 0;
  n_emptied integer := 0;
  n_counts integer := 0;
  l_incoming__ticket bigint[];
  l_incoming__id text[];
  l_incoming__key text[];
  l_incoming__partition text[];
  l_incoming__format text[];
  l_incoming__payload_kind text[];
  l_incoming__bytes bigint[];
  l_incoming__queued_at bigint[];
  l_incoming__defer_for bigint[];
  l_searched__partition text[];
  l_chosen__seq bigint[];
  l_chosen__bytes bigint[];
  l_erased__seq bigint[];
  l_unscheduled__seq bigint[];
  l_removed__partition text[];
  l_removed__bytes bigint[];
  l_removed__seq bigint[];
  l_removed__dead bigint[];
  l_removed__key text[];
  l_removed__place bigint[];
  l_removed__blocked bigint[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_emptied__name text[];
  j_counts json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  IF (v_max_entries IS NULL OR v_max_bytes IS NULL OR v_dead_holds_key IS NULL) THEN
    SELECT coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes), coalesce(v_dead_holds_key, dead_holds_key)
      FROM recloser_backlogs WHERE name = v_name
      INTO v_max_entries, v_max_bytes, v_dead_holds_key;
  END IF;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      n_incoming := n_incoming + 1;
      l_incoming__ticket := array_append(l_incoming__ticket, found_row.ticket::bigint);
      l_incoming__id := array_append(l_incoming__id, found_row.id::text);
      l_incoming__key := array_append(l_incoming__key, found_row.key::text);
      l_incoming__partition := array_append(l_incoming__partition, found_row.partition::text);
      l_incoming__format := array_append(l_incoming__format, found_row.format::text);
      l_incoming__payload_kind := array_append(l_incoming__payload_kind, found_row.payload_kind::text);
      l_incoming__bytes := array_append(l_incoming__bytes, found_row.bytes::bigint);
      l_incoming__queued_at := array_append(l_incoming__queued_at, found_row.queued_at::bigint);
      l_incoming__defer_for := array_append(l_incoming__defer_for, found_row.defer_for::bigint);
    END LOOP;
    IF n_incoming > 0 THEN
      FOR nth IN 1 .. n_incoming LOOP
        v_ticket := l_incoming__ticket[nth];
        v_id := l_incoming__id[nth];
        v_key := l_incoming__key[nth];
        v_partition := l_incoming__partition[nth];
        v_format := l_incoming__format[nth];
        v_payload_kind := l_incoming__payload_kind[nth];
        v_bytes := l_incoming__bytes[nth];
        v_queued_at := l_incoming__queued_at[nth];
        v_defer_for := l_incoming__defer_for[nth];
        v_queued_at := least(v_queued_at + v_skew, v_now);
        v_pending_from := least(v_pending_from, v_queued_at);
        v_inbox_from := greatest(v_inbox_from, v_ticket);
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          IF (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
            AND (SELECT due_at FROM recloser_scheduled AS s
            WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at) THEN
            v_due_at := v_queued_at + coalesce(v_defer_for, 0);
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (-v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_scheduled := v_total_scheduled + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            v_schedule_from := least(v_schedule_from, v_due_at);
            FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
            LOOP
              n_schedule_changes := n_schedule_changes + 1;
              l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
              l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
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
              CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
          END IF;
        ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key))
          AND (SELECT recloser_is_same_payload(format, body, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket))) FROM recloser_payloads WHERE seq = v_seq)) THEN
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
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
            l_changes__due := array_append(l_changes__due, NULL::bigint);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
            END IF;
          END IF;
          FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
          LOOP
            n_conflicting := n_conflicting + 1;
          END LOOP;
        END IF;
      END LOOP;
      DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
      IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_incoming__defer_for) AS defer_for) AS incoming_rows WHERE defer_for IS NOT NULL)) THEN
        DELETE FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
      END IF;
      IF (n_incoming = 2000 OR (SELECT sum(bytes) FROM (SELECT unnest(l_incoming__bytes) AS bytes) AS incoming_rows) >= 16777216) THEN
        v_is_behind := 1;
      END IF;
    END IF;
  END IF;
  IF (v_is_behind IS NULL) THEN
    IF (v_of_key IS NOT NULL) THEN
      FOR found_row IN SELECT -seq AS seq, bytes FROM recloser_scheduled AS s
        WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_of_key AND (v_of_partition IS NULL OR partition = v_of_partition) ORDER BY s.due_at DESC, s.seq DESC LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
    ELSIF (v_of_partition IS NOT NULL) THEN
      FOR found_row IN SELECT -seq AS seq, bytes FROM recloser_scheduled AS s
        WHERE backlog = v_backlog AND bytes >= 0 AND partition = v_of_partition ORDER BY s.due_at DESC, s.seq DESC LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
    ELSE
      FOR found_row IN SELECT -seq AS seq, bytes FROM recloser_scheduled AS s
        WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at DESC, s.seq DESC LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
    END IF;
    IF (v_of_key IS NOT NULL) THEN
      IF (coalesce(v_of_partition, '') = '') THEN
        FOR found_row IN SELECT seq AS seq, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = '' AND key BETWEEN v_of_key AND v_of_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1000 - n_chosen
        LOOP
          n_chosen := n_chosen + 1;
          l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
          l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
        END LOOP;
      END IF;
      IF (v_of_key IS NOT NULL) THEN
        FOR found_row IN SELECT name AS partition FROM recloser_partitions
          WHERE backlog = v_backlog AND revision > 0 AND (v_of_partition IS NULL OR name = v_of_partition) AND (
          SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND key BETWEEN v_of_key AND v_of_key
          ORDER BY key, place, seq LIMIT 1
          ) IS NOT NULL
        LOOP
          n_searched := n_searched + 1;
          l_searched__partition := array_append(l_searched__partition, found_row.partition::text);
        END LOOP;
      END IF;
      FOR nth IN 1 .. n_searched LOOP
        v_partition := l_searched__partition[nth];
        IF (v_partition <> '') THEN
          FOR found_row IN SELECT seq AS seq, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND key BETWEEN v_of_key AND v_of_key ORDER BY key DESC, place DESC, seq DESC LIMIT 1000 - n_chosen
          LOOP
            n_chosen := n_chosen + 1;
            l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
            l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
          END LOOP;
        END IF;
      END LOOP;
      FOR found_row IN SELECT seq AS seq, bytes FROM recloser_entries  WHERE backlog = v_backlog AND former_key BETWEEN v_of_key AND v_of_key AND (v_of_partition IS NULL OR partition = v_of_partition) ORDER BY former_key, seq LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
    ELSE
      FOR found_row IN SELECT seq AS seq, bytes FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_of_partition AND key IS NOT NULL ORDER BY key DESC, place DESC, seq DESC LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
      FOR found_row IN SELECT seq AS seq, bytes FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND partition <> '' AND coalesce(key, '') = ''
        AND partition BETWEEN v_of_partition AND v_of_partition ORDER BY partition, queued_at, seq LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
      FOR found_row IN SELECT seq AS seq, bytes FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND partition <> '' AND coalesce(key, '') = ''
        AND partition BETWEEN v_of_partition AND v_of_partition ORDER BY partition, queued_at, seq LIMIT 1000 - n_chosen
      LOOP
        n_chosen := n_chosen + 1;
        l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
        l_chosen__bytes := array_append(l_chosen__bytes, found_row.bytes::bigint);
      END LOOP;
    END IF;
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, bytes FROM (SELECT unnest(l_chosen__seq) AS seq, unnest(l_chosen__bytes) AS bytes) AS chosen_rows) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      n_erased := n_erased + 1;
      l_erased__seq := array_append(l_erased__seq, found_row.seq::bigint);
    END LOOP;
    n_unscheduled := 0;
    l_unscheduled__seq := NULL;
    FOR found_row IN SELECT -seq AS seq FROM (SELECT unnest(l_erased__seq) AS seq) AS erased_rows WHERE seq < 0
    LOOP
      n_unscheduled := n_unscheduled + 1;
      l_unscheduled__seq := array_append(l_unscheduled__seq, found_row.seq::bigint);
    END LOOP;
    IF n_unscheduled > 0 THEN
      n_removed := 0;
      l_removed__partition := NULL;
      l_removed__bytes := NULL;
      l_removed__seq := NULL;
      l_removed__dead := NULL;
      l_removed__key := NULL;
      l_removed__place := NULL;
      l_removed__blocked := NULL;
      FOR found_row IN DELETE FROM recloser_scheduled WHERE seq = ANY (coalesce(l_unscheduled__seq, '{}')) RETURNING -seq AS seq, partition, bytes
      LOOP
        n_removed := n_removed + 1;
        l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
        l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
        l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
        l_removed__dead := array_append(l_removed__dead, NULL::bigint);
        l_removed__key := array_append(l_removed__key, NULL::text);
        l_removed__place := array_append(l_removed__place, NULL::bigint);
        l_removed__blocked := array_append(l_removed__blocked, NULL::bigint);
      END LOOP;
      FOR found_row IN SELECT partition, -count(*) AS scheduled FROM (SELECT unnest(l_removed__partition) AS partition) AS removed_rows GROUP BY partition
      LOOP
        n_schedule_changes := n_schedule_changes + 1;
        l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
        l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
      END LOOP;
      v_total_scheduled := v_total_scheduled - n_removed;
      v_total_bytes := v_total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
      DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
    END IF;
    n_removed := 0;
    l_removed__partition := NULL;
    l_removed__bytes := NULL;
    l_removed__seq := NULL;
    l_removed__dead := NULL;
    l_removed__key := NULL;
    l_removed__place := NULL;
    l_removed__blocked := NULL;
    FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (coalesce(l_erased__seq, '{}')) RETURNING seq, key, partition, place, blocked, dead, bytes
    LOOP
      n_removed := n_removed + 1;
      l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
      l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
      l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
      l_removed__dead := array_append(l_removed__dead, found_row.dead::bigint);
      l_removed__key := array_append(l_removed__key, found_row.key::text);
      l_removed__place := array_append(l_removed__place, found_row.place::bigint);
      l_removed__blocked := array_append(l_removed__blocked, found_row.blocked::bigint);
    END LOOP;
    IF n_removed > 0 THEN
      DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
      FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT unnest(l_removed__partition) AS partition, unnest(l_removed__dead) AS dead) AS removed_rows GROUP BY partition
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
        l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
        l_changes__due := array_append(l_changes__due, NULL::bigint);
      END LOOP;
      v_total_entries := v_total_entries - n_removed;
      v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
      FOR nth IN 1 .. n_removed LOOP
        v_seq := l_removed__seq[nth];
        v_key := l_removed__key[nth];
        v_partition := l_removed__partition[nth];
        v_place := l_removed__place[nth];
        v_blocked := l_removed__blocked[nth];
        IF (v_key IS NOT NULL AND v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, NULL::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
        END IF;
      END LOOP;
    END IF;
    IF (n_erased = n_chosen AND n_chosen < 1000) THEN
      v_after_number := greatest(v_after_number, v_results_from - 1) + 5000;
      FOR found_row IN DELETE FROM recloser_results
        WHERE backlog = v_backlog AND number > 0 AND number BETWEEN v_results_from AND v_after_number AND number > v_after_number - 5000 AND (v_of_partition IS NULL OR partition = v_of_partition)
        AND (v_of_key IS NULL OR key = v_of_key OR key_digest = v_key_digest) RETURNING number
      LOOP
        n_erased_results := n_erased_results + 1;
      END LOOP;
      IF (v_after_number >= v_results_to) THEN
        v_after_number := NULL;
      END IF;
    END IF;
  END IF;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  FOR found_row IN SELECT n_erased AS entries, n_erased_results AS results, v_after_number AS next,
    CASE WHEN v_after_number IS NULL AND v_of_partition IS NOT NULL THEN coalesce((SELECT scheduled FROM recloser_scheduled_counts WHERE backlog = v_backlog AND partition = ''), 0)
    + coalesce((SELECT pending + dead FROM recloser_partitions WHERE name = '' AND backlog = v_backlog), 0) ELSE 0 END AS unassigned
  LOOP
    n_counts := n_counts + 1;
    j_counts := array_append(j_counts, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('counts', j_counts);
END $$;

CREATE FUNCTION recloser_queue_pause(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_partition text := (args->>'of_partition')::text;
  v_oldest bigint;
  v_first_due bigint;
  v_dead_holds_key bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  n_changed integer := 0;
  n_emptied integer := 0;
  l_emptied__name text[];
  j_changed json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  IF (v_of_partition IS NULL) THEN
    IF (v_is_paused <> 1) THEN
      v_is_paused := 1;
      FOR found_row IN SELECT 1 AS paused
      LOOP
        n_changed := n_changed + 1;
        j_changed := array_append(j_changed, row_to_json(found_row));
      END LOOP;
    END IF;
  ELSIF (NOT (v_pause_revision > 0 AND coalesce(
    (SELECT paused FROM recloser_pauses WHERE partition = v_of_partition AND backlog = v_backlog), 0) = 1)) THEN
    DELETE FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 0 AND revision < (v_now - 60000) * 1000;
    INSERT INTO recloser_pauses VALUES (v_of_partition, v_backlog, 1, v_revision)
      ON CONFLICT (partition, backlog) DO UPDATE SET paused = excluded.paused, revision = excluded.revision;
    v_pause_revision := v_revision;
    FOR found_row IN SELECT 1 AS paused
    LOOP
      n_changed := n_changed + 1;
      j_changed := array_append(j_changed, row_to_json(found_row));
    END LOOP;
  END IF;
  v_last_revision := v_revision;
  UPDATE recloser_partitions SET revision = v_revision WHERE name = v_of_partition AND backlog = v_backlog;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('changed', j_changed);
END $$;

CREATE FUNCTION recloser_queue_resume(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_partition text := (args->>'of_partition')::text;
  v_oldest bigint;
  v_first_due bigint;
  v_dead_holds_key bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  n_changed integer := 0;
  n_resumed integer := 0;
  n_emptied integer := 0;
  l_resumed__name text[];
  l_emptied__name text[];
  j_changed json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NOT NULL) THEN
    IF (v_of_partition IS NULL) THEN
      IF (v_is_paused <> 0) THEN
        v_is_paused := 0;
        FOR found_row IN SELECT 1 AS paused
        LOOP
          n_changed := n_changed + 1;
          j_changed := array_append(j_changed, row_to_json(found_row));
        END LOOP;
      END IF;
    ELSIF ((v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = v_of_partition AND backlog = v_backlog), 0) = 1)) THEN
      DELETE FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 0 AND revision < (v_now - 60000) * 1000;
      INSERT INTO recloser_pauses VALUES (v_of_partition, v_backlog, 0, v_revision)
        ON CONFLICT (partition, backlog) DO UPDATE SET paused = excluded.paused, revision = excluded.revision;
      v_pause_revision := v_revision;
      FOR found_row IN SELECT 1 AS paused
      LOOP
        n_changed := n_changed + 1;
        j_changed := array_append(j_changed, row_to_json(found_row));
      END LOOP;
    END IF;
    v_last_revision := v_revision;
    IF (v_of_partition IS NOT NULL) THEN
      UPDATE recloser_partitions SET due_from = 0, gap = NULL, revision = v_revision WHERE name = v_of_partition AND backlog = v_backlog;
    ELSE
      FOR found_row IN SELECT name FROM recloser_partitions
        WHERE backlog = v_backlog AND revision > 0 AND (pending > 0 OR gap IS NOT NULL)
      LOOP
        n_resumed := n_resumed + 1;
        l_resumed__name := array_append(l_resumed__name, found_row.name::text);
      END LOOP;
      IF n_resumed > 0 THEN
        UPDATE recloser_partitions SET gap = NULL, revision = v_revision
          WHERE name = ANY (coalesce(l_resumed__name, '{}')) AND backlog = v_backlog;
      END IF;
    END IF;
    IF (v_last_revision = v_revision) THEN
      UPDATE recloser_partitions
        SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
        (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
        SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
        AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
        ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
      FOR found_row IN SELECT name FROM recloser_partitions
        WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
        ORDER BY revision LIMIT 1000
      LOOP
        n_emptied := n_emptied + 1;
        l_emptied__name := array_append(l_emptied__name, found_row.name::text);
      END LOOP;
      IF n_emptied > 0 THEN
        DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
      END IF;
    END IF;
    SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
      INTO v_oldest;
    SELECT due_from FROM recloser_partitions
      WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
      INTO v_first_due;
    UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
      WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  END IF;
  reply := json_build_object('changed', j_changed);
END $$;

CREATE FUNCTION recloser_queue_pauses(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_of_partition text;
  n_pauses integer := 0;
  j_pauses json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_is_paused = 1) THEN
    FOR found_row IN SELECT v_of_partition AS partition
    LOOP
      n_pauses := n_pauses + 1;
      j_pauses := array_append(j_pauses, row_to_json(found_row));
    END LOOP;
  END IF;
  FOR found_row IN SELECT partition FROM recloser_pauses  WHERE backlog = v_backlog AND revision > 0 AND paused = 1
  LOOP
    n_pauses := n_pauses + 1;
    j_pauses := array_append(j_pauses, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('pauses', j_pauses);
END $$;

CREATE FUNCTION recloser_queue_moveout(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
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
  v_defer_for bigint;
  v_seq bigint;
  v_due_at bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text := (args->>'owner')::text;
  v_error text;
  v_place bigint;
  v_dead_holds_key bigint;
  v_is_behind bigint;
  v_section text := (args->>'section')::text;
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
  n_incoming integer := 0;
  n_schedule_changes integer := 0;
  n_changes integer := 0;
  n_conflicting integer := 0;
  n_waits integer := 0;
  n_chosen integer := 0;
  n_emptied integer := 0;
  l_incoming__ticket bigint[];
  l_incoming__id text[];
  l_incoming__key text[];
  l_incoming__partition text[];
  l_incoming__format text[];
  l_incoming__payload_kind text[];
  l_incoming__bytes bigint[];
  l_incoming__queued_at bigint[];
  l_incoming__defer_for bigint[];
  l_chosen__is_in_flight bigint[];
  l_chosen__seq bigint[];
  l_chosen__partition text[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_emptied__name text[];
  j_chosen json[] := '{}';
  j_waits json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  v_paused_until := v_now + v_claim_for;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      n_incoming := n_incoming + 1;
      l_incoming__ticket := array_append(l_incoming__ticket, found_row.ticket::bigint);
      l_incoming__id := array_append(l_incoming__id, found_row.id::text);
      l_incoming__key := array_append(l_incoming__key, found_row.key::text);
      l_incoming__partition := array_append(l_incoming__partition, found_row.partition::text);
      l_incoming__format := array_append(l_incoming__format, found_row.format::text);
      l_incoming__payload_kind := array_append(l_incoming__payload_kind, found_row.payload_kind::text);
      l_incoming__bytes := array_append(l_incoming__bytes, found_row.bytes::bigint);
      l_incoming__queued_at := array_append(l_incoming__queued_at, found_row.queued_at::bigint);
      l_incoming__defer_for := array_append(l_incoming__defer_for, found_row.defer_for::bigint);
    END LOOP;
    IF n_incoming > 0 THEN
      FOR nth IN 1 .. n_incoming LOOP
        v_ticket := l_incoming__ticket[nth];
        v_id := l_incoming__id[nth];
        v_key := l_incoming__key[nth];
        v_partition := l_incoming__partition[nth];
        v_format := l_incoming__format[nth];
        v_payload_kind := l_incoming__payload_kind[nth];
        v_bytes := l_incoming__bytes[nth];
        v_queued_at := l_incoming__queued_at[nth];
        v_defer_for := l_incoming__defer_for[nth];
        v_queued_at := least(v_queued_at + v_skew, v_now);
        v_pending_from := least(v_pending_from, v_queued_at);
        v_inbox_from := greatest(v_inbox_from, v_ticket);
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          IF (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
            AND (SELECT due_at FROM recloser_scheduled AS s
            WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at) THEN
            v_due_at := v_queued_at + coalesce(v_defer_for, 0);
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (-v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_scheduled := v_total_scheduled + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            v_schedule_from := least(v_schedule_from, v_due_at);
            FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
            LOOP
              n_schedule_changes := n_schedule_changes + 1;
              l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
              l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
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
              CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
          END IF;
        ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key))
          AND (SELECT recloser_is_same_payload(format, body, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket))) FROM recloser_payloads WHERE seq = v_seq)) THEN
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
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
            l_changes__due := array_append(l_changes__due, NULL::bigint);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
            END IF;
          END IF;
          FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
          LOOP
            n_conflicting := n_conflicting + 1;
          END LOOP;
        END IF;
      END LOOP;
      DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
      IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_incoming__defer_for) AS defer_for) AS incoming_rows WHERE defer_for IS NOT NULL)) THEN
        DELETE FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
      END IF;
      IF (n_incoming = 2000 OR (SELECT sum(bytes) FROM (SELECT unnest(l_incoming__bytes) AS bytes) AS incoming_rows) >= 16777216) THEN
        v_is_behind := 1;
      END IF;
    END IF;
  END IF;
  IF (v_is_behind = 1) THEN
    FOR found_row IN SELECT 'inbox' AS reason
    LOOP
      n_waits := n_waits + 1;
      j_waits := array_append(j_waits, row_to_json(found_row));
    END LOOP;
  ELSIF (v_section = 'keyed') THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at - v_skew AS queued_at, first_queued_at - v_skew AS first_queued_at, due_at - v_skew AS due_at, failed_at - v_skew AS failed_at, first_strike_at - v_skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target) OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > v_now AND owner <> v_owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries  WHERE backlog = v_backlog AND key IS NOT NULL AND (partition, key, place, seq) > (v_of_partition, v_of_key, v_after_place, v_after_seq)
      ORDER BY partition, key, place, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      n_chosen := n_chosen + 1;
      l_chosen__is_in_flight := array_append(l_chosen__is_in_flight, found_row.is_in_flight::bigint);
      l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
      l_chosen__partition := array_append(l_chosen__partition, found_row.partition::text);
      j_chosen := array_append(j_chosen, row_to_json(found_row));
    END LOOP;
  ELSIF (v_section = 'pending') THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at - v_skew AS queued_at, first_queued_at - v_skew AS first_queued_at, due_at - v_skew AS due_at, failed_at - v_skew AS failed_at, first_strike_at - v_skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target) OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > v_now AND owner <> v_owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND (queued_at, seq) > (v_listed_at, v_after_seq) AND coalesce(key, '') = ''
      ORDER BY queued_at, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      n_chosen := n_chosen + 1;
      l_chosen__is_in_flight := array_append(l_chosen__is_in_flight, found_row.is_in_flight::bigint);
      l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
      l_chosen__partition := array_append(l_chosen__partition, found_row.partition::text);
      j_chosen := array_append(j_chosen, row_to_json(found_row));
    END LOOP;
  ELSIF (v_section = 'dead') THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT seq, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at - v_skew AS queued_at, first_queued_at - v_skew AS first_queued_at, due_at - v_skew AS due_at, failed_at - v_skew AS failed_at, first_strike_at - v_skew AS first_strike_at, last_error AS error, queued_at AS listed_at,
      CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
      CASE WHEN (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target) OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
      CASE WHEN claimed_until > v_now AND owner <> v_owner THEN 1 ELSE 0 END AS is_in_flight
      FROM recloser_entries  WHERE backlog = v_backlog AND dead = 1 AND (queued_at, seq) > (v_listed_at, v_after_seq) AND coalesce(key, '') = ''
      ORDER BY queued_at, seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      n_chosen := n_chosen + 1;
      l_chosen__is_in_flight := array_append(l_chosen__is_in_flight, found_row.is_in_flight::bigint);
      l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
      l_chosen__partition := array_append(l_chosen__partition, found_row.partition::text);
      j_chosen := array_append(j_chosen, row_to_json(found_row));
    END LOOP;
  ELSE
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT -seq AS seq, id, key, partition, payload_kind, bytes, queued_at - v_skew AS queued_at,
      due_at - v_skew AS scheduled_for, due_at AS listed_at, 0 AS is_in_flight,
      CAST(-seq AS text) || ' ' || CAST(queued_at AS text) AS origin
      FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND (due_at, seq) > (v_listed_at, -v_after_seq) ORDER BY s.due_at, s.seq LIMIT 1000) AS listed)
      AS summed WHERE bytes_before < 4194304
    LOOP
      n_chosen := n_chosen + 1;
      l_chosen__is_in_flight := array_append(l_chosen__is_in_flight, found_row.is_in_flight::bigint);
      l_chosen__seq := array_append(l_chosen__seq, found_row.seq::bigint);
      l_chosen__partition := array_append(l_chosen__partition, found_row.partition::text);
      j_chosen := array_append(j_chosen, row_to_json(found_row));
    END LOOP;
  END IF;
  IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_chosen__is_in_flight) AS is_in_flight) AS chosen_rows WHERE is_in_flight = 1)) THEN
    FOR found_row IN SELECT 'claim' AS reason
    LOOP
      n_waits := n_waits + 1;
      j_waits := array_append(j_waits, row_to_json(found_row));
    END LOOP;
  ELSE
    UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
      WHERE seq = ANY (coalesce(l_chosen__seq, '{}')) AND dead = 0 AND (owner IS NULL OR substr(owner, 1, length(v_target)) = v_target);
    v_claims_from := least(v_claims_from, v_now + v_claim_for);
    FOR found_row IN SELECT DISTINCT partition FROM (SELECT unnest(l_chosen__seq) AS seq, unnest(l_chosen__partition) AS partition) AS chosen_rows WHERE seq > 0
    LOOP
      n_changes := n_changes + 1;
      l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
      l_changes__pending := array_append(l_changes__pending, NULL::bigint);
      l_changes__dead := array_append(l_changes__dead, NULL::bigint);
      l_changes__due := array_append(l_changes__due, NULL::bigint);
    END LOOP;
    SELECT json_build_object('seqs', array_agg(seq), 'formats', array_agg(format), 'lengths', array_agg(length(body))),
      string_agg(body, '')
      INTO contents, bodies FROM (SELECT seq, format, body FROM recloser_payloads WHERE seq = ANY (coalesce(l_chosen__seq, '{}'))) AS attached HAVING count(*) > 0;
  END IF;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('chosen', j_chosen, 'waits', j_waits);
END $$;

CREATE FUNCTION recloser_queue_movein(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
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
  v_defer_for bigint;
  v_seq bigint;
  v_due_at bigint;
  v_last_place bigint;
  v_blocked bigint;
  v_owner text := (args->>'owner')::text;
  v_error text;
  v_place bigint;
  v_dead_holds_key bigint;
  v_is_behind bigint;
  v_must_wait bigint;
  v_former_key text;
  v_dead bigint;
  v_attempts bigint;
  v_earlier_attempts bigint;
  v_streak bigint;
  v_strikes bigint;
  v_kind text;
  v_cause text;
  v_status bigint;
  v_answer text;
  v_first_queued_at bigint;
  v_failed_at bigint;
  v_first_strike_at bigint;
  v_scheduled_for bigint;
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
  n_entries integer := 0;
  n_incoming integer := 0;
  n_schedule_changes integer := 0;
  n_changes integer := 0;
  n_conflicting integer := 0;
  n_outcomes integer := 0;
  n_emptied integer := 0;
  l_incoming__ticket bigint[];
  l_incoming__id text[];
  l_incoming__key text[];
  l_incoming__partition text[];
  l_incoming__format text[];
  l_incoming__payload_kind text[];
  l_incoming__bytes bigint[];
  l_incoming__queued_at bigint[];
  l_incoming__defer_for bigint[];
  l_entries__id text[];
  l_entries__key text[];
  l_entries__former_key text[];
  l_entries__partition text[];
  l_entries__place bigint[];
  l_entries__payload_kind text[];
  l_entries__bytes bigint[];
  l_entries__dead bigint[];
  l_entries__attempts bigint[];
  l_entries__earlier_attempts bigint[];
  l_entries__streak bigint[];
  l_entries__strikes bigint[];
  l_entries__kind text[];
  l_entries__cause text[];
  l_entries__status bigint[];
  l_entries__answer text[];
  l_entries__queued_at bigint[];
  l_entries__first_queued_at bigint[];
  l_entries__due_at bigint[];
  l_entries__failed_at bigint[];
  l_entries__first_strike_at bigint[];
  l_entries__scheduled_for bigint[];
  l_entries__error text[];
  l_entries__origin text[];
  l_entries__was_in_flight bigint[];
  l_entries__format text[];
  l_entries__start bigint[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_emptied__name text[];
  j_outcomes json[] := '{}';
BEGIN
  IF args ? 'entries' THEN
    taken := args->'entries';
    n_entries := taken->>'length';
    l_entries__id := taken->>'id';
    l_entries__key := taken->>'key';
    l_entries__former_key := taken->>'former_key';
    l_entries__partition := taken->>'partition';
    l_entries__place := taken->>'place';
    l_entries__payload_kind := taken->>'payload_kind';
    l_entries__bytes := taken->>'bytes';
    l_entries__dead := taken->>'dead';
    l_entries__attempts := taken->>'attempts';
    l_entries__earlier_attempts := taken->>'earlier_attempts';
    l_entries__streak := taken->>'streak';
    l_entries__strikes := taken->>'strikes';
    l_entries__kind := taken->>'kind';
    l_entries__cause := taken->>'cause';
    l_entries__status := taken->>'status';
    l_entries__answer := taken->>'answer';
    l_entries__queued_at := taken->>'queued_at';
    l_entries__first_queued_at := taken->>'first_queued_at';
    l_entries__due_at := taken->>'due_at';
    l_entries__failed_at := taken->>'failed_at';
    l_entries__first_strike_at := taken->>'first_strike_at';
    l_entries__scheduled_for := taken->>'scheduled_for';
    l_entries__error := taken->>'error';
    l_entries__origin := taken->>'origin';
    l_entries__was_in_flight := taken->>'was_in_flight';
    l_entries__format := taken->>'format';
    l_entries__start := taken->>'start';
  END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  v_paused_until := v_now + v_claim_for;
  IF (v_has_inbox = 1) THEN
    FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM (SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
      UNION ALL SELECT backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax, delay FROM recloser_delayed_inbox) AS inbox
      WHERE backlog = v_name ORDER BY ticket LIMIT 2000) AS listed)
      AS summed WHERE bytes_before < 16777216
    LOOP
      n_incoming := n_incoming + 1;
      l_incoming__ticket := array_append(l_incoming__ticket, found_row.ticket::bigint);
      l_incoming__id := array_append(l_incoming__id, found_row.id::text);
      l_incoming__key := array_append(l_incoming__key, found_row.key::text);
      l_incoming__partition := array_append(l_incoming__partition, found_row.partition::text);
      l_incoming__format := array_append(l_incoming__format, found_row.format::text);
      l_incoming__payload_kind := array_append(l_incoming__payload_kind, found_row.payload_kind::text);
      l_incoming__bytes := array_append(l_incoming__bytes, found_row.bytes::bigint);
      l_incoming__queued_at := array_append(l_incoming__queued_at, found_row.queued_at::bigint);
      l_incoming__defer_for := array_append(l_incoming__defer_for, found_row.defer_for::bigint);
    END LOOP;
    IF n_incoming > 0 THEN
      FOR nth IN 1 .. n_incoming LOOP
        v_ticket := l_incoming__ticket[nth];
        v_id := l_incoming__id[nth];
        v_key := l_incoming__key[nth];
        v_partition := l_incoming__partition[nth];
        v_format := l_incoming__format[nth];
        v_payload_kind := l_incoming__payload_kind[nth];
        v_bytes := l_incoming__bytes[nth];
        v_queued_at := l_incoming__queued_at[nth];
        v_defer_for := l_incoming__defer_for[nth];
        v_queued_at := least(v_queued_at + v_skew, v_now);
        v_pending_from := least(v_pending_from, v_queued_at);
        v_inbox_from := greatest(v_inbox_from, v_ticket);
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          IF (v_defer_for IS NOT NULL OR v_key IS NOT NULL AND v_schedule_from <= v_queued_at
            AND (SELECT due_at FROM recloser_scheduled AS s
            WHERE backlog = v_backlog AND key IS NOT NULL AND key = v_key ORDER BY s.due_at, s.seq LIMIT 1) <= v_queued_at) THEN
            v_due_at := v_queued_at + coalesce(v_defer_for, 0);
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (-v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_scheduled := v_total_scheduled + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            v_schedule_from := least(v_schedule_from, v_due_at);
            FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
            LOOP
              n_schedule_changes := n_schedule_changes + 1;
              l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
              l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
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
              CASE WHEN FALSE THEN v_owner END, CASE WHEN FALSE THEN v_now + v_claim_for END)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
            v_total_entries := v_total_entries + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
            LOOP
              n_changes := n_changes + 1;
              l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
              l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
              l_changes__dead := array_append(l_changes__dead, NULL::bigint);
              l_changes__due := array_append(l_changes__due, found_row.due::bigint);
            END LOOP;
          END IF;
        ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key))
          AND (SELECT recloser_is_same_payload(format, body, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket))) FROM recloser_payloads WHERE seq = v_seq)) THEN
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
          INSERT INTO recloser_payloads VALUES (v_seq, v_format, coalesce((SELECT body FROM recloser_inbox WHERE backlog = v_name AND ticket = v_ticket), (SELECT body FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = v_ticket)));
          v_total_entries := v_total_entries + 1;
          v_total_bytes := v_total_bytes + v_bytes;
          FOR found_row IN SELECT v_partition AS partition, 1 AS pending, v_now AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
          UPDATE recloser_entries SET kind = 'conflict', cause = 'ENTRY_CONFLICT', last_error = v_error WHERE seq = v_seq;
          UPDATE recloser_entries SET dead = 1, revision = v_revision WHERE seq = v_seq RETURNING key, partition, place, blocked
            INTO v_key, v_partition, v_place, v_blocked;
          FOR found_row IN SELECT v_partition AS partition, -1 AS pending, 1 AS dead
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
            l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
            l_changes__due := array_append(l_changes__due, NULL::bigint);
          END LOOP;
          IF (v_dead_holds_key = 0 AND v_key IS NOT NULL) THEN
            UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = v_seq;
            IF (v_blocked = 0) THEN
              FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
                ORDER BY key, place, seq LIMIT 1)
                RETURNING partition, due_at AS due
              LOOP
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, NULL::bigint);
                l_changes__dead := array_append(l_changes__dead, NULL::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
            END IF;
          END IF;
          FOR found_row IN SELECT seq, id, key, partition, payload_kind, bytes,
            coalesce(first_queued_at, queued_at) AS first_queued_at,
            attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts FROM recloser_entries WHERE seq = v_seq
          LOOP
            n_conflicting := n_conflicting + 1;
          END LOOP;
        END IF;
      END LOOP;
      DELETE FROM recloser_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
      IF (EXISTS (SELECT 1 FROM (SELECT unnest(l_incoming__defer_for) AS defer_for) AS incoming_rows WHERE defer_for IS NOT NULL)) THEN
        DELETE FROM recloser_delayed_inbox WHERE backlog = v_name AND ticket = ANY (coalesce(l_incoming__ticket, '{}'));
      END IF;
      IF (n_incoming = 2000 OR (SELECT sum(bytes) FROM (SELECT unnest(l_incoming__bytes) AS bytes) AS incoming_rows) >= 16777216) THEN
        v_is_behind := 1;
      END IF;
    END IF;
  END IF;
  v_must_wait := v_is_behind;
  FOR nth IN 1 .. n_entries LOOP
    v_id := l_entries__id[nth];
    v_key := l_entries__key[nth];
    v_former_key := l_entries__former_key[nth];
    v_partition := l_entries__partition[nth];
    v_place := l_entries__place[nth];
    v_payload_kind := l_entries__payload_kind[nth];
    v_bytes := l_entries__bytes[nth];
    v_dead := l_entries__dead[nth];
    v_attempts := l_entries__attempts[nth];
    v_earlier_attempts := l_entries__earlier_attempts[nth];
    v_streak := l_entries__streak[nth];
    v_strikes := l_entries__strikes[nth];
    v_kind := l_entries__kind[nth];
    v_cause := l_entries__cause[nth];
    v_status := l_entries__status[nth];
    v_answer := l_entries__answer[nth];
    v_queued_at := l_entries__queued_at[nth];
    v_first_queued_at := l_entries__first_queued_at[nth];
    v_due_at := l_entries__due_at[nth];
    v_failed_at := l_entries__failed_at[nth];
    v_first_strike_at := l_entries__first_strike_at[nth];
    v_scheduled_for := l_entries__scheduled_for[nth];
    v_error := l_entries__error[nth];
    v_origin := l_entries__origin[nth];
    v_was_in_flight := l_entries__was_in_flight[nth];
    v_format := l_entries__format[nth];
    v_start := l_entries__start[nth];
    IF (v_must_wait IS NULL) THEN
      IF (EXISTS (SELECT 1 FROM recloser_arrivals WHERE id = v_id AND origin = v_origin AND backlog = v_backlog)) THEN
        FOR found_row IN SELECT 'present' AS outcome
        LOOP
          n_outcomes := n_outcomes + 1;
          j_outcomes := array_append(j_outcomes, row_to_json(found_row));
        END LOOP;
      ELSIF (v_key = v_stuck_key AND v_partition = v_stuck_partition) THEN
        FOR found_row IN SELECT 'behind' AS outcome
        LOOP
          n_outcomes := n_outcomes + 1;
          j_outcomes := array_append(j_outcomes, row_to_json(found_row));
        END LOOP;
      ELSE
        SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND id = v_id
          UNION ALL SELECT -seq FROM recloser_scheduled AS s
          WHERE backlog = v_backlog AND TRUE AND id = v_id AND v_total_scheduled > 0 LIMIT 1
          INTO v_seq;
        IF (v_seq IS NULL) THEN
          IF (v_scheduled_for IS NULL) THEN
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
              INSERT INTO recloser_entries (backlog, id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer, queued_at, first_queued_at, due_at, failed_at, first_strike_at, last_error, blocked, revision, owner, claimed_until)
                VALUES (v_backlog, v_id, v_key, v_former_key, v_partition, v_place, v_payload_kind, v_bytes, v_dead, v_attempts, v_earlier_attempts, v_streak, v_strikes, v_kind, v_cause, v_status, v_answer, v_queued_at + v_skew, v_first_queued_at + v_skew, v_due_at + v_skew, v_failed_at + v_skew, v_first_strike_at + v_skew, v_error, v_blocked, v_revision,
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
                n_changes := n_changes + 1;
                l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
                l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
                l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
                l_changes__due := array_append(l_changes__due, found_row.due::bigint);
              END LOOP;
              INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
              FOR found_row IN SELECT 'moved' AS outcome
              LOOP
                n_outcomes := n_outcomes + 1;
                j_outcomes := array_append(j_outcomes, row_to_json(found_row));
              END LOOP;
            END IF;
          ELSE
            v_queued_at := least(v_queued_at, v_time) + v_skew;
            v_due_at := v_scheduled_for + v_skew;
            INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
              VALUES (v_backlog, v_id, v_key, v_partition, v_payload_kind, v_bytes, v_queued_at, v_due_at, v_revision)
              RETURNING seq INTO v_seq;
            INSERT INTO recloser_payloads VALUES (-v_seq, v_format, substr(sent, v_start::integer + 1, v_bytes::integer));
            v_total_scheduled := v_total_scheduled + 1;
            v_total_bytes := v_total_bytes + v_bytes;
            v_schedule_from := least(v_schedule_from, v_due_at);
            FOR found_row IN SELECT v_partition AS partition, 1 AS scheduled
            LOOP
              n_schedule_changes := n_schedule_changes + 1;
              l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
              l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
            END LOOP;
            INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
            FOR found_row IN SELECT 'moved' AS outcome
            LOOP
              n_outcomes := n_outcomes + 1;
              j_outcomes := array_append(j_outcomes, row_to_json(found_row));
            END LOOP;
          END IF;
        ELSIF ((EXISTS (SELECT 1 FROM recloser_entries WHERE seq = v_seq AND key IS NOT DISTINCT FROM v_key)
          OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -v_seq AND key IS NOT DISTINCT FROM v_key)) AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = v_seq AND format = v_format AND body = substr(sent, v_start::integer + 1, v_bytes::integer))) THEN
          UPDATE recloser_entries SET repeated = TRUE WHERE seq = v_seq AND claimed_until IS NOT NULL;
          INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
          FOR found_row IN SELECT 'present' AS outcome
          LOOP
            n_outcomes := n_outcomes + 1;
            j_outcomes := array_append(j_outcomes, row_to_json(found_row));
          END LOOP;
        ELSE
          v_stuck_key := v_key;
          v_stuck_partition := v_partition;
          FOR found_row IN SELECT 'conflict' AS outcome
          LOOP
            n_outcomes := n_outcomes + 1;
            j_outcomes := array_append(j_outcomes, row_to_json(found_row));
          END LOOP;
        END IF;
      END IF;
    END IF;
  END LOOP;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object('outcomes', j_outcomes);
END $$;

CREATE FUNCTION recloser_queue_settlemove(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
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
  v_dead_holds_key bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  n_removals integer := 0;
  n_releases integer := 0;
  n_renewals integer := 0;
  n_forgotten integer := 0;
  n_removed integer := 0;
  n_changes integer := 0;
  n_unscheduled integer := 0;
  n_schedule_changes integer := 0;
  n_emptied integer := 0;
  l_removals__seq bigint[];
  l_removed__seq bigint[];
  l_removed__partition text[];
  l_removed__dead bigint[];
  l_removed__bytes bigint[];
  l_removed__key text[];
  l_removed__place bigint[];
  l_removed__blocked bigint[];
  l_unscheduled__seq bigint[];
  l_releases__seq bigint[];
  l_renewals__seq bigint[];
  l_forgotten__id text[];
  l_forgotten__origin text[];
  l_changes__partition text[];
  l_changes__pending bigint[];
  l_changes__dead bigint[];
  l_changes__due bigint[];
  l_schedule_changes__partition text[];
  l_schedule_changes__scheduled bigint[];
  l_emptied__name text[];
BEGIN
  IF args ? 'removals' THEN
    taken := args->'removals';
    n_removals := taken->>'length';
    l_removals__seq := taken->>'seq';
  END IF;
  IF args ? 'releases' THEN
    taken := args->'releases';
    n_releases := taken->>'length';
    l_releases__seq := taken->>'seq';
  END IF;
  IF args ? 'renewals' THEN
    taken := args->'renewals';
    n_renewals := taken->>'length';
    l_renewals__seq := taken->>'seq';
  END IF;
  IF args ? 'forgotten' THEN
    taken := args->'forgotten';
    n_forgotten := taken->>'length';
    l_forgotten__id := taken->>'id';
    l_forgotten__origin := taken->>'origin';
  END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  v_paused_until := v_now + v_claim_for;
  IF n_removals > 0 THEN
    n_removed := 0;
    l_removed__seq := NULL;
    l_removed__partition := NULL;
    l_removed__dead := NULL;
    l_removed__bytes := NULL;
    l_removed__key := NULL;
    l_removed__place := NULL;
    l_removed__blocked := NULL;
    FOR found_row IN DELETE FROM recloser_entries WHERE seq = ANY (coalesce(l_removals__seq, '{}')) RETURNING seq, key, partition, place, blocked, dead, bytes
    LOOP
      n_removed := n_removed + 1;
      l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
      l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
      l_removed__dead := array_append(l_removed__dead, found_row.dead::bigint);
      l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
      l_removed__key := array_append(l_removed__key, found_row.key::text);
      l_removed__place := array_append(l_removed__place, found_row.place::bigint);
      l_removed__blocked := array_append(l_removed__blocked, found_row.blocked::bigint);
    END LOOP;
    IF n_removed > 0 THEN
      DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
      FOR found_row IN SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
        FROM (SELECT unnest(l_removed__partition) AS partition, unnest(l_removed__dead) AS dead) AS removed_rows GROUP BY partition
      LOOP
        n_changes := n_changes + 1;
        l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
        l_changes__pending := array_append(l_changes__pending, found_row.pending::bigint);
        l_changes__dead := array_append(l_changes__dead, found_row.dead::bigint);
        l_changes__due := array_append(l_changes__due, NULL::bigint);
      END LOOP;
      v_total_entries := v_total_entries - n_removed;
      v_total_bytes := v_total_bytes - (SELECT sum(bytes) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
      FOR nth IN 1 .. n_removed LOOP
        v_seq := l_removed__seq[nth];
        v_key := l_removed__key[nth];
        v_partition := l_removed__partition[nth];
        v_place := l_removed__place[nth];
        v_blocked := l_removed__blocked[nth];
        IF (v_key IS NOT NULL AND v_blocked = 0) THEN
          FOR found_row IN UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq FROM recloser_entries  WHERE backlog = v_backlog AND partition = v_partition AND (key, place, seq) > (v_key, v_place, v_seq) AND key <= v_key
            ORDER BY key, place, seq LIMIT 1)
            RETURNING partition, due_at AS due
          LOOP
            n_changes := n_changes + 1;
            l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
            l_changes__pending := array_append(l_changes__pending, NULL::bigint);
            l_changes__dead := array_append(l_changes__dead, NULL::bigint);
            l_changes__due := array_append(l_changes__due, found_row.due::bigint);
          END LOOP;
        END IF;
      END LOOP;
    END IF;
    n_unscheduled := 0;
    l_unscheduled__seq := NULL;
    FOR found_row IN SELECT -seq AS seq FROM (SELECT unnest(l_removals__seq) AS seq) AS removals_rows WHERE seq < 0
    LOOP
      n_unscheduled := n_unscheduled + 1;
      l_unscheduled__seq := array_append(l_unscheduled__seq, found_row.seq::bigint);
    END LOOP;
    IF n_unscheduled > 0 THEN
      n_removed := 0;
      l_removed__seq := NULL;
      l_removed__partition := NULL;
      l_removed__dead := NULL;
      l_removed__bytes := NULL;
      l_removed__key := NULL;
      l_removed__place := NULL;
      l_removed__blocked := NULL;
      FOR found_row IN DELETE FROM recloser_scheduled WHERE seq = ANY (coalesce(l_unscheduled__seq, '{}')) RETURNING -seq AS seq, partition, bytes
      LOOP
        n_removed := n_removed + 1;
        l_removed__seq := array_append(l_removed__seq, found_row.seq::bigint);
        l_removed__partition := array_append(l_removed__partition, found_row.partition::text);
        l_removed__dead := array_append(l_removed__dead, NULL::bigint);
        l_removed__bytes := array_append(l_removed__bytes, found_row.bytes::bigint);
        l_removed__key := array_append(l_removed__key, NULL::text);
        l_removed__place := array_append(l_removed__place, NULL::bigint);
        l_removed__blocked := array_append(l_removed__blocked, NULL::bigint);
      END LOOP;
      FOR found_row IN SELECT partition, -count(*) AS scheduled FROM (SELECT unnest(l_removed__partition) AS partition) AS removed_rows GROUP BY partition
      LOOP
        n_schedule_changes := n_schedule_changes + 1;
        l_schedule_changes__partition := array_append(l_schedule_changes__partition, found_row.partition::text);
        l_schedule_changes__scheduled := array_append(l_schedule_changes__scheduled, found_row.scheduled::bigint);
      END LOOP;
      v_total_scheduled := v_total_scheduled - n_removed;
      v_total_bytes := v_total_bytes - (SELECT coalesce(sum(bytes), 0) FROM (SELECT unnest(l_removed__bytes) AS bytes) AS removed_rows);
      DELETE FROM recloser_payloads WHERE seq = ANY (coalesce(l_removed__seq, '{}'));
    END IF;
  END IF;
  FOR found_row IN UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = 0 WHERE seq = ANY (coalesce(l_releases__seq, '{}')) AND owner IS NOT DISTINCT FROM v_owner
    RETURNING partition, due_at AS due
  LOOP
    n_changes := n_changes + 1;
    l_changes__partition := array_append(l_changes__partition, found_row.partition::text);
    l_changes__pending := array_append(l_changes__pending, NULL::bigint);
    l_changes__dead := array_append(l_changes__dead, NULL::bigint);
    l_changes__due := array_append(l_changes__due, found_row.due::bigint);
  END LOOP;
  UPDATE recloser_entries SET owner = v_owner, claimed_until = v_now + v_claim_for, prefetched = 0
    WHERE seq = ANY (coalesce(l_renewals__seq, '{}')) AND owner IS NOT DISTINCT FROM v_owner;
  FOR nth IN 1 .. n_forgotten LOOP
    v_id := l_forgotten__id[nth];
    v_origin := l_forgotten__origin[nth];
    DELETE FROM recloser_arrivals WHERE id = v_id AND origin = v_origin AND backlog = v_backlog;
  END LOOP;
  IF (v_total_entries = v_total_dead) THEN
    v_claims_from := NULL;
  END IF;
  IF n_changes > 0 THEN
    INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
      SELECT v_backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), v_revision,
      CASE WHEN max(pending) > 0 THEN v_now END
      FROM (SELECT unnest(l_changes__partition) AS partition, unnest(l_changes__pending) AS pending, unnest(l_changes__dead) AS dead, unnest(l_changes__due) AS due) AS changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (name, backlog) DO UPDATE
      SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at);
    v_total_dead := v_total_dead + (SELECT coalesce(sum(dead), 0) FROM (SELECT unnest(l_changes__dead) AS dead) AS changes_rows);
    v_last_revision := v_revision;
  END IF;
  IF n_schedule_changes > 0 THEN
    INSERT INTO recloser_scheduled_counts
      SELECT v_backlog, partition, sum(scheduled) FROM (SELECT unnest(l_schedule_changes__partition) AS partition, unnest(l_schedule_changes__scheduled) AS scheduled) AS schedule_changes_rows WHERE TRUE GROUP BY partition
      ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled;
    DELETE FROM recloser_scheduled_counts
      WHERE backlog = v_backlog AND partition = ANY (coalesce(l_schedule_changes__partition, '{}')) AND scheduled = 0;
    SELECT due_at FROM recloser_scheduled AS s
      WHERE backlog = v_backlog AND revision > 0 AND due_at >= v_schedule_from ORDER BY s.due_at, s.seq LIMIT 1
      INTO v_schedule_from;
    v_last_revision := v_revision;
  END IF;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object();
END $$;

CREATE FUNCTION recloser_queue_mark(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_id text := (args->>'id')::text;
  v_origin text := (args->>'origin')::text;
  n_outcomes integer := 0;
  j_outcomes json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  IF (EXISTS (SELECT 1 FROM recloser_arrivals WHERE id = v_id AND origin = v_origin AND backlog = v_backlog)) THEN
    FOR found_row IN SELECT 'present' AS outcome
    LOOP
      n_outcomes := n_outcomes + 1;
      j_outcomes := array_append(j_outcomes, row_to_json(found_row));
    END LOOP;
  ELSE
    INSERT INTO recloser_arrivals VALUES (v_id, v_origin, v_backlog);
  END IF;
  reply := json_build_object('outcomes', j_outcomes);
END $$;

CREATE FUNCTION recloser_queue_names(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
  n_backlogs integer := 0;
  j_backlogs json[] := '{}';
BEGIN
  FOR found_row IN SELECT name, results_to - results_from + 1 AS results FROM recloser_backlogs
  LOOP
    n_backlogs := n_backlogs + 1;
    j_backlogs := array_append(j_backlogs, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('backlogs', j_backlogs);
END $$;

CREATE FUNCTION recloser_queue_resultsout(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_after_number bigint := (args->>'after_number')::bigint;
  n_results integer := 0;
  j_results json[] := '{}';
BEGIN
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  v_results_from := v_after_number + 1;
  FOR found_row IN SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (SELECT number, id, key, attempts, key_digest, partition, status, result, queued_at, delivered_at - v_skew AS result_at, kept_until - v_skew AS kept_until,
    coalesce(length(result), 0) AS bytes
    FROM recloser_results
    WHERE backlog = v_backlog AND number > 0 AND number BETWEEN v_results_from AND v_results_to AND kept_until > v_now ORDER BY number LIMIT 1000) AS listed)
    AS summed WHERE bytes_before < 4194304
  LOOP
    n_results := n_results + 1;
    j_results := array_append(j_results, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('results', j_results);
END $$;

CREATE FUNCTION recloser_queue_resultsin(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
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
  v_total_scheduled bigint;
  v_schedule_from bigint;
  v_is_paused bigint;
  v_pause_revision bigint;
  v_now bigint;
  v_time bigint := server_time;
  v_revision bigint;
  v_id text;
  v_key text;
  v_attempts bigint;
  v_key_digest text;
  v_partition text;
  v_status bigint;
  v_result text;
  v_queued_at bigint;
  v_result_at bigint;
  v_kept_until bigint;
  v_oldest bigint;
  v_first_due bigint;
  v_dead_holds_key bigint;
  v_max_entries bigint;
  v_max_bytes bigint;
  n_results integer := 0;
  n_emptied integer := 0;
  l_results__id text[];
  l_results__key text[];
  l_results__attempts bigint[];
  l_results__key_digest text[];
  l_results__partition text[];
  l_results__status bigint[];
  l_results__result text[];
  l_results__queued_at bigint[];
  l_results__result_at bigint[];
  l_results__kept_until bigint[];
  l_emptied__name text[];
BEGIN
  IF args ? 'results' THEN
    taken := args->'results';
    n_results := taken->>'length';
    l_results__id := taken->>'id';
    l_results__key := taken->>'key';
    l_results__attempts := taken->>'attempts';
    l_results__key_digest := taken->>'key_digest';
    l_results__partition := taken->>'partition';
    l_results__status := taken->>'status';
    l_results__result := taken->>'result';
    l_results__queued_at := taken->>'queued_at';
    l_results__result_at := taken->>'result_at';
    l_results__kept_until := taken->>'kept_until';
  END IF;
  SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
    pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
    scheduled, schedule_from, is_paused, pause_revision
    FROM recloser_backlogs WHERE name = v_name
    INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
  v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
  v_skew := v_now - v_time;
  v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
  v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  IF (v_backlog IS NULL) THEN
    INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
      VALUES (v_name, 0, 0, 0, 0, v_now, 0);
    SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
      pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
      scheduled, schedule_from, is_paused, pause_revision
      FROM recloser_backlogs WHERE name = v_name
      INTO v_backlog, v_total_entries, v_total_dead, v_total_bytes, v_delivered_at, v_clock, v_skew, v_last_revision, v_pending_from, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision;
    v_now := greatest(v_time + coalesce(v_skew, 0), v_clock);
    v_skew := v_now - v_time;
    v_revision := greatest(v_last_revision + 1, (v_now) * 1000);
    v_paused_until := CASE WHEN v_paused_until > v_now THEN v_paused_until END;
  END IF;
  FOR nth IN 1 .. n_results LOOP
    v_id := l_results__id[nth];
    v_key := l_results__key[nth];
    v_attempts := l_results__attempts[nth];
    v_key_digest := l_results__key_digest[nth];
    v_partition := l_results__partition[nth];
    v_status := l_results__status[nth];
    v_result := l_results__result[nth];
    v_queued_at := l_results__queued_at[nth];
    v_result_at := l_results__result_at[nth];
    v_kept_until := l_results__kept_until[nth];
    IF (NOT EXISTS (SELECT 1 FROM recloser_results WHERE id = v_id AND backlog = v_backlog)) THEN
      v_results_to := v_results_to + 1;
      v_prune_at := least(v_prune_at, v_kept_until + v_skew + 60000);
      INSERT INTO recloser_results (backlog, number, id, key, attempts, key_digest, partition, status, result, queued_at, delivered_at, kept_until)
        VALUES (v_backlog, v_results_to, v_id, v_key, v_attempts, v_key_digest, v_partition, v_status, v_result, v_queued_at, v_result_at + v_skew, v_kept_until + v_skew);
    END IF;
  END LOOP;
  IF (v_last_revision = v_revision) THEN
    UPDATE recloser_partitions
      SET due_from = CASE WHEN NOT (v_pause_revision > 0 AND coalesce(
      (SELECT paused FROM recloser_pauses WHERE partition = recloser_partitions.name AND backlog = v_backlog), 0) = 1) THEN (
      SELECT due_at FROM recloser_entries  WHERE backlog = v_backlog AND partition = recloser_partitions.name AND dead = 0 AND blocked = 0 AND owner IS NULL
      AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
      ) END WHERE backlog = v_backlog AND revision > 0 AND revision = v_revision;
    FOR found_row IN SELECT name FROM recloser_partitions
      WHERE backlog = v_backlog AND pending = 0 AND dead = 0 AND revision < (v_now - 60000) * 1000
      ORDER BY revision LIMIT 1000
    LOOP
      n_emptied := n_emptied + 1;
      l_emptied__name := array_append(l_emptied__name, found_row.name::text);
    END LOOP;
    IF n_emptied > 0 THEN
      DELETE FROM recloser_partitions WHERE name = ANY (coalesce(l_emptied__name, '{}')) AND backlog = v_backlog;
    END IF;
  END IF;
  SELECT queued_at FROM recloser_entries  WHERE backlog = v_backlog AND dead = 0 AND queued_at >= v_pending_from ORDER BY queued_at, seq LIMIT 1
    INTO v_oldest;
  SELECT due_from FROM recloser_partitions
    WHERE backlog = v_backlog AND due_from IS NOT NULL AND v_is_paused = 0 ORDER BY due_from LIMIT 1
    INTO v_first_due;
  UPDATE recloser_backlogs SET (clock, pending_from, pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) = (v_now, coalesce(v_oldest, v_now), v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes))
    WHERE name = v_name AND (pending, dead, bytes, delivered_at, skew, revision, has_work, claims_from, inbox_from, results_from, results_to, prune_at, paused_until, scheduled, schedule_from, is_paused, pause_revision, dead_holds_key, max_entries, max_bytes) IS DISTINCT FROM (v_total_entries - v_total_dead, v_total_dead, v_total_bytes, v_delivered_at, v_skew, v_last_revision, CASE WHEN coalesce(v_first_due, v_claims_from) IS NULL THEN 0 ELSE 1 END, v_claims_from, v_inbox_from, v_results_from, v_results_to, v_prune_at, v_paused_until, v_total_scheduled, v_schedule_from, v_is_paused, v_pause_revision, coalesce(v_dead_holds_key, dead_holds_key), coalesce(v_max_entries, max_entries), coalesce(v_max_bytes, max_bytes));
  reply := json_build_object();
END $$;

CREATE FUNCTION recloser_queue_keys(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
  n_keys integer := 0;
  j_keys json[] := '{}';
BEGIN
  FOR found_row IN SELECT key_id, index_id, secret FROM recloser_keys ORDER BY number, key_id
  LOOP
    n_keys := n_keys + 1;
    j_keys := array_append(j_keys, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('keys', j_keys);
END $$;

CREATE FUNCTION recloser_queue_addkeys(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
  found_row record;
  taken jsonb;
  v_key_id text;
  v_index_id text;
  v_secret text;
  n_records integer := 0;
  n_keys integer := 0;
  l_records__key_id text[];
  l_records__index_id text[];
  l_records__secret text[];
  j_keys json[] := '{}';
BEGIN
  IF args ? 'records' THEN
    taken := args->'records';
    n_records := taken->>'length';
    l_records__key_id := taken->>'key_id';
    l_records__index_id := taken->>'index_id';
    l_records__secret := taken->>'secret';
  END IF;
  FOR nth IN 1 .. n_records LOOP
    v_key_id := l_records__key_id[nth];
    v_index_id := l_records__index_id[nth];
    v_secret := l_records__secret[nth];
    INSERT INTO recloser_keys (key_id, index_id, secret, number)
      VALUES (v_key_id, v_index_id, v_secret, (SELECT count(*) FROM recloser_keys)) ON CONFLICT DO NOTHING;
  END LOOP;
  FOR found_row IN SELECT key_id, index_id, secret FROM recloser_keys ORDER BY number, key_id
  LOOP
    n_keys := n_keys + 1;
    j_keys := array_append(j_keys, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('keys', j_keys);
END $$;

CREATE FUNCTION recloser_queue_keyuses(args jsonb, sent bytea, server_time bigint,
  OUT reply json, OUT contents json, OUT bodies bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  found_row record;
  taken jsonb;
  v_time bigint := server_time;
  n_uses integer := 0;
  j_uses json[] := '{}';
BEGIN
  FOR found_row IN SELECT (SELECT name FROM recloser_backlogs WHERE id = used.backlog) AS name, data_key, id_key, order_key,
    sum(is_entry) AS entries, sum(1 - is_entry) AS results
    FROM (
    SELECT backlog, 1 AS is_entry,
    CASE WHEN payload_kind LIKE '%:%' THEN substr(payload_kind, length(payload_kind) - 7) END AS data_key,
    CASE WHEN payload_kind LIKE '%:%' THEN CASE WHEN substr(id, 1, 4) = 'enc.'
    THEN substr(id, 5, 8) END END AS id_key,
    CASE WHEN payload_kind LIKE '%:%' THEN CASE WHEN substr(key, 1, 4) = 'enc.'
    THEN substr(key, 5, 8) END END AS order_key
    FROM recloser_entries
    UNION ALL SELECT backlog, 0, CASE WHEN substr(result, 2, 4) = 'enc.'
    THEN substr(result, 6, 8) END, CASE WHEN substr(id, 1, 4) = 'enc.'
    THEN substr(id, 5, 8) END, NULL
    FROM recloser_results WHERE kept_until > v_time
    ) AS used GROUP BY used.backlog, data_key, id_key, order_key
  LOOP
    n_uses := n_uses + 1;
    j_uses := array_append(j_uses, row_to_json(found_row));
  END LOOP;
  reply := json_build_object('uses', j_uses);
END $$;


  CREATE FUNCTION recloser_answer(request jsonb, sent bytea, OUT reply json, OUT bodies bytea) LANGUAGE plpgsql AS $$
  DECLARE
    operation text := request->>'operation';
    args jsonb := request->'args';
    schema_version integer := (SELECT coalesce(max(version), 0) FROM recloser_migrations);
    test_time bigint := request->'now';
    answer record;
    result json;
    contents json;
  BEGIN
    IF schema_version <> 5 THEN
      IF schema_version < 5 OR EXISTS (SELECT version FROM recloser_migrations
    WHERE version > 5 AND version NOT IN (SELECT version FROM recloser_additive_migrations)) THEN
        reply := json_build_object('status', 'other-version', 'version', schema_version);
        RETURN;
      END IF;
    END IF;

    IF operation IN ('commit','retry','drop','erase','pause','resume','moveOut','moveIn','settleMove','mark','resultsIn','addKeys') THEN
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
        answer := recloser_queue_commit(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'lookUp' THEN
        answer := recloser_queue_lookup(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'storedAmong' THEN
        answer := recloser_queue_storedamong(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'list' THEN
        answer := recloser_queue_list(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'listScheduled' THEN
        answer := recloser_queue_listscheduled(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'latestDead' THEN
        answer := recloser_queue_latestdead(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'causes' THEN
        answer := recloser_queue_causes(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'partitions' THEN
        answer := recloser_queue_partitions(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'standings' THEN
        answer := recloser_queue_standings(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'waiting' THEN
        answer := recloser_queue_waiting(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'retry' THEN
        answer := recloser_queue_retry(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'drop' THEN
        answer := recloser_queue_drop(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'backlogs' THEN
        answer := recloser_queue_backlogs(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'poll' THEN
        answer := recloser_queue_poll(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'erase' THEN
        answer := recloser_queue_erase(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'pause' THEN
        answer := recloser_queue_pause(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'resume' THEN
        answer := recloser_queue_resume(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'pauses' THEN
        answer := recloser_queue_pauses(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'moveOut' THEN
        answer := recloser_queue_moveout(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'moveIn' THEN
        answer := recloser_queue_movein(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'settleMove' THEN
        answer := recloser_queue_settlemove(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'mark' THEN
        answer := recloser_queue_mark(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'names' THEN
        answer := recloser_queue_names(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'resultsOut' THEN
        answer := recloser_queue_resultsout(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'resultsIn' THEN
        answer := recloser_queue_resultsin(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'keys' THEN
        answer := recloser_queue_keys(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'addKeys' THEN
        answer := recloser_queue_addkeys(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
      WHEN 'keyUses' THEN
        answer := recloser_queue_keyuses(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;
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
    answer record;
  BEGIN
    -- Under another of the user's default levels, this transaction may not see what a lock's last holder wrote.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
      COMMIT;
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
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
    answer := recloser_answer(request, sent);
    reply := answer.reply;
    COMMIT;
    -- Payloads travel beside the reply. Within JSON, a large one would take seconds.
    bodies := encode(coalesce(answer.bodies, ''), 'base64');
  END $$;

  CREATE OR REPLACE FUNCTION recloser_enqueue(
    backlog text, payload jsonb, key text DEFAULT NULL, id text DEFAULT NULL, delay interval DEFAULT NULL
  ) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT SET extra_float_digits = 1 AS $$
  DECLARE
    body bytea := convert_to(payload::text, 'UTF8');
    clock timestamptz := statement_timestamp();
    -- A day or a month is as long as the calendar says, in the session's time zone.
    delay_ms numeric := 1000 * (extract(epoch FROM clock + delay) - extract(epoch FROM clock));
    problem text;
  BEGIN
    IF backlog IS NULL OR '' IN (backlog, key, id) OR greatest(length(backlog), length(key), length(id)) > 512 THEN
      RAISE 'Recloser INVALID_OPTION: a backlog''s name, a key and an id have 1 to 512 characters'
      USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF delay_ms > 315619200000 THEN
      RAISE 'Recloser INVALID_OPTION: a delay is at most ten years' USING ERRCODE = 'invalid_parameter_value';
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
      'backlog', backlog, 'id', coalesce(id, gen_random_uuid()::text), 'hasOwnId', id IS NOT NULL, 'key', key, 'format', 'json',
      'delay', greatest(delay_ms, 0)
    ), body);
  END $$;
