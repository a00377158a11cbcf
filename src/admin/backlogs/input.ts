// Reads the parameters of a request about entries. It is strict, since a mistyped parameter must not widen a drop.
import { readLabel } from '../../backlog/options.js';
import { type ErasedEntries, readFilter } from '../../backlog/selectors.js';
import type { EntryFilter, EntrySelector, ListOptions } from '../../index.js';
import { required } from '../http/endpoint.js';
import { AdminProblem } from '../http/problem.js';

export type Selector = Exclude<EntrySelector, string>;
export type PauseSelector = Pick<EntryFilter, 'partition'>;

const FILTERS = ['key', 'partition', 'cause'];

/** The end of the `Location` that a gateway gives with a 202. */
const LOCATION = /\/\.recloser\/requests\/([\w-]+)\s*$/;

export function entrySelector(query: URLSearchParams): Selector {
  const isOne = query.has('id');
  if (isOne ? query.has('state') : query.get('state') !== 'dead') {
    throw new AdminProblem('BAD_REQUEST', 'The query needs either an id or state=dead.');
  }
  refuseOthers(query, ['upTo', ...(isOne ? ['id'] : ['state', ...FILTERS])]);
  const upTo = revision(query);
  return isOne ? { id: required(query, 'id'), upTo } : { state: 'dead', ...entryFilter(query), upTo };
}

export function eraseSelector(query: URLSearchParams): ErasedEntries {
  refuseOthers(query, ['partition', 'key']);
  const { partition, key } = entryFilter(query);
  if (partition) return { partition, ...(key && { key }) };
  if (key) return { key };
  throw new AdminProblem('BAD_REQUEST', 'The query needs a partition, a key or both.');
}

/** Without a partition, it selects the whole backlog. */
export function pauseSelector(query: URLSearchParams): PauseSelector {
  refuseOthers(query, ['partition']);
  return entryFilter(query);
}

function refuseOthers(query: URLSearchParams, parameters: readonly string[]): void {
  const known = ['name', ...parameters];
  const stray = [...query.keys()].find((name) => !known.includes(name));
  if (stray !== undefined) {
    throw new AdminProblem('BAD_REQUEST', `The query has ${JSON.stringify(stray)}; it takes ${known.join(', ')}.`);
  }
}

export function onlyPaused(query: URLSearchParams): boolean {
  if (!query.has('paused')) return false;
  if (required(query, 'paused') === '1') return true;
  throw new AdminProblem('BAD_REQUEST', 'Give paused=1 for the paused partitions, or leave it out for all.');
}

/** An empty filter is refused. It is what an unset variable gives, and ignoring it would select every entry. */
export function entryFilter(query: URLSearchParams): EntryFilter {
  const given = FILTERS.filter((name) => query.has(name));
  return readFilter(Object.fromEntries(given.map((name) => [name, required(query, name)])), '');
}

/** The backlog checks the values. */
export function listOptions(query: URLSearchParams): ListOptions {
  return {
    state: (query.get('state') || undefined) as ListOptions['state'],
    order: (query.get('order') || undefined) as ListOptions['order'],
    limit: limit(query),
    after: query.get('after') || undefined,
    ...entryFilter(query),
  };
}

export function limit(query: URLSearchParams): number | undefined {
  const text = query.get('limit') || undefined;
  // A value that is not a number stays as it was typed, so that the error can quote it.
  return (Number(text) || text) as number | undefined;
}

export function soughtId(query: URLSearchParams): string {
  const text = required(query, 'id');
  return readLabel(LOCATION.exec(text)?.[1] ?? text, 'id');
}

function revision(query: URLSearchParams): number | undefined {
  if (!query.has('upTo')) return undefined;
  const text = required(query, 'upTo');
  if (/^\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new AdminProblem('BAD_REQUEST', `upTo is ${JSON.stringify(text)}; give a revision from a listing.`);
}
