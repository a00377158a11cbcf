import type { EntryFilter } from '../../index.js';
import type { ChangeCount } from '../backlog-views.js';
import { type AdminLog, type Endpoint, get, jsonResponse, post, required } from '../http/endpoint.js';
import type { Backlogs } from './backlogs.js';
import { entryFilter, entrySelector, limit, listOptions, soughtId } from './input.js';

/** The backlogs' part of the JSON API, by path. */
export function backlogEndpoints(backlogs: Backlogs, log: AdminLog): Map<string, Endpoint> {
  const list = get(async () => jsonResponse(await backlogs.view()));
  const named = (query: URLSearchParams) => backlogs.named(required(query, 'name'));
  const entries = get(async (query) => jsonResponse(await named(query).entries(listOptions(query))));
  const entry = get(async (query) => jsonResponse(await named(query).entry(required(query, 'id'))));
  const causes = get(async (query) => jsonResponse(await named(query).causes(entryFilter(query))));
  const partitions = get(async (query) => jsonResponse(await named(query).partitions(limit(query))));
  const find = get(async (query) => jsonResponse(await backlogs.find(soughtId(query), query.get('name') || undefined)));

  const change = (action: 'retry' | 'drop', done: string): Endpoint =>
    post(async (query, request) => {
      const backlog = required(query, 'name');
      const which = entrySelector(query);
      const { id, cause, partition, key, upTo } = which as { id?: string; upTo?: number } & EntryFilter;
      // A key may be a secret, so the log says only that there was one.
      const hasKey = key === undefined ? undefined : true;
      const fields = { action, backlog, id, cause, partition, hasKey, upTo, operator: request.socket.remoteAddress };
      const what = `${id === undefined ? 'the dead entries' : `entry ${id}`} of backlog ${backlog}`;
      const count = await named(query)
        .change(action, which)
        .catch((error) => {
          // A store that failed or fell silent may have done a part of it.
          log.warn({ ...fields, code: error.code }, `An operator tried to ${action} ${what}`);
          throw error;
        });
      const outcome = count > 0 ? `${done} ${what}: ${count} in all` : `asked to ${action} ${what}, but none matched`;
      log.info({ ...fields, count }, `An operator ${outcome}`);
      return jsonResponse({ count } satisfies ChangeCount);
    });

  return new Map([
    ['/api/backlogs', list],
    ['/api/backlogs/entries', entries],
    ['/api/backlogs/entry', entry],
    ['/api/backlogs/find', find],
    ['/api/backlogs/causes', causes],
    ['/api/backlogs/partitions', partitions],
    ['/api/backlogs/retry', change('retry', 'retried')],
    ['/api/backlogs/drop', change('drop', 'dropped')],
  ]);
}
