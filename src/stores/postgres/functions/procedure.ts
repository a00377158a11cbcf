import { ROUTINES } from '../../queue/routines.js';
import { breakingAfter } from '../../schema-versions.js';
import { SCHEMA_VERSION } from '../migrations/all.js';
import { compile } from './compile.js';
import { requestWriter } from './lists.js';

const routines = Object.entries(ROUTINES).map(([operation, routine]) => {
  return { operation, routine, name: `recloser_queue_${operation.toLowerCase()}` };
});

const requestWriters = new Map(routines.map(({ operation, routine }) => [operation, requestWriter(routine)]));

/** An operation's arguments, in the form that its function takes. */
export function toArguments(operation: string, args: object): object {
  return requestWriters.get(operation)?.(args) ?? args;
}

const WRITERS = routines.filter(({ routine }) => routine.writes).map(({ operation }) => `'${operation}'`);

const CALLS = routines.map(
  ({ operation, name }) => `
      WHEN '${operation}' THEN
        answer := ${name}(args, sent, coalesce(test_time, recloser_time()));
        result := answer.reply; contents := answer.contents; bodies := answer.bodies;`,
);

// The store's one way in. It is a procedure because that can commit before it replies. A function's reply is sent
// first, so a client that froze without reading a large one would keep its locks.
export const PROCEDURE = `
  ${routines.map(({ name, routine }) => compile(name, routine)).join('')}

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
    IF schema_version <> ${SCHEMA_VERSION} THEN
      IF schema_version < ${SCHEMA_VERSION} OR EXISTS (${breakingAfter(SCHEMA_VERSION)}) THEN
        reply := json_build_object('status', 'other-version', 'version', schema_version);
        RETURN;
      END IF;
    END IF;

    IF operation IN (${WRITERS}) THEN
      -- Unlike a lock on the backlog's row, this writes nothing, and is granted in the order it was asked for.
      PERFORM pg_advisory_xact_lock(hashtext(request->>'schema'), hashtext(args->>'name'));
      -- The client has given up on it, and may have written more since, which this must not come after.
      IF recloser_time() > (request->'notAfter')::bigint THEN
        reply := json_build_object('status', 'late', 'time', recloser_time());
        RETURN;
      END IF;
    END IF;

    CASE operation ${CALLS.join('')}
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
`;
