import type { IncomingMessage } from 'node:http';
import type { Circuit } from '../index.js';
import { backlogEndpoints } from './backlog-api.js';
import type { Backlogs } from './backlogs.js';
import type { Circuits } from './circuits.js';
import { type Endpoint, get, post } from './endpoint.js';
import { holdRequest, required, viewOptions } from './input.js';
import type { AdminLog } from './log.js';
import { jsonReply, listsReply, type Reply } from './reply.js';
import { refuseIfChanged } from './seen.js';
import type { CircuitChange, Overview } from './views.js';

/** The JSON API, by path. Whatever an operator changes through it is logged. */
export function apiEndpoints(circuits: Circuits, backlogs: Backlogs, log: AdminLog): Map<string, Endpoint> {
  return new Map([...circuitEndpoints(circuits, log), ...backlogEndpoints(backlogs, log)]);
}

function circuitEndpoints(circuits: Circuits, log: AdminLog): Map<string, Endpoint> {
  const overview = get(() => jsonReply({ now: Date.now(), headlines: circuits.headlines() } satisfies Overview));
  const list = get((query) => {
    const views = circuits.views(query.has('name') ? required(query, 'name') : undefined, viewOptions(query));
    return listsReply({ now: Date.now() }, views);
  });

  const hold = post(async (query, request) => {
    const { state, ...options } = await holdRequest(query, request);
    const circuit = await asSeen(query);
    circuit.hold(state, options);
    return flushAndLog(circuit, request, `held circuit ${circuit.name} ${state}`, {
      action: 'hold',
      state,
      ...options,
    });
  });

  const change = (action: 'release' | 'reset', done: string): Endpoint =>
    post(async (query, request) => {
      const circuit = await asSeen(query);
      circuit[action]();
      return flushAndLog(circuit, request, `${done} circuit ${circuit.name}`, { action });
    });

  /** The circuit to act on, unless the request says what the operator saw, and that is no longer so. */
  async function asSeen(query: URLSearchParams): Promise<Circuit> {
    const name = required(query, 'name');
    const seen = { hold: query.get('seenHold'), isHealthy: query.get('seenOutage') === '0' };
    // A colleague may have acted on another process a moment ago.
    if (seen.hold !== null || seen.isHealthy) await circuits.named(name).ready();
    const circuit = circuits.named(name);
    refuseIfChanged(circuit, seen);
    return circuit;
  }

  async function flushAndLog(circuit: Circuit, request: IncomingMessage, done: string, fields: object): Promise<Reply> {
    const operator = request.socket.remoteAddress;
    const flushed = await circuit.flush();
    const entry = { ...fields, circuit: circuit.name, operator, flushed };
    if (flushed) log.info(entry, `An operator ${done}`);
    else log.warn(entry, `An operator ${done}, but the fleet's store has not confirmed it`);
    return jsonReply({ ...circuits.view(circuit), flushed } satisfies CircuitChange);
  }

  return new Map([
    ['/api/overview', overview],
    ['/api/circuits', list],
    ['/api/circuits/hold', hold],
    ['/api/circuits/release', change('release', 'released')],
    ['/api/circuits/reset', change('reset', 'reset')],
  ]);
}
