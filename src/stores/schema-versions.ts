// How the SQL stores version their tables. Each applied migration has a row in `recloser_migrations`.

/** Migrations are forward only, take one transaction each, and are never edited once released. The first is version 1. */
export interface Migration {
  readonly name: string;
  readonly sql: string;
  /** Older releases still work after it, as they do after a new index, or a new column with a default. */
  readonly isAdditive?: boolean;
}

export function recordOf({ name, isAdditive }: Migration, version: number): string {
  const additive = isAdditive ? `INSERT INTO recloser_additive_migrations VALUES (${version});` : '';
  return `INSERT INTO recloser_migrations VALUES (${version}, '${name}'); ${additive}`;
}

/** A query for the applied migrations that a release with this version cannot work after. */
export function breakingAfter(version: number): string {
  return `SELECT version FROM recloser_migrations
    WHERE version > ${version} AND version NOT IN (SELECT version FROM recloser_additive_migrations)`;
}

export function newerSchema(found: number | string, known: number): string {
  return `version ${found}, from a newer Recloser; this one knows up to ${known}. Upgrade Recloser`;
}
