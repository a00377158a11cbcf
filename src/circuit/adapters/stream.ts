import { markAsMistake } from '../../http/mistake.js';
import { onAbort } from '../../support/abort.js';
import { Alarm } from '../../support/alarm.js';
import { LightController } from '../../support/light-controller.js';
import { OptionError, object, type Reader } from '../../support/readers.js';
import type { CallContext } from '../attempt/context.js';
import type { OpenBody } from '../attempt/open-body.js';
import { call } from '../call.js';
import { type AdmissionOptions, admissionFields, type CallOptions, callFields } from '../call-options.js';
import type { Core } from '../core.js';
import { CallTimeoutError } from '../errors.js';

/** The work behind a stream. It gives an async iterable, or a promise of one. */
export type StreamAction<T> = (context: CallContext) => AsyncIterable<T> | PromiseLike<AsyncIterable<T>>;

type Items<T> = AsyncIterable<T> | Iterable<T>;

/** The options of a stream whose fallback gives items of type `F`. Its `timeout` covers the wait for the first item. */
export interface StreamOptions<F = never> extends AdmissionOptions, Pick<CallOptions, 'retry'> {
  /** The longest wait, in milliseconds, for each item after the first. By default there is none. */
  idle?: number | false | undefined;
  /** Gives items in place of a refusal, or of a failure that comes before the first item. */
  fallback?: ((error: unknown) => Items<F> | PromiseLike<Items<F>>) | undefined;
}

export const readStreamOptions = object({
  ...admissionFields,
  idle: admissionFields.timeout,
  retry: callFields.retry,
  fallback: callFields.fallback,
}) as Reader<StreamOptions<unknown>>;

/** The stream of an attempt that has come to its first item. */
interface Source {
  readonly iterator: AsyncIterator<unknown>;
  readonly first: IteratorResult<unknown>;
  readonly body: OpenBody;
}

/** A timer that is this many milliseconds late shows that the process stood still. */
const STALL = 50;

/** Nothing starts, and no place is taken, until the first item is asked for. */
export function stream(core: Core, action: StreamAction<unknown>, options: StreamOptions<unknown>): AsyncGenerator {
  const call = new StreamCall(core, action, options);
  const items = call.items();
  const leave = items.return.bind(items);
  // A generator's own `return` would wait for the item that has been asked for, which may never come.
  items.return = (value) => {
    call.leave();
    return leave(value);
  };
  return items;
}

/** It is a class because a generator function is slow to make, and a closure would be made for each stream. */
class StreamCall {
  readonly #core: Core;
  readonly #action: StreamAction<unknown>;
  readonly #options: StreamOptions<unknown>;
  /** It aborts when the caller gives up or leaves, or the next item is overdue. */
  readonly #controller = new LightController();
  #source: Source | undefined;
  #standIn: Items<unknown> | undefined;
  #hasLeft = false;
  #overdue: CallTimeoutError | undefined;
  /** Ends the wait for the next item. */
  #interrupt: ((reason: unknown) => void) | undefined;

  constructor(core: Core, action: StreamAction<unknown>, options: StreamOptions<unknown>) {
    this.#core = core;
    this.#action = action;
    this.#options = options;
  }

  async *items(): AsyncGenerator {
    const { signal } = this.#options;
    const stop = this.#controller;
    signal?.throwIfAborted();
    const stopWatching = signal && onAbort(signal, () => this.#stop(signal.reason));
    try {
      await this.#call();
      if (this.#standIn) {
        yield* this.#standIn;
        return;
      }
      if (!this.#source && stop.aborted) throw stop.reason;
      const { iterator, first, body } = this.#source as Source;
      for (let item = first; !item.done; ) {
        body.pause();
        yield item.value;
        body.resume();
        if (stop.aborted) throw stop.reason;
        const alarm = this.#startIdleAlarm();
        try {
          item = await this.#next(iterator);
        } catch (error) {
          body.end({ error });
          throw error;
        } finally {
          alarm?.clear();
        }
      }
      // The stream is whole, so its signal never aborts.
      body.end();
      this.#source = undefined;
    } catch (error) {
      if (!this.#hasLeft) throw error;
    } finally {
      stopWatching?.();
      this.#drop();
    }
  }

  leave(): void {
    this.#hasLeft = true;
    this.#stop(new DOMException('The caller has left the stream', 'AbortError'));
  }

  /** Ends once there is a source or a stand-in. */
  #call(): Promise<unknown> {
    const { timeout, wait, operation, retry, fallback } = this.#options;
    return call(this.#core, (context) => this.#open(context), {
      signal: this.#controller.signal,
      timeout,
      wait,
      operation,
      retry,
      // There is one source, so attempts must not overlap.
      hedge: false,
      discard: () => this.#drop(),
      fallback:
        fallback &&
        (async (error) => {
          this.#drop();
          this.#standIn = await fallback(error);
        }),
    });
  }

  /** One attempt. The first item is its value, and so what a classifier sees. */
  async #open(context: CallContext): Promise<unknown> {
    const action = this.#action;
    const iterator = iteratorOf(await action(context));
    let abort: { reason: unknown } | undefined;
    // It may have aborted already, while the action was at work.
    context.onAbort((reason) => {
      abort = { reason };
      void (async () => iterator.return?.())().catch(() => {});
    });
    const first = abort ? undefined : await iterator.next();
    if (abort) throw abort.reason;
    this.#source = { iterator, first: first as Source['first'], body: context.openBody() };
    return this.#source.first.value;
  }

  #next(iterator: AsyncIterator<unknown>): Promise<IteratorResult<unknown>> {
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      iterator.next().then(resolve, reject);
    });
  }

  #startIdleAlarm(): Alarm | undefined {
    const { idle } = this.#options;
    if (!idle) return undefined;
    const { clock, name } = this.#core;
    const start = clock.now();
    let deadline = start + idle;
    const alarm = new Alarm(clock, (now) => {
      // After a stall of this process, the item may be waiting to be read. So it gets a moment more, once.
      const hasStalled = now - deadline > STALL;
      deadline = Infinity;
      if (hasStalled) return alarm.set(now + STALL, now);
      this.#overdue = new CallTimeoutError(name, idle);
      this.#stop(this.#overdue);
    });
    alarm.set(deadline, start);
    return alarm;
  }

  #stop(reason: unknown): void {
    this.#controller.abort(reason);
    this.#drop();
    this.#interrupt?.(this.#controller.reason);
  }

  #drop(): void {
    this.#source?.body.end(this.#overdue && { error: this.#overdue });
    this.#source?.body.cancel(this.#controller.reason);
    this.#source = undefined;
  }
}

function iteratorOf(items: AsyncIterable<unknown>): AsyncIterator<unknown> {
  if (items?.[Symbol.asyncIterator]) return items[Symbol.asyncIterator]();
  const error = new OptionError('action', 'gave no async iterable; return one, such as response.body');
  markAsMistake(error);
  throw error;
}
