import { BACKLOG } from './0001-initial/backlog.js';
import { CHANGES } from './0001-initial/changes.js';
import { FLEET } from './0001-initial/fleet.js';
import { PROCEDURE } from './0001-initial/procedure.js';
import { QUERIES } from './0001-initial/queries.js';
import { TABLES } from './0001-initial/tables.js';

/** Forward only, one transaction each, and never edited once released. The first is version 1. */
const MIGRATIONS: readonly { readonly name: string; readonly sql: string }[] = [
  { name: '0001-initial', sql: [TABLES, QUERIES, CHANGES, BACKLOG, FLEET, PROCEDURE].join('') },
];

export const SCHEMA_VERSION = MIGRATIONS.length;

/**
 * A script for each migration, which does nothing if that has been applied. Each is one message, and so one
 * transaction that never waits for the client. The schema's name stays out of the `DO`, whose quoting it could end.
 */
export function migrationScripts(quotedSchema: string, migrations = MIGRATIONS): string[] {
  return migrations.map(
    ({ name, sql }, index) => `
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      SET LOCAL search_path = ${quotedSchema};
      SET LOCAL lock_timeout = '3s';
      DO $migration$
      DECLARE
        quoted_schema text := current_setting('search_path');
      BEGIN
        PERFORM pg_advisory_xact_lock(hashtextextended('recloser migrations ' || quoted_schema, 0));
        -- "IF NOT EXISTS" would ask for the right to create schemas even when there is nothing to do.
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE quote_ident(nspname) = quoted_schema) THEN
          EXECUTE 'CREATE SCHEMA ' || quoted_schema;
        END IF;
        CREATE TABLE IF NOT EXISTS recloser_migrations (version integer PRIMARY KEY, name text NOT NULL);
        IF EXISTS (SELECT FROM recloser_migrations WHERE version > ${index}) THEN RETURN; END IF;
        -- Every operation reads this table first. So those under way end before the change, and later ones see it.
        LOCK recloser_migrations;
        INSERT INTO recloser_migrations VALUES (${index + 1}, '${name}');
        ${sql}
      END $migration$`,
  );
}
