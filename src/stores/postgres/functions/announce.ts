// The server's side of `../announcer.ts`.
import { CHANNEL } from '../listener.js';

export const ANNOUNCE = `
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
    PERFORM pg_notify('${CHANNEL}', json_build_object('schema', current_schema, 'backlog', name)::text)
    FROM jsonb_array_elements_text(request->'backlogs') name
    WHERE have_ended OR recloser_inbox_start(name) IS NOT NULL;
    RETURN to_json(have_ended);
  END $$;
`;
