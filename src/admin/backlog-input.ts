import type { EntrySelector, ListOptions } from '../index.js';
import { required } from './input.js';
import { AdminProblem } from './problem.js';

export function entrySelector(query: URLSearchParams): EntrySelector {
  if (!query.has('state') && query.has('id')) return required(query, 'id');
  if (!query.has('id') && query.get('state') === 'dead') return { state: 'dead' };
  throw new AdminProblem('BAD_REQUEST', 'The query needs either an id or state=dead.');
}

/** The backlog checks the values. */
export function listOptions(query: URLSearchParams): ListOptions {
  const limit = query.get('limit') || undefined;
  return {
    state: (query.get('state') || undefined) as ListOptions['state'],
    // A value that is not a number stays as it was typed, so that the error can quote it.
    limit: (Number(limit) || limit) as ListOptions['limit'],
    after: query.get('after') || undefined,
  };
}
