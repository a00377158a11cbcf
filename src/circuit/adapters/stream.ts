import { markAsMistake } from '../../http/mistake.js';
import { onAbort } from '../../support/abort.js';
import { callback, OptionError, object, optional, type Reader } from '../../support/readers.js';
import { call } from '../call.js';
import { type AdmissionOptions, admissionFields, type CallOptions, callFields, checkCost } from '../call-options.js';
import type { CallContext, OpenBody } from '../context.js';
import type { Core } from '../core.js';
import type { CallTimeoutError } from '../errors.js';
import { Timeout } from '../timeout.js';

/** The work behind a stream. It gives an async iterable, or a promise of one. */
export type StreamAction<T> = (context: CallContext) => AsyncIterable<T> | PromiseLike<AsyncIterable<T>>;

type Item = IteratorResult<unknown>;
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
  readonly held: Item[];
  readonly body: OpenBody;
}

/** An answer counts as begun at this many items, whatever `begins` says. */
const MOST_HELD = 1_000;

/** Nothing starts, and no place is taken, until the first item is asked for. */
export function stream(core: Core, action: StreamAction<unknown>, options: StreamOptions<unknown>): AsyncGenerator {
  if (options.cost !== undefined) checkCost(options.cost, 'cost', core.settings);
  return new StreamCall(core, action, options).items;
}

/**
 * One stream. A generator opens it, gives the first items or the fallback's, and ends it. The items in between go from
 * the source straight to the caller, which on Node 24 costs 450 ns an item, in place of 800.
 */
class StreamCall {
  readonly items = this.#generate();
  readonly #core: Core;
  readonly #action: StreamAction<unknown>;
  readonly #options: StreamOptions<unknown>;
  /** It aborts when the caller gives up or leaves, or the next item is overdue. */
  readonly #controller = new AbortController();
  readonly #idle: Timeout | undefined;
  readonly #resume = this.items.next.bind(this.items);
  #source: Source | undefined;
  #standIn: Items<unknown> | undefined;
  #hasLeft = false;
  #overdue: CallTimeoutError | undefined;
  /** How many calls of `next` have no answer yet, and the promise of the latest. */
  #unanswered = 0;
  #latest: Promise<Item> | undefined;
  /** It answers the call of `next` for which the source is being read. */
  #answer: ((item: Item | Promise<Item>) => void) | undefined;

  constructor(core: Core, action: StreamAction<unknown>, options: StreamOptions<unknown>) {
    this.#core = core;
    this.#action = action;
    this.#options = options;
    this.#idle = options.idle ? new Timeout(core, options.idle, this) : undefined;
    const leave = this.items.return.bind(this.items);
    // As with any generator, calls of `next` that overlap are answered in turn.
    this.items.next = () => {
      this.#latest = this.#unanswered++ > 0 ? this.#latest?.then(this.#next, this.#next) : this.#next();
      return this.#latest as Promise<Item>;
    };
    // A generator's own `return` would wait for the item that has been asked for, which may never come.
    this.items.return = (value) => {
      this.#hasLeft = true;
      this.#stop(new DOMException('The caller has left the stream', 'AbortError'));
      return leave(value);
    };
  }

  async *#generate(): AsyncGenerator {
    const { signal } = this.#options;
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
      const { held, body } = this.#source as Source;
      for (let item = held.shift(); item && !item.done; item = held.shift()) {
        body.pause();
        // After the last of these, the generator is resumed only when the source has ended or been stopped.
        yield item.value;
        body.resume();
        if (stop.aborted) throw stop.reason;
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

  readonly #next = (): Promise<Item> => {
    const source = this.#source;
    if (!source || source.held.length > 0) return this.#fromGenerator(this.#resume());
    source.body.resume();
    this.#idle?.start(this.#core.clock.now());
    return new Promise((resolve) => {
      this.#answer = resolve;
      try {
        source.iterator.next().then(this.#onItem, this.#onError);
      } catch (error) {
        this.#onError(error);
      }
    });
  };

  readonly #onItem = (item: Item): void => {
    const answer = this.#endRead();
    if (!answer) return;
    if (!item || item.done) {
      answer(this.#fromGenerator(this.#resume()));
      return;
    }
    this.#source?.body.pause();
    this.#unanswered--;
    answer({ value: item.value, done: false });
  };

  readonly #onError = (error: unknown): void => {
    const answer = this.#endRead();
    if (!answer) return;
    this.#source?.body.end({ error });
    answer(this.#fromGenerator(this.items.throw(error)));
  };

  /** Gives the way to answer the caller, unless the read has been ended already. */
  #endRead(): ((item: Item | Promise<Item>) => void) | undefined {
    const answer = this.#answer;
    this.#answer = undefined;
    this.#idle?.stop();
    return answer;
  }

  #fromGenerator(item: Promise<Item>): Promise<Item> {
    return item.finally(() => this.#unanswered--);
  }

  /** The next item is overdue. */
  timedOut(error: CallTimeoutError): void {
    this.#overdue = error;
    this.#stop(error);
  }

  /** Ends once there is a source or a stand-in. */
  #call(): Promise<unknown> {
    const { timeout, wait, operation, cost, retry, fallback } = this.#options;
    return call(this.#core, (context) => this.#open(context), {
      signal: this.#controller.signal,
      timeout,
      wait,
      operation,
      cost,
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
    const held: Item[] = [];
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

  #stop(reason: unknown): void {
    this.#controller.abort(reason);
    this.#drop();
  }

  #drop(): void {
    this.#source?.body.end(this.#overdue && { error: this.#overdue });
    this.#source?.body.cancel(this.#controller.signal.reason);
    this.#source = undefined;
    this.#endRead()?.(this.#fromGenerator(this.#resume()));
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
