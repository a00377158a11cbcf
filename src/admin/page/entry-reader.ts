import type { EntryFilter, PartitionStats } from '../../index.js';
import type { CausesView, EntriesView } from '../backlog-views.js';
import { backlogApi } from './backlog-client.js';

const PAGE_SIZE = 10;
const PARTITIONS_SHOWN = 5;
const PARTITIONS_KEPT_MS = 3_000;
const CAUSES_KEPT_MS = 30_000;

/** What the operator has asked to see. With no state, no entries are listed. */
export interface Choice {
  readonly state: 'pending' | 'dead' | undefined;
  readonly filter: EntryFilter;
}

export interface Listing extends Choice {
  readonly page: EntriesView;
  /** Of the dead entries that match the filter, whatever its `cause`. */
  readonly causes: CausesView | undefined;
  readonly partitions: readonly PartitionStats[];
}

/** Reads a backlog's entries and summaries. A summary goes through many rows, so it is read less often than the page. */
export class EntryReader {
  readonly #backlog: string;
  readonly #isPartitioned: boolean;
  readonly #causes = reusing<CausesView>(CAUSES_KEPT_MS);
  readonly #partitions = reusing<readonly PartitionStats[]>(PARTITIONS_KEPT_MS);

  constructor(backlog: string, isPartitioned: boolean) {
    this.#backlog = backlog;
    this.#isPartitioned = isPartitioned;
  }

  /** `dead` is the backlog's count. The dead entries cannot change unless it changes, or there is a new latest death. */
  async read({ state, filter }: Choice, after: string | undefined, dead: number): Promise<Listing> {
    const name = this.#backlog;
    const order = state === 'dead' ? 'latest' : undefined;
    const page = state
      ? await backlogApi.entries(name, { state, order, ...filter, limit: PAGE_SIZE, after })
      : { entries: [], next: undefined };
    const anyCause = { key: filter.key, partition: filter.partition };
    const version = JSON.stringify([anyCause, dead, page.entries[0]?.revision]);
    const [causes, partitions] = await Promise.all([
      state === 'dead' ? this.#causes(version, () => backlogApi.causes(name, anyCause)) : undefined,
      this.#isPartitioned
        ? this.#partitions('', async () => (await backlogApi.partitions(name, PARTITIONS_SHOWN)).partitions)
        : [],
    ]);
    return { state, filter, page, causes, partitions };
  }
}

/** Gives the last answer again, while its version is the same and it is younger than `keptFor`. */
function reusing<Answer>(keptFor: number): (version: string, read: () => Promise<Answer>) => Promise<Answer> {
  let last: { version: string; at: number; answer: Answer } | undefined;
  return async (version, read) => {
    if (last?.version === version && performance.now() - last.at < keptFor) return last.answer;
    const answer = await read();
    last = { version, at: performance.now(), answer };
    return answer;
  };
}
