import type { IncomingMessage } from 'node:http';
import type { Circuit } from '../index.js';
import type { Backlogs } from './backlogs.js';
import type { Circuits } from './circuits.js';
import { type Endpoint, get, post } from './endpoint.js';
import { entrySelector, holdRequest, listOptions, required } from './input.js';
import type { AdminLog } from './log.js';
import { jsonReply, type Reply } from './reply.js';
import type { BacklogsView, ChangeCount, CircuitChange, CircuitsView } from './views.js';

/** The JSON API, by path. Whatever an operator changes through it is logged. */
export function apiEndpoints(circuits: Circuits, backlogs: Backlogs, log: AdminLog): Map<string, Endpoint> {
  return new Map([...circuitEndpoints(circuits, log), ...backlogEndpoints(backlogs, log)]);
}

function circuitEndpoints(circuits: Circuits, log: AdminLog): Map<string, Endpoint> {
  const list = get((query) =>
    jsonReply({ now: Date.now(), circuits: circuits.views(query.get('history') === '1') } satisfies CircuitsView),
  );

  const hold = post(async (query, request) => {
    const circuit = circuits.named(required(query, 'name'));
    const { state, ...options } = await holdRequest(query, request);
    circuit.hold(state, options);
    return flushAndLog(circuit, request, `held circuit ${circuit.name} ${state}`, {
      action: 'hold',
      state,
      ...options,
    });
  });

  const change = (action: 'release' | 'reset', done: string): Endpoint =>
    post((query, request) => {
      const circuit = circuits.named(required(query, 'name'));
      circuit[action]();
      return flushAndLog(circuit, request, `${done} circuit ${circuit.name}`, { action });
    });

  async function flushAndLog(circuit: Circuit, request: IncomingMessage, done: string, fields: object): Promise<Reply> {
    const operator = request.socket.remoteAddress;
    const flushed = await circuit.flush();
    const entry = { ...fields, circuit: circuit.name, operator, flushed };
    if (flushed) log.info(entry, `An operator ${done}`);
    else log.warn(entry, `An operator ${done}, but the fleet's store has not confirmed it`);
    return jsonReply({ ...circuits.view(circuit.name), flushed } satisfies CircuitChange);
  }

  return new Map([
    ['/api/circuits', list],
    ['/api/circuits/hold', hold],
    ['/api/circuits/release', change('release', 'released')],
    ['/api/circuits/reset', change('reset', 'reset')],
  ]);
}

function backlogEndpoints(backlogs: Backlogs, log: AdminLog): Map<string, Endpoint> {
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
