import { entrySelector, listOptions } from './backlog-input.js';
import type { BacklogsView, ChangeCount } from './backlog-views.js';
import type { Backlogs } from './backlogs.js';
import { type Endpoint, get, post } from './endpoint.js';
import { required } from './input.js';
import type { AdminLog } from './log.js';
import { jsonReply } from './reply.js';

export function backlogEndpoints(backlogs: Backlogs, log: AdminLog): Map<string, Endpoint> {
  const list = get(async () => jsonReply({ backlogs: await backlogs.views() } satisfies BacklogsView));
  const entries = get(async (query) => jsonReply(await backlogs.entries(required(query, 'name'), listOptions(query))));
  const entry = get(async (query) => jsonReply(await backlogs.entry(required(query, 'name'), required(query, 'id'))));

  const change = (action: 'retry' | 'drop', done: string): Endpoint =>
    post(async (query, request) => {
      const backlog = required(query, 'name');
      const which = entrySelector(query);
      const id = typeof which === 'string' ? which : undefined;
      const fields = { action, backlog, id, operator: request.socket.remoteAddress };
      const what = `${id === undefined ? 'the dead entries' : `entry ${id}`} of backlog ${backlog}`;
      const count = await backlogs.change(backlog, action, which).catch((error) => {
        // A store that failed or fell silent may have done a part of it.
        log.warn({ ...fields, code: error.code }, `An operator tried to ${action} ${what}`);
        throw error;
      });
      log.info({ ...fields, count }, `An operator ${done} ${what}: ${count} in all`);
      return jsonReply({ count } satisfies ChangeCount);
    });

  return new Map([
    ['/api/backlogs', list],
    ['/api/backlogs/entries', entries],
    ['/api/backlogs/entry', entry],
    ['/api/backlogs/retry', change('retry', 'retried')],
    ['/api/backlogs/drop', change('drop', 'dropped')],
  ]);
}
