// The scripts that bring a schema up to date: one for each migration, and then one for this release's functions.
// Each does nothing if its work has been done. Each is one message, and so one transaction that never waits for the
// client.
import { breakingAfter, newerSchema, recordOf } from '../schema-versions.js';
import { ANY_RECEIVE, CALL, FUNCTIONS, OF_THIS_RELEASE, PUBLIC_FUNCTIONS } from './functions/index.js';
import { MIGRATIONS, SCHEMA_VERSION } from './migrations/all.js';

export { SCHEMA_VERSION };

const OUR_FUNCTIONS =
  'FROM pg_proc WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE quote_ident(nspname) = quoted_schema)';

/** After a migration that is not additive, no older release may write, not even in a user's transaction. */
const STOP_OLDER_RELEASES = `
  -- Every operation reads this table first. So those under way end before the change, and later ones see it.
  LOCK recloser_migrations;
  FOR signature IN SELECT oid::regprocedure ${OUR_FUNCTIONS} AND proname ~ '${ANY_RECEIVE}' LOOP
    EXECUTE 'DROP ROUTINE ' || signature;
  END LOOP;`;

export function setupScripts(quotedSchema: string): string[] {
  return [...migrationScripts(quotedSchema), script(quotedSchema, INSTALL_FUNCTIONS)];
}

export function migrationScripts(quotedSchema: string, migrations = MIGRATIONS): string[] {
  return migrations.map((migration, index) =>
    script(
      quotedSchema,
      `CREATE TABLE IF NOT EXISTS recloser_migrations (version integer PRIMARY KEY, name text NOT NULL);
       IF EXISTS (SELECT FROM recloser_migrations WHERE version > ${index}) THEN RETURN; END IF;
       ${migration.isAdditive ? '' : STOP_OLDER_RELEASES}
       ${migration.sql}
       ${recordOf(migration, index + 1)}`,
    ),
  );
}

/**
 * Where PUBLIC may not run new functions, a role that was granted the last release's gets this one's too. Otherwise its
 * calls of `recloser_enqueue` would fail from the upgrade until the next grant. Every release uses `recloser_time`.
 */
const KEEP_GRANTS = `
  FOR signature, grantee_name IN
    SELECT oid::regprocedure, unnest(ARRAY(
      SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
      FROM pg_proc, aclexplode(proacl) WHERE oid = 'recloser_time()'::regprocedure
    )) ${OUR_FUNCTIONS} AND proname ~ '${OF_THIS_RELEASE}'
  LOOP
    EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %s', signature, grantee_name);
  END LOOP;`;

const INSTALL_FUNCTIONS = `
  IF EXISTS (${breakingAfter(SCHEMA_VERSION)}) THEN
    RAISE 'it is ${newerSchema('%', SCHEMA_VERSION)}', (SELECT max(version) FROM recloser_migrations);
  END IF;
  IF EXISTS (SELECT ${OUR_FUNCTIONS} AND proname = '${CALL}') THEN RETURN; END IF;
  ${FUNCTIONS}
  ${KEEP_GRANTS}
  -- These have fixed names, and belong to the release with the newest tables.
  IF NOT EXISTS (SELECT FROM recloser_migrations WHERE version > ${SCHEMA_VERSION}) THEN ${PUBLIC_FUNCTIONS} END IF;`;

/** The schema's name stays out of the `DO`, whose quoting it could end. */
function script(quotedSchema: string, body: string): string {
  return `
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL search_path = ${quotedSchema};
    SET LOCAL lock_timeout = '3s';
    SET LOCAL statement_timeout = 0;
    DO $migration$
    DECLARE
      quoted_schema text := current_setting('search_path');
      signature text;
      grantee_name text;
    BEGIN
      PERFORM pg_advisory_xact_lock(hashtextextended('recloser migrations ' || quoted_schema, 0));
      -- "IF NOT EXISTS" would ask for the right to create schemas even when there is nothing to do.
      IF NOT EXISTS (SELECT FROM pg_namespace WHERE quote_ident(nspname) = quoted_schema) THEN
        EXECUTE 'CREATE SCHEMA ' || quoted_schema;
      END IF;
      ${body}
    END $migration$`;
}
