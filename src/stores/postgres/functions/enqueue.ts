// Runs in the user's transaction, and appends to the inbox. `queue/inbox-steps.ts` takes it from there.
import { DEFAULT_LIMITS, LONGEST_LABEL } from '../../../backlog/options.js';
import { DEEPEST_NESTING, LARGEST_PAYLOAD } from '../../../backlog/payload.js';
import { CHANNEL } from '../listener.js';

/** Of the open transactions that began within this many milliseconds, only one announces its entries. */
const ANNOUNCE_EVERY = 10;

/** These run under the user's settings, and their plans must not depend on statistics either. */
const BY_INDEX = 'SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off';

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
    SELECT key, dead, owner, (SELECT format FROM recloser_payloads WHERE seq = e.seq),
      (SELECT body FROM recloser_payloads WHERE seq = e.seq)
    INTO stored FROM recloser_entries e WHERE backlog = backlog_id AND id = entry->>'id';
    IF NOT FOUND THEN
      SELECT key, 0::smallint AS dead, NULL::text AS owner, format, body INTO stored FROM recloser_inbox
      WHERE id = entry->>'id' AND backlog IS NOT DISTINCT FROM entry->>'backlog' ORDER BY id, ticket LIMIT 1;
      IF NOT FOUND THEN RETURN; END IF;
    END IF;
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
  LANGUAGE sql STABLE ${BY_INDEX} AS $$
    SELECT count(*), coalesce(sum(bytes), 0) FROM recloser_inbox WHERE backlog = backlog_name
  $$;

  CREATE FUNCTION recloser_receive(entry jsonb, payload bytea) RETURNS text
  LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
  DECLARE
    backlog_name text := entry->>'backlog';
    b record;
    looked record;
    new_ticket bigint;
    most_entries bigint;
    most_bytes bigint;
  BEGIN
    SELECT id, pending + dead AS entries, bytes, inbox_from, max_entries, max_bytes INTO b
    FROM recloser_backlogs WHERE name = backlog_name;
    IF (entry->'hasOwnId')::boolean THEN
      looked := recloser_is_repeat(entry, b.id, payload);
      IF looked.is_needless THEN RETURN entry->>'id'; END IF;
      payload := looked.payload;
    END IF;

    -- An entry draws a ticket for each KiB. So the tickets drawn since the inbox was last read are an upper bound on
    -- its rows and on its KiB, and it needs counting only if the backlog may be full.
    FOR kib IN 0 .. length(payload) / 1024 LOOP
      new_ticket := nextval('recloser_tickets');
    END LOOP;
    most_entries := coalesce((entry->'maxEntries')::bigint, b.max_entries, ${DEFAULT_LIMITS.maxEntries});
    most_bytes := coalesce((entry->'maxBytes')::bigint, b.max_bytes, ${DEFAULT_LIMITS.maxBytes});
    IF new_ticket - coalesce(b.inbox_from, 0) >
      least(most_entries - coalesce(b.entries, 0), (most_bytes - coalesce(b.bytes, 0)) / 1024)
    THEN
      -- One statement, so that no entry is missed or counted twice as it leaves the inbox.
      IF EXISTS (
        SELECT FROM recloser_count_inbox(backlog_name) inbox LEFT JOIN recloser_backlogs stored ON name = backlog_name
        WHERE inbox.entries + coalesce(pending + dead, 0) >= most_entries
          OR inbox.size + coalesce(stored.bytes, 0) + length(payload) > most_bytes
      ) THEN
        RAISE 'Recloser BACKLOG_FULL: maxEntries is %, and maxBytes %', most_entries, most_bytes
        USING ERRCODE = 'configuration_limit_exceeded';
      END IF;
    END IF;

    INSERT INTO recloser_inbox (backlog, ticket, id, key, partition, format, bytes, queued_at, body)
    VALUES (backlog_name, new_ticket, entry->>'id', entry->>'key', coalesce(entry->>'partition', ''), entry->>'format',
      length(payload), coalesce((entry->'now')::bigint, recloser_time()), payload);

    -- Transactions that notify commit one at a time, so most must not. Nobody ever waits for this lock. The replay looks
    -- again a few times after it has found entries, and so also finds those of the transactions that did not get it.
    IF pg_try_advisory_xact_lock(hashtextextended(
      current_schema || ' ' || backlog_name, (extract(epoch FROM now()) * ${1_000 / ANNOUNCE_EVERY})::bigint
    )) THEN
      PERFORM pg_notify('${CHANNEL}', json_build_object('schema', current_schema, 'backlog', backlog_name)::text);
    END IF;
    RETURN entry->>'id';
  END $$;
`;

/** The function for programs in any language. It checks what the library checks before it calls `recloser_receive`. */
export const PUBLIC_ENQUEUE = `
  CREATE OR REPLACE FUNCTION recloser_enqueue(backlog text, payload jsonb, key text DEFAULT NULL, id text DEFAULT NULL)
  RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT SET extra_float_digits = 1 AS $$
  DECLARE
    body bytea := convert_to(payload::text, 'UTF8');
    problem text;
  BEGIN
    IF backlog IS NULL OR '' IN (backlog, key, id) OR greatest(length(backlog), length(key), length(id)) > ${LONGEST_LABEL} THEN
      RAISE 'Recloser INVALID_OPTION: a backlog''s name, a key and an id have 1 to ${LONGEST_LABEL} characters'
      USING ERRCODE = 'invalid_parameter_value';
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
      'backlog', backlog, 'id', coalesce(id, gen_random_uuid()::text), 'hasOwnId', id IS NOT NULL, 'key', key, 'format', 'json'
    ), body);
  END $$;
`;
