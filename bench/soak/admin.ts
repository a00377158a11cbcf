// What the gateways say of themselves, on their admin ports.
import type { BacklogsView, EntriesView, EntryView } from '../../src/admin/backlog-views.js';
import type { CircuitsView } from '../../src/admin/views.js';

async function get<Answer>(admin: string, path: string, query: Record<string, string> = {}): Promise<Answer> {
  const url = `${admin}/api/${path}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
  if (!response.ok) throw new Error(`${url} gave ${response.status}`);
  return (await response.json()) as Answer;
}

/** Each way in which a gateway is not yet back to normal. */
export async function unsettled(admin: string): Promise<string[]> {
  const { circuits } = await get<CircuitsView>(admin, 'circuits');
  const { backlogs } = await get<BacklogsView>(admin, 'backlogs');
  return [
    ...circuits
      .filter(({ state, fleet }) => state !== 'closed' || fleet?.store !== 'connected')
      .map(({ name, state, fleet }) => `${name} is ${state}, and its store ${fleet?.store}`),
    ...backlogs
      .filter(({ stats }) => stats?.pending !== 0)
      .map(({ name, stats }) => `${name} has ${stats?.pending} pending`),
  ];
}

/** The ids that the clients gave to the writes which are now dead entries. */
export async function deadWrites(admin: string): Promise<string[]> {
  const ids: string[] = [];
  const { backlogs } = await get<BacklogsView>(admin, 'backlogs');
  for (const { name } of backlogs) {
    let page: EntriesView | undefined;
    do {
      const after: Record<string, string> = page?.next ? { after: page.next } : {};
      page = await get<EntriesView>(admin, 'backlogs/entries', { name, state: 'dead', ...after });
      for (const { id } of page.entries) {
        const { request } = await get<EntryView>(admin, 'backlogs/entry', { name, id });
        ids.push(request?.headers.find(([header]) => header === 'idempotency-key')?.[1] ?? id);
      }
    } while (page.next);
  }
  return ids;
}
