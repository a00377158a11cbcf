// Many processes in virtual time, each with a clock of its own, over a store that delays, drops and repeats messages.
import { createCircuit } from 'recloser';
import { manualClock } from 'recloser/testing';
import { fleetStore } from '../../dist/fleet/fleet-store.js';
import { outage, settled } from './circuit.js';

export const HOUR = 3_600_000;

export function seededRandom(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}

/**
 * `seed` decides the traffic and the network, and `clockSeed` the circuits' jitter.
 * `delay` is the longest that a message takes; `drop` and `repeat` are shares of the messages.
 */
export function fleet({ seed = 1, clockSeed = seed, delay = 4, drop = 0, repeat = 0, watch = true, ...options } = {}) {
  const random = seededRandom(seed);
  const manual = manualClock(0, { seed: clockSeed });
  let hasFired = false;
  const fire = (callback) => () => {
    hasFired = true;
    callback();
  };
  const time = {
    now: manual.now,
    random: manual.random,
    clearTimeout: manual.clearTimeout,
    setTimeout: (callback, ms) => manual.setTimeout(fire(callback), ms),
  };
  const sleep = (ms) => new Promise((resolve) => time.setTimeout(resolve, ms));
  const travel = () => sleep(Math.ceil(random() * delay));
  const never = new Promise(() => {});

  const store = { records: new Map(), watchers: new Set(), reads: 0, writes: 0, mode: 'up', time: 1.8e12 };
  const reading = (names) => ({ now: store.time + time.now(), records: names.map((name) => store.records.get(name)) });

  async function exchange(process, operation) {
    await travel();
    if (store.mode === 'down') throw new Error('connection refused');
    if (store.mode === 'frozen' || process.isDead || random() < drop / 2) return never;
    if (process.toLose > 0 && process.toLose--) return never;
    let answer = operation();
    // As a client does that reconnects: the first answer is lost, and the request goes again.
    if (random() < repeat) answer = await travel().then(operation);
    await travel();
    return random() < drop / 2 ? never : answer;
  }

  function connect(process) {
    return fleetStore({
      read(names) {
        store.reads++;
        return exchange(process, () => reading(names));
      },
      compareAndSet(writes) {
        store.writes++;
        return exchange(process, () => {
          for (const { name, expected, next, announce } of writes) {
            if (store.records.get(name)?.version !== expected || process.losesRaces) continue;
            store.records.set(name, next);
            for (const watcher of announce ? store.watchers : [])
              if (random() >= drop) travel().then(() => watcher(name));
          }
          return reading(writes.map(({ name }) => name));
        });
      },
      ...(watch && {
        watch(onChange) {
          store.watchers.add(onChange);
          return () => store.watchers.delete(onChange);
        },
      }),
    });
  }

  const service = { isUp: true, errorRate: 0, latency: 10, inFlight: 0, calls: [] };
  const processes = [];

  function join(more = {}) {
    const skew = Math.round((random() - 0.5) * 2 * HOUR);
    const clock = { ...time, now: () => time.now() + skew };
    const process = {
      isCutOff: false,
      isDead: false,
      toLose: 0,
      losesRaces: false,
      refused: 0,
      errors: [],
      states: [],
      traffic: undefined,
    };
    const connection = connect(process);
    const circuit = createCircuit({ name: 'orders', clock, store: connection, ...options, ...more });
    circuit.on('error', (error) => process.errors.push(error));
    circuit.on('state', ({ to }) => process.states.push(to));

    async function action() {
      const isProbe = circuit.state === 'half-open';
      service.calls.push({ by: process, at: time.now(), isProbe, beside: service.inFlight++ });
      await sleep(service.latency);
      service.inFlight--;
      if (process.isDead) return never;
      if (!service.isUp || process.isCutOff || random() < service.errorRate) throw outage;
      return 'ok';
    }
    const call = (callOptions = undefined) =>
      circuit.run(action, callOptions).catch((error) => {
        if (error.code === 'CIRCUIT_OPEN') process.refused++;
        return error.code ?? 'failed';
      });

    /** Calls about every `gap` milliseconds from now on, or with none, stops. */
    function callEvery(gap = undefined) {
      time.clearTimeout(process.traffic);
      const next = () => {
        process.traffic = time.setTimeout(() => call() && next(), Math.ceil(gap * (0.5 + random())));
      };
      if (gap) next();
    }
    function kill() {
      callEvery();
      process.isDead = true;
    }
    processes.push(Object.assign(process, { circuit, clock, connection, call, callEvery, kill }));
    return process;
  }

  async function pass(ms, until = () => false) {
    const end = time.now() + ms;
    await settled();
    while (time.now() < end && !until()) {
      hasFired = false;
      manual.advance(1);
      if (hasFired) await settled();
    }
  }

  /** Lets time pass until `promise` has settled. */
  async function result(promise) {
    let isOver = false;
    const watched = promise.finally(() => {
      isOver = true;
    });
    await pass(HOUR, () => isOver);
    return watched;
  }

  async function start(count, gap = undefined) {
    const started = Array.from({ length: count }, () => join());
    await result(Promise.all(started.map(({ circuit }) => circuit.ready())));
    for (const process of started) process.callEvery(gap);
    return started;
  }

  const states = (of = processes) => [...new Set(of.filter((p) => !p.isDead).map((p) => p.circuit.state))].sort();
  const probesSince = (at) => service.calls.filter((call) => call.isProbe && call.at >= at);
  return { time, random, store, service, processes, join, start, pass, result, states, probesSince };
}
