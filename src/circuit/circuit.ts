import { type Cause, type Hold, RELEASED, type StateName } from '../breaker/state.js';
import type { FleetLink } from '../fleet/link.js';
import type { RateLink } from '../fleet/rate-link.js';
import type { Emitter, Listener } from '../support/emitter.js';
import { callback, duration, object, oneOf, optional, text } from '../support/readers.js';
import { refuseInWorkerd } from '../support/runtime.js';
import { acquire, type Permit } from './adapters/permit.js';
import { type Method, type ProtectOptions, protect, readProtectOptions } from './adapters/protect.js';
import { type Proxied, type ProxyOptions, proxy } from './adapters/proxy.js';
import { readStreamOptions, type StreamAction, type StreamOptions, stream } from './adapters/stream.js';
import { whenAdmitting } from './admit.js';
import { call } from './call.js';
import {
  type AdmissionOptions,
  admissionFields,
  type CallOptions,
  checkCost,
  readCallOptions,
} from './call-options.js';
import type { Action } from './context.js';
import { CORE, Core } from './core.js';
import { CircuitDisposedError } from './errors.js';
import type { CircuitEvents } from './events.js';
import { healthChecks } from './health-check.js';
import { scopedKey, staleEntry } from './layers/stale.js';
import type { Call } from './layers/step.js';
import type { CircuitOptions, TunableOptions } from './options.js';
import { replicaOf } from './replica.js';
import { changeSettings, readSettings, type Settings } from './settings.js';
import { type CircuitSnapshot, takeSnapshot } from './snapshot.js';

declare global {
  // It lets the declarations compile without `lib: esnext.disposable`, with which it merges.
  interface SymbolConstructor {
    readonly asyncDispose: unique symbol;
  }
}

/** The options of `hold`. */
export interface HoldOptions {
  /** Milliseconds after which the hold ends by itself. By default it lasts until `release()`. */
  for?: number | undefined;
  /** Shown in events, snapshots and refusals. Without one, a hold of the same state keeps its reason and its start. */
  reason?: string | undefined;
}

/** `NoInfer` for parameters. With the real one, a callback that names fewer than the function has is refused. */
type AsDeclared<Args extends unknown[]> = [Args][Args extends unknown ? 0 : never];

const NO_OPTIONS = {};
const readAction = callback<Action<never>>();
const readHeldState = oneOf('open', 'closed');
const readWatchOptions = object({ signal: admissionFields.signal });
const readHoldOptions = object({ for: optional(duration), reason: optional(text(1_000)) });

/** Guards the calls to one service. Make one with `createCircuit`, and share it among all who call that service. */
export class Circuit {
  readonly #core: Core;

  /** @internal */
  constructor(name: string, settings: Settings, group?: Emitter<CircuitEvents>) {
    if (settings.store) refuseInWorkerd('A circuit with a store');
    this.#core = new Core(name, settings, healthChecks, group);
    this.#core.gates.breaker.fleet = settings.store?.join(replicaOf(this.#core));
  }

  /** @internal */
  get [CORE](): Core {
    return this.#core;
  }

  /** Identifies the circuit in errors and metrics. */
  get name(): string {
    return this.#core.name;
  }

  /** The state at this moment, or the one it is held in. */
  get state(): StateName {
    this.#refresh();
    return this.#core.gates.breaker.visible;
  }

  /** Calls `action` if the circuit lets it through, and gives its result. Pass the context's `signal` on. */
  run<T>(action: Action<T>, options?: NoInfer<CallOptions<Awaited<T>, Awaited<T>>>): Promise<Awaited<T>>;
  /** Calls `action` if the circuit lets it through, and gives its result, or a fallback of another type. */
  run<T, F>(action: Action<T>, options?: CallOptions<Awaited<T>, F>): Promise<Awaited<T> | Exclude<F, Awaited<T>>>;
  run(action: unknown, options?: unknown): Promise<unknown> {
    try {
      const work = readAction(action, 'action');
      return call(this.#core, work, options === undefined ? NO_OPTIONS : readCall(this.#core, options));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Gives the items of the async iterable that `action` gives. The call starts when the first item is asked for, and
   * leaving the loop cancels it. `timeout` covers the wait for the answer to begin, and `idle` the wait for each later item.
   */
  stream<T, F = never>(action: StreamAction<T>, options?: StreamOptions<F, T>): AsyncGenerator<T | F, void, undefined>;
  stream(action: unknown, options: unknown = NO_OPTIONS): AsyncGenerator {
    return stream(this.#core, readAction(action, 'action'), readStreamOptions(options, ''));
  }

  /** Wraps a function so that each call of it goes through the circuit. It keeps its types and its `this`. */
  protect<This, Args extends unknown[], T>(
    original: (this: This, ...args: Args) => T,
    options?: NoInfer<ProtectOptions<Args, Awaited<T>, Awaited<T>>>,
  ): (this: This, ...args: Args) => Promise<Awaited<T>>;
  /** Wraps a function so that each call of it goes through the circuit, with a fallback of another type. */
  protect<This, Args extends unknown[], T, F>(
    original: (this: This, ...args: Args) => T,
    options?: ProtectOptions<AsDeclared<Args>, NoInfer<Awaited<T>>, F>,
  ): (this: This, ...args: Args) => Promise<Awaited<T> | Exclude<F, Awaited<T>>>;
  protect(original: unknown, options: unknown = NO_OPTIONS): Method {
    return protect(this.#core, callback<Method>()(original, 'the function'), readProtectOptions(options, ''));
  }

  /** Wraps a client, and the nested objects that the options name. Each method goes through the circuit, unless it is given as `false`. */
  proxy<Target extends object, const Given extends object, Path extends PropertyKey = never>(
    target: Target,
    options: Given & ProxyOptions<Target, Path>,
  ): Proxied<Target, Given>;
  /** Wraps a client so that each of its methods goes through the circuit. */
  proxy<Target extends object>(target: Target): Proxied<Target>;
  proxy(target: object, options: unknown = NO_OPTIONS): object {
    return proxy(this.#core, target, options);
  }

  /** Gets a permit for one call that is not a promise. Rejects with the refusal, if there is one. End it with `done`. */
  acquire(options?: AdmissionOptions): Promise<Permit> {
    return acquire(this.#core, options);
  }

  /** Resolves once the circuit and the pacer have room for a call. It keeps no place: `wait` does that. */
  async whenAdmitting(options: Pick<AdmissionOptions, 'signal'> = NO_OPTIONS): Promise<void> {
    await whenAdmitting(this.#core, readWatchOptions(options, ''));
  }

  /** The state, its reason and the counts, as plain data. */
  snapshot(): CircuitSnapshot {
    return takeSnapshot(this.#core, this.#refresh());
  }

  /** Listens to an event. Returns the function that stops listening. */
  on<Name extends keyof CircuitEvents>(event: Name, listener: Listener<CircuitEvents[Name]>): () => void {
    return this.#core.events.on(event, listener);
  }

  /** Replaces the options that are named. The state, the counts and a running cooldown are kept. */
  configure(options: TunableOptions): void {
    const settings = changeSettings(this.#core.settings, options);
    // A new shared rate would claim a part that nobody gives back.
    if (this.#core.isDisposed) return;
    const now = this.#refresh();
    this.#core.settings = settings;
    this.#core.gates.reconfigure(now);
    this.#core.wake();
  }

  /** Keeps the circuit open or closed whatever its calls say. Held closed, it still counts them. */
  hold(state: 'open' | 'closed', options: HoldOptions = NO_OPTIONS): void {
    readHeldState(state, 'state');
    const { for: length, reason } = readHoldOptions(options, '');
    const now = this.#refresh();
    const current = this.#core.gates.breaker.hold;
    const isExtension = current?.state === state && !reason;
    const cause = isExtension ? current : { reason: reason ?? 'held by an operator', since: now };
    this.#setHold({ ...cause, state, until: length && now + length }, cause);
  }

  /** Ends a hold. The circuit takes the state that its calls have earned. */
  release(): void {
    this.#setHold(undefined, { reason: RELEASED, since: this.#refresh() });
  }

  /** Closes the circuit and clears its counts. A hold stays until it is released. */
  reset(): void {
    this.#core.gates.forgetOperations();
    this.#core.gates.breaker.reset(this.#refresh());
  }

  /** Reads the shared state afresh, or gives up on the store within a second. Says which; it never rejects. */
  async ready(): Promise<boolean> {
    return !(await Promise.all(this.#links.map((link) => link?.ready()))).includes(false);
  }

  /** Sends the store the calls and holds that it does not have yet. Says whether they arrived; it never rejects. */
  async flush(): Promise<boolean> {
    return (await this.#core.gates.breaker.fleet?.flush()) ?? true;
  }

  /** Rejects waiting and later calls, ends retries, flushes, and leaves the fleet. A process can exit without it. */
  async dispose(): Promise<void> {
    this.#core.dispose(new CircuitDisposedError(this.name));
    await Promise.all(this.#links.map((link) => link?.leave()));
  }

  /** As `dispose`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  /** All that the circuit keeps in step with its store. */
  get #links(): (FleetLink | RateLink | undefined)[] {
    const { breaker, limit } = this.#core.gates;
    return [breaker.fleet, ...(limit.quotas ?? []).map(({ link }) => link)];
  }

  #setHold(hold: Hold | undefined, cause: Cause): void {
    const { breaker } = this.#core.gates;
    // The fleet first, since a listener may change the hold again.
    breaker.fleet?.held(hold);
    breaker.setHold(hold, cause);
  }

  #refresh(): number {
    const now = this.#core.clock.now();
    this.#core.gates.breaker.refresh(now);
    return now;
  }
}

function readCall(core: Core, value: unknown): Call {
  const options = readCallOptions(value, '');
  const { stale, coalesce, cost } = options;
  if (cost !== undefined) checkCost(cost, 'cost', core.settings);
  if (!stale && !coalesce) return options as Call;
  return {
    ...options,
    coalesce: coalesce && { key: scopedKey('', coalesce.key), for: coalesce.for },
    // It comes last, since an entry must be settled and so nothing may throw after it is made.
    stale: stale && staleEntry(core, '', stale.key, stale),
  };
}

/** Creates the circuit for one service. Throws an `OptionError` for an unknown option or a value out of range. */
export function createCircuit(options: CircuitOptions): Circuit {
  const settings = readSettings(options, '');
  return new Circuit(settings.name, settings);
}
