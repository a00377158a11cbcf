import { fromStore } from '../../backlog/errors.js';
import { readLabel } from '../../backlog/options.js';
import { decodePayload } from '../../backlog/payload.js';
import { listPage, refuseIfLeft } from '../../backlog/selectors.js';
import type { BacklogStorage } from '../../backlog/store.js';
import { sweepDead } from '../../backlog/sweeps.js';
import type { BacklogStats, BacklogStore, Entry, EntryList, EntrySelector, ListOptions } from '../../index.js';
import { AdminProblem } from '../http/problem.js';

/**
 * A backlog that no route uses. It goes to the store directly and never commits a batch,
 * since a `Backlog` would take the replay lease, and deliver or expire what it found.
 */
export class UnusedBacklog {
  readonly name: string;
  readonly storage: BacklogStorage;
  readonly store: BacklogStore;

  constructor(name: string, store: BacklogStore) {
    this.name = name;
    this.store = store;
    this.storage = store.backlog(name);
  }

  async stats(): Promise<Omit<BacklogStats, 'bytes'>> {
    const all = await fromStore(this.name, this.store.backlogs());
    const { pending = 0, dead = 0, scheduled = 0, paused = false } = all.find(({ name }) => name === this.name) ?? {};
    const { entries } = await this.list({ state: 'pending', limit: 1 });
    return { pending, dead, scheduled, paused, oldestAge: entries[0]?.age, timeLeft: undefined };
  }

  list(options: ListOptions): Promise<EntryList> {
    return listPage(options, (query) => fromStore(this.name, this.storage.list(query)));
  }

  async get(id: string): Promise<Entry<unknown> | undefined> {
    const entry = await fromStore(this.name, this.storage.get(readLabel(id, 'id')));
    return entry && { ...entry, payload: decodePayload(entry.payload) };
  }

  async retry(): Promise<number> {
    const detail = `No route uses the backlog ${JSON.stringify(this.name)}; put its route back to deliver its entries.`;
    throw new AdminProblem('BACKLOG_UNUSED', detail);
  }

  drop(which: EntrySelector): Promise<number> {
    if (typeof which === 'string') return this.#dropOne({ id: readLabel(which, 'id') });
    return 'id' in which ? this.#dropOne(which) : fromStore(this.name, sweepDead(this.storage, 'drop', which));
  }

  pause(which?: { partition: string }): Promise<boolean> {
    return fromStore(this.name, this.storage.pause(which?.partition));
  }

  resume(which?: { partition: string }): Promise<boolean> {
    return fromStore(this.name, this.storage.resume(which?.partition));
  }

  async #dropOne(which: Extract<EntrySelector, { id: string }>): Promise<number> {
    const count = await fromStore(this.name, this.storage.drop(which));
    if (count === 0) await refuseIfLeft(this.name, fromStore(this.name, this.storage.summary(which.id)), which.upTo);
    return count;
  }
}
