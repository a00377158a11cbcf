// Backlogs on a real SQLite file, or whichever store a test opens, in virtual time.
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { onTestFinished } from 'vitest';
import { httpError, outage, record, settled } from './circuit.js';
import { seededClock } from './clock.js';
import { scratchFile } from './scratch.js';

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** One machine: a clock, a file and a service, shared by the processes that `join` it. */
export function world({ seed = undefined, open = undefined } = {}) {
  const path = scratchFile();
  const manual = seededClock(0, seed);
  const deadlines = new Map();
  const requests = new Set();

  const clock = {
    now: manual.now,
    random: manual.random,
    setTimeout(callback, ms) {
      const handle = manual.setTimeout(() => deadlines.delete(handle) && callback(), ms);
      deadlines.set(handle, manual.now() + ms);
      return handle;
    },
    clearTimeout(handle) {
      deadlines.delete(handle);
      manual.clearTimeout(handle);
    },
  };
  const sleep = (ms) => new Promise((resolve) => clock.setTimeout(resolve, ms));

  /** Waits, with the clock still, until the stores have answered and nothing more is asked of them. */
  async function quiet() {
    for (let rounds = 0; rounds < 20_000; rounds++) {
      // The replay itself waits for a turn of the event loop before it starts prefetched entries.
      await settled();
      await settled();
      if (requests.size === 0) return;
      await Promise.allSettled(requests);
    }
    throw new Error('The backlog keeps its store busy while no time passes');
  }

  /** Moves the clock from timer to timer, but by at least `step`, and lets all go quiet after each move. */
  async function pass(ms, { step = 1, until = () => false } = {}) {
    const end = clock.now() + ms;
    await quiet();
    while (clock.now() < end && !until()) {
      const next = Math.max(Math.min(...deadlines.values()), clock.now() + step);
      manual.advance(Math.min(next, end) - clock.now());
      await quiet();
    }
  }

  const service = {
    /** Every attempt, as `{ payload, id, key, replay, signal, at, by }`. */
    attempts: [],
    /** The payloads of the attempts that `answer` did not throw at. */
    received: [],
    answer: (_payload, _context): unknown => 'ok',
    /** Fails every call from now on. */
    stop() {
      service.answer = () => Promise.reject(outage);
    },
    /** Serves every call from now on, but for payloads that start with "poison", which get `status`. */
    start(status = 500) {
      service.answer = (payload) => (String(payload).startsWith('poison') ? Promise.reject(httpError(status)) : 'ok');
    },
    /** Never answers from now on. */
    hang() {
      service.answer = () => new Promise(() => {});
    },
    attemptsAt: (payload) => service.attempts.filter((attempt) => attempt.payload === payload),
  };

  /** What one process has: a connection, a circuit and a backlog. `circuit` and `store` may be another's. */
  function join({ circuitOptions = {}, ...options } = {}) {
    const connection = open?.(clock) ?? sqliteStore(path, { clock });
    const link = {
      requests: 0,
      /** Stands between the backlog and its connection, to cut, delay or watch it. */
      through: (ask, _operation, _argument) => ask(),
    };
    const watched = (request) => {
      link.requests++;
      requests.add(request);
      return request.finally(() => requests.delete(request));
    };
    const store = {
      poll: async () => link.through(() => watched(connection.poll()), 'poll', {}),
      backlog: (name) =>
        Object.fromEntries(
          Object.entries(connection.backlog(name))
            .filter(([operation]) => operation !== 'announce')
            .map(([operation, ask]) => [
              operation,
              async (argument, ...more) => link.through(() => watched(ask(argument, ...more)), operation, argument),
            ]),
        ),
    };
    const circuit = options.circuit ?? createCircuit({ name: 'orders', clock, ...circuitOptions });
    const backlog = createBacklog({
      name: 'events',
      circuit,
      store,
      async deliver(payload, context) {
        const { id, key, replay, signal } = context;
        service.attempts.push({ payload, id, key, replay, signal, at: clock.now(), by: backlog });
        const answer = await service.answer(payload, context);
        service.received.push(payload);
        return answer;
      },
      ...options,
    });
    onTestFinished(async () => {
      link.through = (ask) => ask();
      await backlog.dispose({ grace: 0 });
      await connection.close?.();
    });

    /** Stores payloads without an attempt, and leaves the circuit held open. */
    async function stock(payloads, optionsOf = (payload) => ({ id: String(payload) })) {
      circuit.hold('open');
      await Promise.all(payloads.map((payload) => backlog.send(payload, optionsOf(payload))));
    }
    const events = {
      dead: record(backlog, 'dead'),
      errors: record(backlog, 'error'),
      states: record(circuit, 'state'),
    };
    return { backlog, circuit, store, link, stock, ...events };
  }

  /** `jump` moves the clock in one go, as a frozen process sees it. */
  return { path, clock, sleep, quiet, pass, jump: manual.advance, service, join };
}

/** A world with one process in it. */
export function setUpBacklog(options = {}) {
  const machine = world();
  return { ...machine, ...machine.join(options) };
}

/** For `link.through`: a store that cannot be reached. */
export const cutOff = () => Promise.reject(new Error('the store is out of reach'));
