import { markAsMistake } from '../../http/mistake.js';
import { onAbort } from '../../support/abort.js';
import { callback, OptionError, object, optional, type Reader } from '../../support/readers.js';
import { call } from '../call.js';
import { type AdmissionOptions, admissionFields, type CallOptions, callFields } from '../call-options.js';
import type { CallContext, OpenBody } from '../context.js';
import type { Core } from '../core.js';
import type { CallTimeoutError } from '../errors.js';
import { Timeout } from '../timeout.js';

/** The work behind a stream. It gives an async iterable, or a promise of one. */
export type StreamAction<T> = (context: CallContext) => AsyncIterable<T> | PromiseLike<AsyncIterable<T>>;

type Items<T> = AsyncIterable<T> | Iterable<T>;

/**
 * The options of a stream of `T`, whose fallback gives items of type `F`. Its `timeout` covers the wait for the answer
 * to begin.
 */
export interface StreamOptions<F = never, T = unknown> extends AdmissionOptions, Pick<CallOptions, 'retry'> {
  /**
   * Says whether an item begins the answer. By default the first one does. Earlier items are held back, up to 1,000, so
   * that a failure after them still gets the retry and the fallback.
   */
  begins?: ((item: T) => boolean) | undefined;
  /** The longest wait, in milliseconds, for each item once the answer has begun. By default there is none. */
  idle?: number | false | undefined;
  /** Gives items in place of a refusal, or of a failure that comes before the answer begins. */
  fallback?: ((error: unknown) => Items<F> | PromiseLike<Items<F>>) | undefined;
}

export const readStreamOptions = object({
  ...admissionFields,
  begins: optional(callback()),
  idle: admissionFields.timeout,
  retry: callFields.retry,
  fallback: callFields.fallback,
}) as Reader<StreamOptions<unknown>>;

/** The stream of an attempt whose answer has begun. */
interface Source {
  readonly iterator: AsyncIterator<unknown>;
  /** What has been read so far and is yet to be given, with the end of the stream if that has come. */
  readonly held: IteratorResult<unknown>[];
  readonly body: OpenBody;
}

/** An answer counts as begun at this many items, whatever `begins` says. */
const MOST_HELD = 1_000;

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
  readonly #controller = new AbortController();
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
    const { signal, idle } = this.#options;
    const idleTimeout = idle ? new Timeout(this.#core, idle, this) : undefined;
    const stop = this.#controller.signal;
    signal?.throwIfAborted();
    const stopWatching = signal && onAbort(signal, () => this.#stop(signal.reason));
    try {
      await this.#call();
      if (this.#standIn) {
        yield* this.#standIn;
        return;
      }
      if (!this.#source && stop.aborted) throw stop.reason;
      const { iterator, held, body } = this.#source as Source;
      for (let item = held.shift(); item && !item.done; item = held.shift()) {
        body.pause();
        yield item.value;
        body.resume();
        if (stop.aborted) throw stop.reason;
        if (held.length > 0) continue;
        idleTimeout?.start(this.#core.clock.now());
        try {
          held.push(await this.#next(iterator));
        } catch (error) {
          body.end({ error });
          throw error;
        } finally {
          idleTimeout?.stop();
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

  /** The next item is overdue. */
  timedOut(error: CallTimeoutError): void {
    this.#overdue = error;
    this.#stop(error);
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

  /** One attempt. Its value, and so what a classifier sees, is the item that begins the answer, or else the last one. */
  async #open(context: CallContext): Promise<unknown> {
    const action = this.#action;
    const iterator = iteratorOf(await action(context));
    let abort: { reason: unknown } | undefined;
    // It may have aborted already, while the action was at work.
    context.onAbort((reason) => {
      abort = { reason };
      close(iterator);
    });
    const held: IteratorResult<unknown>[] = [];
    while (!abort) {
      const item = await iterator.next();
      held.push(item);
      if (abort || item.done || held.length === MOST_HELD || this.#begins(item.value, iterator)) break;
    }
    if (abort) throw abort.reason;
    this.#source = { iterator, held, body: context.openBody() };
    return held.findLast(({ done }) => !done)?.value;
  }

  /** An error of `begins` ends the attempt, as one of the stream itself would. */
  #begins(item: unknown, iterator: AsyncIterator<unknown>): boolean {
    const { begins } = this.#options;
    try {
      return !begins || begins(item);
    } catch (error) {
      close(iterator);
      throw error;
    }
  }

  #next(iterator: AsyncIterator<unknown>): Promise<IteratorResult<unknown>> {
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      iterator.next().then(resolve, reject);
    });
  }

  #stop(reason: unknown): void {
    this.#controller.abort(reason);
    this.#drop();
    this.#interrupt?.(this.#controller.signal.reason);
  }

  #drop(): void {
    this.#source?.body.end(this.#overdue && { error: this.#overdue });
    this.#source?.body.cancel(this.#controller.signal.reason);
    this.#source = undefined;
  }
}

function close(iterator: AsyncIterator<unknown>): void {
  void (async () => iterator.return?.())().catch(() => {});
}

function iteratorOf(items: AsyncIterable<unknown>): AsyncIterator<unknown> {
  if (items?.[Symbol.asyncIterator]) return items[Symbol.asyncIterator]();
  const error = new OptionError('action', 'gave no async iterable; return one, such as response.body');
  markAsMistake(error);
  throw error;
}
