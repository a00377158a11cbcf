import type { IncomingMessage } from 'node:http';
import type { Circuit, CircuitSnapshot } from '../../index.js';
import { concernFields } from '../concerns/concern.js';
import { routeConcerns } from '../concerns/of-routes.js';
import {
  type AdminLog,
  type AdminResponse,
  type Endpoint,
  get,
  jsonResponse,
  listsResponse,
  post,
  required,
} from '../http/endpoint.js';
import { AdminProblem } from '../http/problem.js';
import type { RequestTotals } from '../metrics.js';
import type { CircuitChange, Overview } from '../views.js';
import type { Circuits } from './circuits.js';
import { holdRequest, viewOptions } from './input.js';
import { refuseIfChanged } from './seen.js';

/** The circuits' part of the JSON API, by path. Whatever an operator changes through it is logged. */
export function circuitEndpoints(circuits: Circuits, log: AdminLog, requests?: RequestTotals): Map<string, Endpoint> {
  const overview = get(() =>
    jsonResponse({
      now: Date.now(),
      headlines: circuits.headlines(),
      refusedSignatures: requests?.refusedSignatures(),
      concernDetails: concernFields(routeConcerns(requests?.sinceRefusedSignature() ?? [])).concernDetails,
    } satisfies Overview),
  );
  const list = get((query) => {
    const views = circuits.views(query.has('name') ? required(query, 'name') : undefined, viewOptions(query));
    return listsResponse({ now: Date.now() }, views);
  });

  const hold = post(async (query, request) => {
    const { state, for: length, reason } = await holdRequest(query, request);
    const circuit = await asSeen(query);
    const before = circuit.snapshot();
    const options = { for: length === 'same' ? timeLeftOfHold(before) : length, reason };
    circuit.hold(state, options);
    const isRepeat = isSameEndlessHold(before, circuit.snapshot());
    const what = `circuit ${circuit.name} ${state}`;
    const done = isRepeat ? `asked to hold ${what}, which it was already` : `held ${what}`;
    return flushAndLog(circuit, request, done, { action: 'hold', state, ...options, changed: !isRepeat });
  });

  const release = post(async (query, request) => {
    const circuit = await asSeen(query, { isRelease: true });
    const changed = circuit.snapshot().hold !== undefined;
    circuit.release();
    const what = `circuit ${circuit.name}`;
    const done = changed ? `released ${what}` : `asked to release ${what}, which had no hold`;
    return flushAndLog(circuit, request, done, { action: 'release', changed });
  });

  const reset = post(async (query, request) => {
    const circuit = await asSeen(query);
    circuit.reset();
    // Even a closed circuit loses its counts.
    return flushAndLog(circuit, request, `reset circuit ${circuit.name}`, { action: 'reset', changed: true });
  });

  /** The circuit to act on, unless the request says what the operator saw, and that is no longer so. */
  async function asSeen(query: URLSearchParams, { isRelease = false } = {}): Promise<Circuit> {
    const name = required(query, 'name');
    const seen = { hold: query.get('seenHold'), isHealthy: query.get('seenOutage') === '0' };
    // A colleague may have acted on another process a moment ago.
    if (seen.hold !== null || seen.isHealthy) await circuits.named(name).ready();
    const circuit = circuits.named(name);
    // A hold that has ended already leaves a release nothing to get wrong, as after a double click.
    if (!isRelease || circuit.snapshot().hold) refuseIfChanged(circuit, seen);
    return circuit;
  }

  async function flushAndLog(
    circuit: Circuit,
    request: IncomingMessage,
    done: string,
    fields: object,
  ): Promise<AdminResponse> {
    const operator = request.socket.remoteAddress;
    const flushed = await circuit.flush();
    const entry = { ...fields, circuit: circuit.name, operator, flushed };
    if (flushed) log.info(entry, `An operator ${done}`);
    else log.warn(entry, `An operator ${done}, but the circuit's store has not confirmed it`);
    return jsonResponse({ ...circuits.view(circuit), flushed } satisfies CircuitChange);
  }

  return new Map([
    ['/api/overview', overview],
    ['/api/circuits', list],
    ['/api/circuits/hold', hold],
    ['/api/circuits/release', release],
    ['/api/circuits/reset', reset],
  ]);
}

function timeLeftOfHold({ name, hold }: CircuitSnapshot): number | undefined {
  if (!hold) throw new AdminProblem('CIRCUIT_CHANGED', `${name} is no longer held, so nothing was done.`);
  return hold.timeLeft === undefined ? undefined : Math.ceil(hold.timeLeft);
}

/** A hold with an end is never the same as the one before, since its time starts again. */
function isSameEndlessHold(before: CircuitSnapshot, after: CircuitSnapshot): boolean {
  const areEndless = [before, after].every(({ hold }) => hold !== undefined && hold.timeLeft === undefined);
  return areEndless && before.state === after.state && before.reason === after.reason;
}
