import { homedir } from 'node:os';
import type { BacklogStore } from '../../index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';

export const DEFAULT_BACKLOG_STORE = 'sqlite:.recloser/backlog.db';

/** A store that the gateway opened, and has to close. */
export interface OpenedStore extends BacklogStore {
  /** Where it is, in words fit for a log. */
  readonly location: string;
  close(): Promise<void>;
}

/** A store's URL cannot be used. The message never quotes the URL, which may hold a password. */
export class StoreUrlError extends Error {
  override readonly name = 'StoreUrlError';
}

/** The store that a URL names. Nothing is read or created until it is used. */
export function openBacklogStore(url: string): OpenedStore {
  const [, path] = /^sqlite:(.*)$/i.exec(url.trim()) ?? [];
  if (path === undefined) throw new StoreUrlError(`is not a sqlite: URL; give one such as ${DEFAULT_BACKLOG_STORE}`);
  if (/^\/*(:memory:)?$/.test(path)) {
    throw new StoreUrlError(`needs a file, to outlast the process; give one such as ${DEFAULT_BACKLOG_STORE}`);
  }
  if (/^\/\/[^/]/.test(path)) {
    throw new StoreUrlError('has two slashes, which could mean either sqlite:relative/path or sqlite:/absolute/path');
  }
  // A shell leaves a ~ alone in the middle of a word.
  const store = sqliteStore(path.replace(/^~(?=\/)/, homedir));
  return { ...store, location: store.path };
}
