import { poolFor } from '../../gateway/stores/postgres/client.js';
import { postgresSettings } from '../../gateway/stores/postgres/settings.js';
import { describeError, redact } from '../../gateway/stores/redact.js';
import type { StoreUrl } from '../../gateway/stores/url.js';
import { DEFAULT_SCHEMA } from '../../stores/postgres/database.js';

const SCHEMAS_WITH_A_STORE =
  "SELECT schemaname FROM pg_tables WHERE tablename = 'recloser_entries' ORDER BY schemaname";

/** Throws unless the database has a store in this schema. Opening the store would create one there. */
export async function checkSourceSchema(url: StoreUrl, schema = DEFAULT_SCHEMA): Promise<void> {
  const found = await schemasWithAStore(url);
  if (found.includes(schema)) return;
  if (found.length === 0) throw new Error(`${url.location} has never held a backlog; check --from`);
  throw new Error(`${url.location} has no store in the schema ${schema}; give --from-schema ${found.join(' or ')}`);
}

async function schemasWithAStore({ target, location, secrets }: StoreUrl): Promise<string[]> {
  const pool = poolFor(postgresSettings(target, process.env)).on('error', () => {});
  try {
    const { rows } = await pool.query<{ schemaname: string }>(SCHEMAS_WITH_A_STORE);
    return rows.map(({ schemaname }) => schemaname);
  } catch (error) {
    throw new Error(`${location}: ${redact(describeError(error), secrets)}`);
  } finally {
    await pool.end();
  }
}
