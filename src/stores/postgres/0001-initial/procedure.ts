// The one way in. It is a procedure because that can commit before it replies. A function's reply is sent first, so a
// client that froze without reading a large one would keep its locks.
export const PROCEDURE = `
  CREATE FUNCTION recloser_time() RETURNS bigint LANGUAGE sql AS $$
    SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint
  $$;

  -- One snapshot serves all the stable functions of a statement, so readers need no lock.
  CREATE FUNCTION recloser_look(operation text, args jsonb, server_time bigint) RETURNS json
  LANGUAGE plpgsql STABLE AS $$
  BEGIN
    CASE operation
      WHEN 'read' THEN
        RETURN recloser_read(args->'names');
      WHEN 'backlogs' THEN
        RETURN to_json(ARRAY(
          SELECT json_build_object('name', name, 'pending', pending, 'dead', dead)
          FROM recloser_backlogs WHERE pending + dead > 0 ORDER BY name
        ));
      WHEN 'get' THEN
        RETURN recloser_get(recloser_header(args->>'backlog', server_time), args->>'id');
      WHEN 'list' THEN
        RETURN recloser_list(
          recloser_header(args->>'backlog', server_time), args->'pendingAfter', args->'deadAfter', (args->'most')::integer
        );
    END CASE;
  END $$;

  CREATE FUNCTION recloser_answer(request jsonb, sent bytea, OUT reply json, OUT bodies bytea) LANGUAGE plpgsql AS $$
  DECLARE
    operation text := request->>'operation';
    args jsonb := request->'args';
    schema_version integer := (SELECT max(version) FROM recloser_migrations);
    test_time bigint := request->'now';
    b recloser_backlogs;
    result json;
    contents json;
  BEGIN
    IF schema_version IS DISTINCT FROM (request->'version')::integer THEN
      reply := json_build_object('status', 'other-version', 'version', coalesce(schema_version, 0));
      RETURN;
    END IF;

    IF operation IN ('commit', 'retry', 'drop') THEN
      -- Unlike a lock on the backlog's row, this writes nothing, and is granted in the order it was asked for.
      PERFORM pg_advisory_xact_lock(hashtext(request->>'schema'), hashtext(args->>'backlog'));
      -- The client has given up on it, and may have written more since, which this must not come after.
      IF recloser_time() > (request->'notAfter')::bigint THEN
        reply := json_build_object('status', 'late', 'time', recloser_time());
        RETURN;
      END IF;
      b := recloser_header(args->>'backlog', coalesce(test_time, recloser_time()));
    END IF;

    CASE operation
      WHEN 'commit' THEN
        result := recloser_commit(b, args, sent);
        SELECT * INTO contents, bodies FROM recloser_payloads_of(result);
      WHEN 'retry', 'drop' THEN
        result := to_json(recloser_retry_or_drop(b, operation, args->'selection'));
      WHEN 'compare-and-set' THEN
        result := recloser_compare_and_set(args);
      ELSE
        SELECT * INTO result, contents, bodies
        FROM recloser_look(operation, args, coalesce(test_time, recloser_time())) seen, recloser_payloads_of(seen);
    END CASE;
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
      set_config('plan_cache_mode', 'force_generic_plan', true);
    IF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on; END IF;
    SELECT * INTO reply, raw_bodies FROM recloser_answer(request, sent);
    COMMIT;
    bodies := encode(coalesce(raw_bodies, ''), 'base64');
  END $$;
`;
