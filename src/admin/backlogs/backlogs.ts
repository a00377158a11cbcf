import type { BacklogStore, Circuit, CircuitGroup } from '../../index.js';
import type { BacklogsView, FoundView } from '../backlog-views.js';
import type { Access } from '../http/guard.js';
import { AdminProblem } from '../http/problem.js';
import type { Redaction } from './redaction.js';
import { type Entries, ShownBacklog } from './shown-backlog.js';
import { UnusedBacklog } from './unused-backlog.js';

/** A backlog that a route or a program uses, and the circuit that it delivers through. */
export interface BacklogInUse {
  readonly entries: Entries;
  readonly circuit: Circuit | CircuitGroup | undefined;
}

/** Backlogs that the store holds, and that no route uses any more. */
export interface UnusedBacklogs {
  readonly store: BacklogStore;
  readonly names: readonly string[];
}

const UNKNOWN_MEANS =
  'That does not mean that it was delivered. A send that the service rejected at once is not kept, and neither is a ' +
  "dropped entry, a send that was delivered without being stored, or an old result. It may also be in another process's " +
  'store, or the id may be mistyped.';

/** The backlogs that the admin port shows, by name. */
export class Backlogs {
  #byName = new Map<string, ShownBacklog>();
  #byCircuit = new Map<BacklogInUse['circuit'], ShownBacklog[]>();
  readonly #redaction: Redaction;

  constructor(redaction: Redaction) {
    this.#redaction = redaction;
  }

  show(inUse: readonly BacklogInUse[], unused: UnusedBacklogs | undefined): void {
    this.#byName = new Map();
    this.#byCircuit = new Map();
    for (const { entries, circuit } of inUse) {
      this.#add(entries, circuit);
      this.#byCircuit.set(circuit, [...(this.#byCircuit.get(circuit) ?? []), this.named(entries.name)]);
    }
    if (!unused) return;
    for (const name of unused.names)
      if (!this.#byName.has(name)) this.#add(new UnusedBacklog(name, unused.store), undefined);
  }

  get all(): ShownBacklog['source'][] {
    return [...this.#byName.values()].map(({ source }) => source);
  }

  named(name: string): ShownBacklog {
    const known = this.#byName.get(name);
    if (known) return known;
    throw new AdminProblem('UNKNOWN_BACKLOG', `There is no backlog ${JSON.stringify(name)}.`);
  }

  async view(access: Access): Promise<BacklogsView> {
    const backlogs = await Promise.all([...this.#byName.values()].map((backlog) => backlog.view(access)));
    return { backlogs, isGateway: this.#redaction.isGateway };
  }

  /** How many entries waited for a circuit's service at the last read. It also starts a new read, for the next call. */
  pendingFor(circuit: BacklogInUse['circuit']): number | null {
    const readers = (this.#byCircuit.get(circuit) ?? []).map(({ figures }) => figures);
    for (const reader of readers) void reader.read();
    if (readers.length === 0 || readers.some(({ latest }) => !latest?.stats)) return null;
    return readers.reduce((sum, { latest }) => sum + (latest?.stats?.waiting ?? 0), 0);
  }

  /** Looks in one backlog, or in all. One whose store fails is named, so that "not found" never stands for "not asked". */
  async find(id: string, name: string | undefined): Promise<FoundView> {
    const searched = name === undefined ? [...this.#byName.values()] : [this.named(name)];
    const answers = await Promise.allSettled(searched.map((backlog) => backlog.find(id)));
    const found = answers.flatMap((answer) => (answer.status === 'fulfilled' && answer.value) || []);
    const unread = searched
      .filter((_, index) => answers[index]?.status === 'rejected')
      .map(({ source }) => source.name);
    if (unread.length > 0) {
      return { id, found, note: `The store cannot be read, so the entry may be in: ${unread.join(', ')}.` };
    }
    const unknown = `There is no entry ${JSON.stringify(id)} here. ${UNKNOWN_MEANS}`;
    return { id, found, note: found.length === 0 ? unknown : undefined };
  }

  #add(source: ShownBacklog['source'], circuit: ShownBacklog['circuit']): void {
    this.#byName.set(source.name, new ShownBacklog(source, circuit, this.#redaction));
  }
}
