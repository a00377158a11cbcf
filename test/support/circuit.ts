import { type CallContext, type CallOptions, type Circuit, type CircuitOptions, createCircuit } from 'recloser';
import { seededClock } from './clock.js';

export const outage = new Error('connection reset');

/** Opens at the first failure, and probes after exactly a second. */
export const TOUCHY = { trip: { consecutive: 1 }, cooldown: 1_000 };

/** A circuit named "orders" on a manual clock. */
export function setUp(options: Partial<CircuitOptions> = {}) {
  const clock = seededClock();
  return { clock, circuit: createCircuit({ name: 'orders', clock, ...options }) };
}

/** A circuit that has failed once and sat out its cooldown. */
export async function setUpHalfOpen(options: Partial<CircuitOptions> = {}) {
  const { clock, circuit } = setUp({ ...TOUCHY, ...options });
  await fail(circuit);
  clock.advance(1_000);
  return { clock, circuit };
}

/** Lets every promise that can settle do so. */
export function settled(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** What a promise rejects with. */
export function errorOf(promise: Promise<unknown>) {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected an error, but got ${value}`)),
    (error) => error,
  );
}

/** Makes calls that succeed, one after another. Throws if one is refused. */
export async function succeed(circuit: Circuit, times = 1): Promise<void> {
  for (let call = 0; call < times; call++) await circuit.run(() => 'ok');
}

/** Makes calls that throw `error`, one after another. Throws if one ends in any other way. */
export async function fail(circuit: Circuit, times = 1, error: unknown = outage): Promise<void> {
  for (let call = 0; call < times; call++) {
    const got = await errorOf(circuit.run(() => Promise.reject(error)));
    if (got !== error) throw got;
  }
}

export function httpError(status: number, headers = {}): Error {
  return Object.assign(new Error(`HTTP ${status}`), { status, headers });
}

/** The events of one name, as they come. */
export function record(source: Pick<Circuit, 'on'>, name: Parameters<Circuit['on']>[0]) {
  const events = [];
  source.on(name, (event) => events.push(event));
  return events;
}

/** A call that the test ends by hand. It ignores its signal. */
export class PendingCall {
  /** Set once the service has been called. */
  context: CallContext | undefined;
  /** Set once the caller has its answer. */
  outcome: { value?: unknown; error?: unknown } | undefined;
  #work: { resolve(value: unknown): void; reject(error: unknown): void };

  constructor(circuit: Circuit, options?: CallOptions<unknown, unknown>) {
    const action = (context: CallContext) => {
      this.context = context;
      return new Promise((resolve, reject) => {
        this.#work = { resolve, reject };
      });
    };
    circuit.run(action, options).then(
      (value) => {
        this.outcome = { value };
      },
      (error) => {
        this.outcome = { error };
      },
    );
  }

  get started(): boolean {
    return this.context !== undefined;
  }

  succeed(value: unknown = 'ok'): Promise<void> {
    this.#work.resolve(value);
    return settled();
  }

  fail(error: unknown = outage): Promise<void> {
    this.#work.reject(error);
    return settled();
  }
}

export function start(circuit: Circuit, options?: CallOptions<unknown, unknown>): PendingCall {
  return new PendingCall(circuit, options);
}
