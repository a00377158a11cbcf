import { Connection } from './connection.js';
import { loadDriver } from './driver.js';
import { OPERATIONS } from './operations.js';
import { readStoreOptions, type SqliteDatabaseStore, type SqliteStoreOptions } from './options.js';
import { storeOn } from './store.js';

/**
 * A store for tests, which loses everything when the process ends. It is the SQLite store on a database in memory, in
 * the calling thread. So it starts nothing, leaves no file, and needs no closing.
 */
export function testStore(options: SqliteStoreOptions = {}): SqliteDatabaseStore {
  const { clock } = readStoreOptions(options, '');
  const db = new Connection(new (loadDriver())(':memory:'));
  db.migrate();
  const session = { db, now: () => clock?.now() ?? Date.now() };
  return storeOn(
    { ask: async (operation, ...args) => Reflect.apply(OPERATIONS[operation], undefined, [session, ...args]) },
    clock,
  );
}
