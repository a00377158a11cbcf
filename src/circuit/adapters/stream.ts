import { markAsMistake } from '../../http/mistake.js';
import { onAbort, unlessAborted } from '../../support/abort.js';
import { Alarm } from '../../support/alarm.js';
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
  const { signal, fallback, idle } = options;
  /** It aborts when the caller gives up or leaves, or the next item is overdue. */
  const stop = new AbortController();
  let source: Source | undefined;
  let standIn: Items<unknown> | undefined;
  let hasLeft = false;
  let overdue: CallTimeoutError | undefined;

  /** One attempt. The first item is its value, and so what a classifier sees. */
  async function open(context: CallContext): Promise<unknown> {
    const iterator = iteratorOf(await action(context));
    const close = (): void => void (async () => iterator.return?.())().catch(() => {});
    // It may have aborted already, while the action was at work.
    context.onAbort(close);
    context.signal.throwIfAborted();
    const first = await iterator.next();
    context.signal.throwIfAborted();
    source = { iterator, first, body: context.openBody() };
    return first.value;
  }

  function drop(): void {
    source?.body.end(overdue && { error: overdue });
    source?.body.cancel(stop.signal.reason);
    source = undefined;
  }

  async function* follow({ iterator, first, body }: Source): AsyncGenerator {
    let deadline = 0;
    const alarm = new Alarm(core.clock, (now) => {
      // After a stall of this process, the item may be waiting to be read. So it gets a moment more, once.
      const hasStalled = now - deadline > STALL;
      deadline = Infinity;
      if (hasStalled) return alarm.set(now + STALL, now);
      overdue = new CallTimeoutError(core.name, idle as number);
      stop.abort(overdue);
    });
    for (let item = first; !item.done; ) {
      body.pause();
      yield item.value;
      body.resume();
      stop.signal.throwIfAborted();
      const now = core.clock.now();
      deadline = now + (idle || Infinity);
      alarm.set(deadline, now);
      try {
        item = await unlessAborted(iterator.next(), stop.signal);
      } catch (error) {
        body.end({ error });
        throw error;
      } finally {
        alarm.clear();
      }
    }
    // The stream is whole, so its signal never aborts.
    body.end();
    source = undefined;
  }

  async function* run(): AsyncGenerator {
    signal?.throwIfAborted();
    const stopWatching = signal && onAbort(signal, () => stop.abort(signal.reason));
    stop.signal.addEventListener('abort', drop);
    try {
      await call(core, open, {
        ...options,
        signal: stop.signal,
        // There is one `source`, so attempts must not overlap.
        hedge: false,
        discard: drop,
        fallback:
          fallback &&
          (async (error) => {
            drop();
            standIn = await fallback(error);
          }),
      });
      if (!source && !standIn) stop.signal.throwIfAborted();
      yield* source ? follow(source) : (standIn as Items<unknown>);
    } catch (error) {
      if (!hasLeft) throw error;
    } finally {
      stopWatching?.();
      drop();
    }
  }

  // A generator's own `return` would wait for the item that has been asked for, which may never come.
  const items = run();
  const leave = items.return.bind(items);
  items.return = (value) => {
    hasLeft = true;
    stop.abort();
    return leave(value);
  };
  return items;
}

function iteratorOf(items: AsyncIterable<unknown>): AsyncIterator<unknown> {
  if (items?.[Symbol.asyncIterator]) return items[Symbol.asyncIterator]();
  const error = new OptionError('action', 'gave no async iterable; return one, such as response.body');
  markAsMistake(error);
  throw error;
}
