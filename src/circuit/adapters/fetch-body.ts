// Follows the body of a `Response` to its end, without taking it from the caller.
//
// On Node, a stream can be watched from outside, so the caller gets the very response that fetch gave. But a body that is
// only watched does not end until it is read. So when it holds a place in the limit, it is read ahead into a stream of
// our own, and a small body frees its place whether or not the caller reads it. Other runtimes always take that way.
import { type Deadline, Deadlines } from '../../support/deadlines.js';
import { finalizer, type Weak, weakly } from '../../support/weak.js';
import type { CallContext, OpenBody } from '../context.js';
import { type Core, perCircuit } from '../core.js';

type Bytes = Uint8Array<ArrayBuffer>;

/** Where Node keeps the promise behind `stream.finished`, which itself reports a turn later than the reader hears. */
const CLOSED = Symbol.for('nodejs.webstream.isClosedPromise');

type WebBody = ReadableStream<Bytes> & { readonly [CLOSED]?: { readonly promise?: Promise<void> } };

/** The body of node-fetch. */
interface NodeBody {
  readonly readableFlowing: boolean | null;
  readonly errored?: Error | null;
  once(event: string, listener: () => void): NodeBody;
}

const READ_AHEAD_BYTES = 64 * 1024;

/** A body that nobody has begun to read after this many milliseconds counts as abandoned. */
const LONGEST_UNREAD = 1_000;

const unreadBodiesOf = /* @__PURE__ */ perCircuit(({ clock }) => new Deadlines(clock, { isForCalls: false }));

/** It is taken before a test can install fake timers, which would never call back. */
const nextTurn: (callback: () => void) => unknown = globalThis.setImmediate ?? setTimeout;

/** Gives the response for the caller. `signal` is the one that the request was sent with. */
export function followBody(
  core: Core,
  context: CallContext,
  response: Response,
  signal: AbortSignal,
): Response | Promise<Response> {
  const source = response?.body as WebBody | NodeBody | null | undefined;
  if (!source || signal.aborted || !canFollow(response, source)) return response;

  const body = context.openBody();
  const { coversBodies } = core.gates.limit;
  let given = response;
  let isRead = (): boolean => false;
  let onEnd: (() => void) | undefined;
  const cancelCheck = whenDueToBeRead(core, () => isRead() || end());
  const end = (error?: unknown): void => {
    cancelCheck();
    body.end(error && !signal.aborted ? { error } : undefined);
    onEnd?.();
  };
  // An abort need not reach the source's reader: none may be reading, and some versions of Node never end the read.
  if (coversBodies) endOnAbort(weakly(end), signal);

  if ('once' in source) {
    source.once('finish', end).once('close', () => end(source.errored));
    isRead = () => source.readableFlowing !== null;
  } else {
    const closed = coversBodies ? undefined : source[CLOSED]?.promise;
    const stream = closed ? source : readAhead(source, body, signal, end);
    if (closed) closed.then(end, end);
    else
      given = disguise(
        new (response.constructor as typeof Response)(stream, { status: response.status, headers: response.headers }),
        response,
      );
    isRead = () => stream.locked;
  }
  if (!coversBodies) return given;

  // A body that came with its headers ends within this turn. The caller's next call then finds the place free.
  return new Promise((resolve) => {
    onEnd = () => resolve(given);
    nextTurn(onEnd);
  });
}

/** Calls `expire` once a new body has had its time to find a reader, unless the returned function is called first. */
function whenDueToBeRead(core: Core, expire: () => void): () => void {
  const deadlines = unreadBodiesOf(core);
  const now = core.clock.now();
  const due: Deadline = { at: now + LONGEST_UNREAD, expire, ownAlarm: undefined, previous: undefined, next: undefined };
  deadlines.add(due, true, now);
  return () => deadlines.remove(due);
}

/** Another `fetch` may give anything. And the constructor of `Response` takes no status above 599. */
function canFollow(response: Response, body: WebBody | NodeBody): boolean {
  if (Object.prototype.toString.call(response) !== '[object Response]' || typeof body !== 'object') return false;
  return 'once' in body || (body.locked === false && response.status < 600);
}

let dropped: FinalizationRegistry<ReadableStreamDefaultReader> | undefined;

function readAhead(
  source: ReadableStream<Bytes>,
  body: OpenBody,
  signal: AbortSignal,
  end: (error?: unknown) => void,
): ReadableStream<Bytes> {
  const reader = source.getReader();
  const stream = new ReadableStream(
    {
      type: 'bytes',
      start: (controller) => failOnAbort(weakly(controller), signal),
      async pull(controller) {
        body.resume();
        let read: Awaited<ReturnType<typeof reader.read>>;
        try {
          do read = await reader.read();
          while (read.value?.length === 0);
        } catch (error) {
          end(error);
          throw error;
        }
        if (read.done) {
          end();
          controller.close();
          controller.byobRequest?.respond(0);
          return;
        }
        // A byte stream takes over the memory of a chunk, which the source may share with others.
        controller.enqueue(new Uint8Array(read.value));
        if ((controller.desiredSize ?? 0) <= 0) body.pause();
      },
      cancel(reason) {
        end();
        return reader.cancel(reason);
      },
    },
    { highWaterMark: READ_AHEAD_BYTES },
  );
  // As with fetch, the connection behind a body that nobody can read any more is closed.
  dropped ??= finalizer(cancel);
  dropped?.register(stream, reader);
  return stream as ReadableStream<Bytes>;
}

function cancel(reader: ReadableStreamDefaultReader): void {
  reader.cancel().catch(() => {});
}

/** The body keeps `end` alive. This is a function of its own, so that the signal does not. */
function endOnAbort(end: Weak<() => void>, signal: AbortSignal): void {
  signal.addEventListener('abort', () => end.deref()?.());
}

/** What has been read ahead is aborted too. This is a function of its own, so that the signal keeps no stream alive. */
function failOnAbort(controller: Weak<{ error(reason: unknown): void }>, signal: AbortSignal): void {
  signal.addEventListener('abort', () => controller.deref()?.error(signal.reason));
}

/** Gives `copy`, and each of its clones, the fields of `original` that no constructor can set. */
function disguise(copy: Response, original: Response): Response {
  const clone = copy.clone.bind(copy);
  const { url, redirected, type, statusText, headers } = original;
  const fields = { url, redirected, type, statusText, headers, clone: () => disguise(clone(), original) };
  for (const [name, value] of Object.entries(fields)) {
    Object.defineProperty(copy, name, { value, configurable: true, writable: name === 'clone' });
  }
  return copy;
}
