// The fleet store's contract.
export const FLEET = `
  CREATE FUNCTION recloser_read(names jsonb) RETURNS json LANGUAGE plpgsql STABLE AS $$
  BEGIN
    RETURN to_json(ARRAY(
      SELECT (SELECT json_build_object('version', version, 'document', document) FROM recloser_circuits WHERE name = asked)
      FROM jsonb_array_elements_text(names) asked
    ));
  END $$;

  CREATE FUNCTION recloser_compare_and_set(request jsonb) RETURNS json LANGUAGE plpgsql AS $$
  BEGIN
    IF request ? 'expected' THEN
      UPDATE recloser_circuits SET version = request->>'version', document = request->>'document'
      WHERE name = request->>'name' AND version = request->>'expected';
    ELSE
      INSERT INTO recloser_circuits VALUES (request->>'name', request->>'version', request->>'document')
      ON CONFLICT DO NOTHING;
    END IF;
    IF FOUND AND request ? 'announcement' THEN
      PERFORM pg_notify(request->>'channel', request->>'announcement');
    END IF;
    RETURN recloser_read(jsonb_build_array(request->'name'));
  END $$;
`;
