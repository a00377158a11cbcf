// Runs in the user's transaction, and appends to the inbox. `queue/inbox-steps.ts` takes it from there.
//
// That transaction must commit as it would without us. So nothing here waits for a lock, and nothing uses NOTIFY
// (see `../announcer.ts`). Under SERIALIZABLE nothing reads the inbox, since a read conflicts with the inserts of other
// such transactions. The other tables are safe to read, because the store writes them under READ COMMITTED.
import { DEFAULT_LIMITS, LONGEST_DELAY, LONGEST_LABEL } from '../../../backlog/options.js';
import { DEEPEST_NESTING, LARGEST_PAYLOAD } from '../../../backlog/payload.js';
import { INBOX } from '../../queue/inbox-steps.js';

const IS_SERIALIZABLE = `current_setting('transaction_isolation') = 'serializable'`;

/** A setting that ends with the transaction. For each backlog, it has `[entries, bytes, ticket]`. */
const TALLIES = 'recloser.tallies';

/** These run under the user's settings, and their plans must not depend on statistics either. */
const BY_INDEX = 'SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off';

const ROW = {
  columns: 'backlog, ticket, id, key, partition, format, bytes, queued_at, body',
  values: `entry->>'backlog', new_ticket, entry->>'id', entry->>'key', coalesce(entry->>'partition', ''),
        entry->>'format', length(payload), coalesce((entry->'now')::bigint, recloser_time()), payload`,
};

export const ENQUEUE = `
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
  LANGUAGE plpgsql ${BY_INDEX} AS $$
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
      IF ${IS_SERIALIZABLE} THEN RETURN; END IF;
      SELECT key, 0::smallint AS dead, NULL::text AS owner, format, body, xmax INTO stored FROM ${INBOX}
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
  LANGUAGE sql STABLE ${BY_INDEX} AS $$
    SELECT count(*), coalesce(sum(bytes), 0) FROM ${INBOX} WHERE backlog = backlog_name
  $$;

  -- The ticket before those of the backlog's first row in the inbox, or null if it has none.
  CREATE FUNCTION recloser_inbox_start(backlog_name text) RETURNS bigint LANGUAGE sql STABLE ${BY_INDEX} AS $$
    SELECT ticket - 1 - bytes / 1024 FROM ${INBOX} WHERE backlog = backlog_name ORDER BY ticket LIMIT 1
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
    tallies jsonb := coalesce(nullif(current_setting('${TALLIES}', true), ''), '{}');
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
    b.max_entries := coalesce((entry->'maxEntries')::bigint, b.max_entries, ${DEFAULT_LIMITS.maxEntries});
    b.max_bytes := coalesce((entry->'maxBytes')::bigint, b.max_bytes, ${DEFAULT_LIMITS.maxBytes});
    free_entries := b.max_entries - coalesce(b.entries, 0) - 1;
    free_bytes := b.max_bytes - coalesce(b.bytes, 0) - size;

    -- Under SERIALIZABLE, the tally has only the transaction's own entries.
    IF NOT ${IS_SERIALIZABLE} THEN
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
    PERFORM set_config('${TALLIES}', jsonb_set(tallies, ARRAY[tally_name], tally)::text, true);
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
    IF has_room IS NOT TRUE OR ${IS_SERIALIZABLE} THEN
      PERFORM recloser_check_room(entry, length(payload), new_ticket);
    END IF;

    IF (entry->>'delay')::numeric > 0 THEN
      INSERT INTO recloser_delayed_inbox (${ROW.columns}, delay)
      VALUES (${ROW.values}, ceil((entry->>'delay')::numeric));
    ELSE
      INSERT INTO recloser_inbox (${ROW.columns})
      VALUES (${ROW.values});
    END IF;
    RETURN entry->>'id';
  END $$;
`;

/** The function for programs in any language. It checks what the library checks before it calls `recloser_receive`. */
export const PUBLIC_ENQUEUE = `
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
    IF backlog IS NULL OR '' IN (backlog, key, id) OR greatest(length(backlog), length(key), length(id)) > ${LONGEST_LABEL} THEN
      RAISE 'Recloser INVALID_OPTION: a backlog''s name, a key and an id have 1 to ${LONGEST_LABEL} characters'
      USING ERRCODE = 'invalid_parameter_value';
    END IF;
    IF delay_ms > ${LONGEST_DELAY} THEN
      RAISE 'Recloser INVALID_OPTION: a delay is at most ten years' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    problem := CASE
      WHEN payload IS NULL THEN 'it is NULL; give a JSON value'
      WHEN length(body) > ${LARGEST_PAYLOAD} THEN 'the limit is 64 MiB'
      WHEN payload @? 'strict $.**{${DEEPEST_NESTING + 1}}' THEN 'it is nested more than ${DEEPEST_NESTING} deep'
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
`;

/**
 * Statements of a `DO` block that follow `PUBLIC_ENQUEUE`. An earlier release's `recloser_enqueue` takes no delay, and
 * beside this one it would make every call ambiguous. It hands on its grants and is renamed, so that whatever depends on
 * it goes on working.
 */
export const SUCCEED_ENQUEUE = `
  DECLARE
    earlier regprocedure := to_regprocedure('recloser_enqueue(text, jsonb, text, text)');
    held record;
  BEGIN
    IF earlier IS NOT NULL THEN
      EXECUTE format('ALTER FUNCTION %s RENAME TO recloser_enqueue_without_delay', earlier);
      REVOKE ALL ON FUNCTION recloser_enqueue FROM PUBLIC;
      FOR held IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner))) WHERE oid = earlier
      LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION recloser_enqueue TO %s', held.grantee);
      END LOOP;
    END IF;
  END;
`;
