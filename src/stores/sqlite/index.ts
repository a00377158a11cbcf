import { resolve } from 'node:path';
import { reader } from '../../support/readers.js';
import { Channel } from './channel.js';
import { readStoreOptions, type SqliteDatabaseStore, type SqliteStoreOptions } from './options.js';
import { storeOn } from './store.js';

export type { SqliteStoreOptions };

/** A SQLite file for circuits and backlogs, shared by the threads and processes of one machine. */
export interface SqliteStore extends SqliteDatabaseStore {
  /** The file's absolute path. */
  readonly path: string;
  /** Finishes what was asked of it, and closes the file. A process can exit without it. */
  close(): Promise<void>;
}

const readPath = reader<string>(
  'the path of a file, since a database in memory would lose its entries',
  (path) => typeof path === 'string' && path.trim() !== '' && path !== ':memory:',
);

/** A store in one file, which is created on first use, readable only by its owner. It works off the event loop. */
export function sqliteStore(file: string, options: SqliteStoreOptions = {}): SqliteStore {
  const path = resolve(readPath(file, 'path'));
  const { clock } = readStoreOptions(options, '');
  const channel = new Channel(path, () => clock?.now());
  return {
    ...storeOn(channel, clock),
    path,
    close: () => channel.close(),
  };
}
