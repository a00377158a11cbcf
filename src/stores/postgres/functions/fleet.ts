// The fleet store's contract.
export const FLEET = `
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
`;
