// The fleet store's contract.
export const FLEET = `
  CREATE FUNCTION recloser_digest(circuit text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(circuit, 'UTF8'))
  $$;

  CREATE FUNCTION recloser_read(names jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN to_json(ARRAY(
      SELECT (
        SELECT json_build_object('version', version, 'document', document)
        FROM recloser_circuits WHERE digest = recloser_digest(asked)
      )
      FROM jsonb_array_elements_text(names) asked
    ));
  END $$;

  CREATE FUNCTION recloser_compare_and_set(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
  DECLARE
    circuit text := request->>'name';
  BEGIN
    IF request ? 'expected' THEN
      UPDATE recloser_circuits SET version = request->>'version', document = request->>'document'
      WHERE digest = recloser_digest(circuit) AND version = request->>'expected';
    ELSE
      INSERT INTO recloser_circuits VALUES (recloser_digest(circuit), circuit, request->>'version', request->>'document')
      ON CONFLICT DO NOTHING;
    END IF;
    IF FOUND AND request ? 'announcement' THEN
      PERFORM pg_notify(request->>'channel', request->>'announcement');
    END IF;
    RETURN recloser_read(jsonb_build_array(circuit));
  END $$;
`;
