// A service of several hosts, and its callers, in seeded virtual time.
import { createCircuit, createHosts } from 'recloser';
import { manualClock } from 'recloser/testing';
import { httpError, settled } from '../support/circuit.js';

export const refusedConnection = () => Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });

export const namesOf = (count, prefix = 'host') => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);

/** The ways in which a host can behave. Each gets the clock, the attempt's context and the call's operation. */
export const answersIn = (ms) => (clock) =>
  new Promise((resolve) => clock.setTimeout(() => resolve('ok'), ms * (0.5 + clock.random())));
export const healthy = answersIn(20);
export const dead = () => Promise.reject(refusedConnection());
export const unavailable = () => Promise.reject(httpError(503));
export const hanging = (_, { signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
export const failing = (share) => (clock) => (clock.random() < share ? unavailable() : healthy(clock));

/** With no `names`, the circuit has no hosts, and the service is the one host `''`. */
export function setUpService(names, { standby = [], seed = 1, ...options } = {}) {
  const clock = manualClock(0, { seed });
  const hosts = names && createHosts(names, { standby });
  const circuit = createCircuit({ name: 'orders', clock, hosts, ...options });
  const behaviours = new Map();
  const states = [];
  circuit.on('state', ({ to }) => states.push({ to, at: clock.now() }));

  /** Starts a call. What it gives is filled in as the call goes on. */
  function start(operation?) {
    const call = { operation, at: clock.now(), visits: [], result: 'pending' };
    const action = (context) => {
      call.visits.push(context.host);
      return (behaviours.get(context.host) ?? healthy)(clock, context, operation);
    };
    circuit.run(action, { operation }).then(
      () => Object.assign(call, { result: 'served' }),
      () => Object.assign(call, { result: call.visits.length > 0 ? 'failed' : 'refused' }),
    );
    return call;
  }

  /** Starts `rate` calls a second for `ms`, and gives them. Each takes one of `operations` in turn. */
  async function traffic(ms, rate = 500, operations = [undefined]) {
    const calls = [];
    const tick = Math.max(2, 50 / rate);
    for (let passed = 0; passed < ms; passed += tick) {
      while (calls.length <= (passed * rate) / 1_000) calls.push(start(operations[calls.length % operations.length]));
      await settled();
      clock.advance(tick);
      await settled();
    }
    return calls;
  }

  return {
    clock,
    hosts,
    circuit,
    states,
    start,
    traffic,
    set(some, behaviour) {
      for (const name of [some].flat()) behaviours.set(name, behaviour);
    },
    stateOf: (name) => circuit.snapshot().hosts.find(({ host }) => host === name).state,
  };
}

/** The part of `calls` that went to any of `some` hosts. */
export const shareOf = (calls, some) =>
  calls.filter(({ visits }) => [some].flat().some((name) => visits.includes(name))).length / calls.length;

export const unserved = (calls) => calls.filter(({ result }) => result === 'failed' || result === 'refused');
