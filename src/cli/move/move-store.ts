// One end of a move: the routines of `stores/queue/move-routines.ts`, with types.
import type { Payload } from '../../backlog/store.js';
import { type OpenedBacklogStore, openBacklogStore } from '../../gateway/stores/open.js';
import { describeError } from '../../gateway/stores/redact.js';
import type { BacklogStoreUrl } from '../../gateway/stores/url.js';
import { type KeyTable, keyTable } from '../../stores/queue/key-routines.js';
import { ENGINE, type Engine } from '../../stores/queue/queue-store.js';
import type { RoutineName } from '../../stores/queue/routines.js';
import { payloadIn, type RoutineResult } from '../../stores/queue/steps.js';

/** The backlog, and the terms on which a move pauses its replay and claims its entries. */
export interface Hold {
  readonly name: string;
  readonly owner: string;
  readonly claim_for: number;
}

/** A backlog, and how many entries it holds in all. */
export interface MovingBacklog {
  readonly name: string;
  readonly count: number;
}

/** What a target remembers of an entry until the source has removed it. */
export interface Arrival {
  readonly id: string;
  readonly origin: string;
}

/** An entry on its way. It has further columns, which only the routines read. */
export interface MovingEntry extends Arrival, Record<'seq' | 'place' | 'listed_at', number> {
  readonly key: string | null;
  readonly partition: string;
  readonly payload: Payload;
}

/** A source gives its entries in four sections: those with keys, the pending and the dead without, and the scheduled. */
export const SECTIONS = ['keyed', 'pending', 'dead', 'scheduled'] as const;
export type Section = (typeof SECTIONS)[number];

/** `present`: the target has or had it. `conflict`: its id is taken. `behind`: its key's earlier entry has a conflict. */
export type Outcome = 'moved' | 'present' | 'conflict' | 'behind';

type Names = { backlogs: { name: string; results: number }[] };
type Outcomes = { outcomes: { outcome: Outcome }[] };
type Changes = Partial<Record<'removals' | 'releases' | 'renewals', readonly MovingEntry[]>> & {
  readonly forgotten?: readonly Arrival[];
};

export class MoveStore {
  readonly location: string;
  readonly #store: OpenedBacklogStore & { readonly [ENGINE]?: Engine };

  static async open(url: BacklogStoreUrl, schema: string | undefined): Promise<MoveStore> {
    return new MoveStore(await openBacklogStore(url, schema));
  }

  private constructor(store: OpenedBacklogStore) {
    this.location = store.location;
    this.#store = store;
  }

  /** The backlogs that have ever been written to. */
  async names(): Promise<string[]> {
    return (await this.#run<Names>('names', {})).lists.backlogs.map(({ name }) => name);
  }

  /** The backlogs that hold entries, results or pauses. */
  async backlogs(): Promise<MovingBacklog[]> {
    const { lists } = await this.#run<Names>('names', {});
    const empty = lists.backlogs.filter(({ results }) => results > 0).map(({ name }) => ({ name, count: 0 }));
    const filled = (await this.#store.backlogs()).map(({ name, pending, dead, scheduled }) => ({
      name,
      count: pending + dead + scheduled,
    }));
    const all = [...empty, ...filled];
    return [...new Map(all.map((backlog) => [backlog.name, backlog])).values()];
  }

  /** Notes an arrival, and tells whether this store had it already. */
  async mark(name: string, arrival: Arrival): Promise<boolean> {
    return (await this.#run<Outcomes>('mark', { name, ...arrival })).lists.outcomes.length > 0;
  }

  /** Claims the next batch, which is empty at the section's end. It gives `busy` while one of them is in flight. */
  async take(hold: Hold, target: string, section: Section, after?: MovingEntry): Promise<MovingEntry[] | 'busy'> {
    const request = {
      ...hold,
      target,
      section,
      of_partition: after?.partition ?? '',
      of_key: after?.key ?? '',
      after_place: after?.place ?? 0,
      listed_at: after?.listed_at ?? Number.MIN_SAFE_INTEGER,
      after_seq: after?.seq ?? 0,
    };
    for (;;) {
      const reply = await this.#run<{ chosen: MovingEntry[]; waits: { reason: 'inbox' | 'claim' }[] }>(
        'moveOut',
        request,
      );
      const { chosen, waits } = reply.lists;
      if (waits[0]?.reason === 'claim') return 'busy';
      if (waits.length === 0) return chosen.map((row) => ({ ...row, payload: payloadIn(reply, row.seq) }));
    }
  }

  /** Gives an outcome for each entry, up to the first that has to wait. `stuck` is the latest with a conflict. */
  async put(hold: Hold, batch: readonly MovingEntry[], stuck: MovingEntry | undefined): Promise<Outcome[]> {
    let end = 0;
    const entries = batch.map(({ payload, ...row }) => {
      const start = end;
      end += payload.bytes.length;
      return { ...row, format: payload.format, start };
    });
    const request = { ...hold, entries, stuck_key: stuck?.key, stuck_partition: stuck?.partition };
    const bodies = Buffer.concat(batch.map(({ payload }) => payload.bytes));
    return (await this.#run<Outcomes>('moveIn', request, bodies)).lists.outcomes.map(({ outcome }) => outcome);
  }

  async settle(hold: Hold, { forgotten = [], ...entries }: Changes): Promise<void> {
    const lists = Object.entries(entries).map(([list, rows]) => [list, rows.map(({ seq }) => ({ seq }))]);
    const arrivals = forgotten.map(({ id, origin }) => ({ id, origin }));
    await this.#run('settleMove', { ...hold, ...Object.fromEntries(lists), forgotten: arrivals });
  }

  /** Copies what a gateway needs, besides its keys, to read the ids and order keys of encrypted entries. */
  async copyKeys(to: MoveStore): Promise<void> {
    const records = await this.#keyTable().read();
    if (records.length > 0) await to.#keyTable().add(records);
  }

  /** Copies the backlog's pauses, and counts them. They stay here too, for any process that still sends. */
  async copyPauses(name: string, to: MoveStore): Promise<number> {
    const { pauses } = (await this.#run<{ pauses: { partition: string | null }[] }>('pauses', { name })).lists;
    for (const { partition } of pauses) await to.#run('pause', { name, of_partition: partition });
    return pauses.length;
  }

  /** Copies the backlog's kept results, and counts them. */
  async copyResults(name: string, to: MoveStore): Promise<number> {
    for (let count = 0, after = 0; ; ) {
      const { lists } = await this.#run<{ results: { number: number }[] }>('resultsOut', { name, after_number: after });
      const last = lists.results.at(-1);
      if (!last) return count;
      await to.#run('resultsIn', { name, results: lists.results });
      count += lists.results.length;
      after = last.number;
    }
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #keyTable(): KeyTable {
    return keyTable(async (routine, request) => (await this.#run(routine, request)).lists);
  }

  async #run<Lists>(routine: RoutineName, request: object, bodies?: Uint8Array): Promise<RoutineResult<Lists>> {
    try {
      return (await (this.#store[ENGINE] as Engine).run(routine, () => request, bodies)) as RoutineResult<Lists>;
    } catch (error) {
      const problem = this.#store.explain(describeError(error));
      throw new Error(problem.startsWith(this.location) ? problem : `${this.location}: ${problem}`);
    }
  }
}
