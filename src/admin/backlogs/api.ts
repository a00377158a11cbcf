import type { EntryFilter } from '../../index.js';
import type { ChangeCount, PauseChange, Retried } from '../backlog-views.js';
import { type AdminLog, type Endpoint, get, getPrivate, jsonResponse, post, required } from '../http/endpoint.js';
import type { Backlogs } from './backlogs.js';
import {
  entryFilter,
  entrySelector,
  eraseSelector,
  limit,
  listOptions,
  onlyPaused,
  pauseSelector,
  soughtId,
} from './input.js';
import type { ShownBacklog } from './shown-backlog.js';

const DONE = { retry: 'retried', drop: 'dropped', erase: 'erased', pause: 'paused', resume: 'resumed' };

type Action = keyof typeof DONE;

/** A change that a request asks for. */
interface Change {
  /** The part of the backlog that it is for, in the log's words. Missing if it is for the whole. */
  readonly subject: string | undefined;
  readonly selector: EntryFilter & { readonly id?: string; readonly upTo?: number | undefined };
  make(backlog: ShownBacklog): Promise<ChangeCount | PauseChange>;
}

/** The backlogs' part of the JSON API, by path. */
export function backlogEndpoints(backlogs: Backlogs, log: AdminLog): Map<string, Endpoint> {
  const list = get(async (_query, _request, access) => jsonResponse(await backlogs.view(access)));
  const named = (query: URLSearchParams) => backlogs.named(required(query, 'name'));
  const entries = getPrivate(async (query) => jsonResponse(await named(query).entries(listOptions(query))));
  const entry = getPrivate(async (query) => jsonResponse(await named(query).entry(required(query, 'id'))));
  const causes = getPrivate(async (query) => jsonResponse(await named(query).causes(entryFilter(query))));
  const partitions = get(async (query, _request, access) =>
    jsonResponse(await named(query).partitions(limit(query), onlyPaused(query), access)),
  );
  const find = getPrivate(async (query) =>
    jsonResponse(await backlogs.find(soughtId(query), query.get('name') || undefined)),
  );

  /** An endpoint that makes a change, and logs what came of it. */
  const changing = (action: Action, read: (query: URLSearchParams) => Change): Endpoint =>
    post(async (query, request) => {
      const name = required(query, 'name');
      const { subject, selector, make } = read(query);
      const { id, cause, partition, key, upTo } = selector;
      // A key may be a secret, so the log says only that there was one.
      const hasKey = key === undefined ? undefined : true;
      const operator = request.socket.remoteAddress;
      const fields = { action, backlog: name, id, cause, partition, hasKey, upTo, operator };
      const what = subject ? `${subject} of backlog ${name}` : `backlog ${name}`;
      // The connection is silent for as long as the change takes.
      request.socket.setTimeout(0);
      const answer = await make(backlogs.named(name)).catch((error) => {
        // A store that failed or fell silent may have done a part of it.
        log.warn({ ...fields, code: error.code }, `An operator tried to ${action} ${what}`);
        throw error;
      });
      log.info({ ...fields, ...answer }, `An operator ${outcome(action, what, answer)}`);
      return jsonResponse(answer);
    });

  const changeEntries = (action: 'retry' | 'drop') =>
    changing(action, (query) => {
      const selector = entrySelector(query);
      const subject = 'id' in selector ? `entry ${selector.id}` : 'the dead entries';
      const make = async (backlog: ShownBacklog): Promise<Retried> => {
        const count = await backlog.change(action, selector);
        const waitsFor = action === 'retry' && 'id' in selector && (await backlog.waitedForBy(selector.id));
        return waitsFor ? { count, waitsFor } : { count };
      };
      return { subject, selector, make };
    });

  const erase = changing('erase', (query) => {
    const selector = eraseSelector(query);
    const subject = selector.key === undefined ? `partition ${selector.partition}` : 'a key';
    return { subject, selector, make: (backlog) => backlog.erase(selector) };
  });

  const changePause = (action: 'pause' | 'resume') =>
    changing(action, (query) => {
      const selector = pauseSelector(query);
      const subject = selector.partition && `partition ${selector.partition}`;
      return { subject, selector, make: (backlog) => backlog.changePause(action, selector) };
    });

  return new Map([
    ['/api/backlogs', list],
    ['/api/backlogs/entries', entries],
    ['/api/backlogs/entry', entry],
    ['/api/backlogs/find', find],
    ['/api/backlogs/causes', causes],
    ['/api/backlogs/partitions', partitions],
    ['/api/backlogs/retry', changeEntries('retry')],
    ['/api/backlogs/drop', changeEntries('drop')],
    ['/api/backlogs/erase', erase],
    ['/api/backlogs/pause', changePause('pause')],
    ['/api/backlogs/resume', changePause('resume')],
  ]);
}

function outcome(action: Action, what: string, answer: ChangeCount | PauseChange): string {
  if ('changed' in answer)
    return answer.changed ? `${DONE[action]} ${what}` : `asked to ${action} ${what}, which changed nothing`;
  // An erasure also takes results, which the count leaves out.
  if (answer.count > 0 || action === 'erase') return `${DONE[action]} ${what}: ${answer.count} in all`;
  return `asked to ${action} ${what}, but none matched`;
}
