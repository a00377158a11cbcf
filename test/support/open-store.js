/** Opens the backlog store at `{ path }` or `{ connectionString, schema }`, so that a process can exit without `close`. */
export async function openStore({ path, connectionString, schema }, options = {}) {
  if (path) {
    const { sqliteStore } = await import('recloser/sqlite');
    const store = sqliteStore(path, options);
    return { store, close: () => store.close() };
  }
  const [{ Pool }, { postgresStore }] = await Promise.all([import('pg'), import('recloser/postgres')]);
  const pool = new Pool({ connectionString, max: 1, allowExitOnIdle: true });
  return { store: postgresStore(pool, { schema, ...options }), close: () => pool.end() };
}
