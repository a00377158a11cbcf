import type { IncomingMessage } from 'node:http';
import type { Circuit } from '../index.js';
import { backlogEndpoints } from './backlog-api.js';
import type { Backlogs } from './backlogs.js';
import type { Circuits } from './circuits.js';
import { type Endpoint, get, post } from './endpoint.js';
import { holdRequest, required } from './input.js';
import type { AdminLog } from './log.js';
import { jsonReply, type Reply } from './reply.js';
import type { CircuitChange, CircuitsView } from './views.js';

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
