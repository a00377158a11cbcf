import { resolve } from 'node:path';
import type { BacklogStore } from '../../backlog/store.js';
import { fleetStore } from '../../fleet/fleet-store.js';
import type { FleetStore } from '../../fleet/link.js';
import type { Clock } from '../../support/clock.js';
import { object, optional, reader } from '../../support/readers.js';
import { ClockJumps } from '../clock-jumps.js';
import { Channel } from './channel.js';
import { fleetStorage } from './fleet.js';

/** The options of `sqliteStore`. */
export interface SqliteStoreOptions {
  /** For tests: takes the place of the machine's clock. Give it the circuit's manual clock. */
  clock?: Pick<Clock, 'now'> | undefined;
}

/** A SQLite file for circuits and backlogs, shared by the threads and processes of one machine. */
export interface SqliteStore extends FleetStore, BacklogStore {
  /** The file's absolute path. */
  readonly path: string;
  /** Finishes what was asked of it, and closes the file. A process can exit without it. */
  close(): Promise<void>;
}

const readPath = reader<string>(
  'the path of a file, since a database in memory would lose its entries',
  (path) => typeof path === 'string' && path.trim() !== '' && path !== ':memory:',
);

const readOptions = object({
  clock: optional(reader<Clock>('a clock', (clock) => typeof (clock as Clock | null)?.now === 'function')),
});

/** A store in one file, which is created on first use, readable only by its owner. It works off the event loop. */
export function sqliteStore(file: string, options: SqliteStoreOptions = {}): SqliteStore {
  const path = resolve(readPath(file, 'path'));
  const { clock } = readOptions(options, '');
  const channel = new Channel(path, () => clock?.now());
  return {
    ...fleetStore(fleetStorage(channel)),
    path,
    backlog(name) {
      const jumps = new ClockJumps();
      return {
        commit(batch) {
          const sparesClaims = jumps.graceLeft(clock?.now() ?? Date.now(), batch.sentAt) > 0;
          return channel.ask('commit', name, { ...batch, sparesClaims });
        },
        get: (id) => channel.ask('get', name, id),
        list: (query) => channel.ask('list', name, query),
        retry: (selection) => channel.ask('retry', name, selection),
        drop: (selection) => channel.ask('drop', name, selection),
      };
    },
    backlogs: () => channel.ask('backlogs'),
    close: () => channel.close(),
  };
}
