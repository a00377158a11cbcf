// A backlog's own figures cost a commit. With hundreds of backlogs most are empty, and one query shows which.
import type { BacklogStore } from '../index.js';

const queries = new WeakMap<BacklogStore, Promise<Set<string>>>();

/** Callers share the query in flight. It gives false if the store fails. */
export async function isKnownEmpty(store: BacklogStore, name: string): Promise<boolean> {
  const query = queries.get(store) ?? namesWithEntries(store).finally(() => queries.delete(store));
  queries.set(store, query);
  return query.then(
    (names) => !names.has(name),
    () => false,
  );
}

async function namesWithEntries(store: BacklogStore): Promise<Set<string>> {
  return new Set((await store.backlogs()).map(({ name }) => name));
}
