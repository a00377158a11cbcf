// Writes the log without ever waiting for its reader, except for a moment at exit.
//
// pino's destination does the writing, and keeps the rest of a partial write. It is given one chunk at a time, because
// its own buffer has one allowance for all lines, and cannot give up some of them at exit. Here access lines and the
// gateway's own lines have an allowance each, so a flood of the first kind cannot cause the loss of the second.
import { destination } from 'pino';
import { codeOf } from '../gateway/errors.js';

/** For each kind of line, how much may wait. Later lines are dropped. */
const MAX_WAITING_BYTES = 4 * 2 ** 20;

/** Access lines are gathered up to this size or this age, so that many share one system call. */
const BATCH = { bytes: 8_192, milliseconds: 50 };
const REPORT_EVERY_MS = 10_000;

/** At exit, all lines get this long. The gateway's own then get as long again. */
const EXIT_WAIT_MS = 500;
const EXIT_RETRY_MS = 5;

type Kind = 'own' | 'access';

/** One of the gateway's own lines, or a batch of access lines. */
interface Chunk {
  readonly kind: Kind;
  text: string;
  bytes: number;
  lines: number;
}

/** The log's way to a file descriptor. A pipe or a terminal must be in non-blocking mode. */
export class LogOutput {
  readonly #destination: ReturnType<typeof destination>;
  readonly #onDropped: (lines: number) => void;
  #queue: Chunk[] = [];
  /** The chunk that the destination has yet to finish. */
  #current: Chunk | undefined;
  /** Why the last write failed, if it did. */
  #error: unknown;
  readonly #waitingBytes: Record<Kind, number> = { own: 0, access: 0 };
  #timer: NodeJS.Timeout | undefined;
  /** The wait for a full output starts short, to keep up with a quick reader, and doubles up to a batch's age. */
  #retryAfter = 1;
  #dropped = 0;
  #reportAt = 0;
  #hasAccessLines = false;

  /** `onDropped` is called when there is room again to log how many lines were dropped. */
  constructor(fd: number, onDropped: (lines: number) => void) {
    // The destination's own retries would block the process, or in its asynchronous mode keep it alive for ever.
    this.#destination = destination({ dest: fd, sync: true, retryEAGAIN: () => false });
    this.#destination.on('error', (error) => (this.#error = error)).on('write', () => (this.#retryAfter = 1));
    this.#onDropped = onDropped;
  }

  /** Writes one of the gateway's own lines at once, and an access line with its batch. */
  write(kind: Kind, line: string): void {
    const bytes = Buffer.byteLength(line);
    if (this.#waitingBytes[kind] + bytes > MAX_WAITING_BYTES) {
      this.#countDropped(1);
      return;
    }
    let chunk = this.#queue.at(-1);
    if (kind === 'own' || chunk?.kind !== kind || chunk.bytes >= BATCH.bytes) {
      chunk = { kind, text: '', bytes: 0, lines: 0 };
      this.#queue.push(chunk);
    }
    chunk.text += line;
    chunk.bytes += bytes;
    chunk.lines += 1;
    this.#waitingBytes[kind] += bytes;
    this.#hasAccessLines ||= kind === 'access';
    if (kind === 'own' || chunk.bytes >= BATCH.bytes) this.#flush();
    else this.#timer ??= setTimeout(() => this.#flush(), BATCH.milliseconds).unref();
  }

  /**
   * Writes what it can as the process exits. The gateway's last line stays the last, after the count of dropped lines.
   * If access lines have filled the output and its reader has stopped, that line is returned, to be shown elsewhere.
   */
  finish(): string | undefined {
    const last = this.#queue.findLast(({ kind }) => kind === 'own');
    this.#queue = this.#queue.filter((chunk) => chunk !== last);
    this.#writeWithin(EXIT_WAIT_MS);
    for (const { kind, lines } of this.#queue) if (kind === 'access') this.#countDropped(lines);
    this.#queue = this.#queue.filter(({ kind }) => kind === 'own');
    const unwritten = last ?? (this.#current?.kind === 'own' ? this.#current : undefined);
    this.#report();
    if (last) this.#queue.push(last);
    const isFull = this.#writeWithin(EXIT_WAIT_MS) === 'full';
    return isFull && this.#hasAccessLines ? unwritten?.text : undefined;
  }

  #flush(): void {
    clearTimeout(this.#timer);
    const isDone = this.#writeQueue() === 'done';
    this.#timer = isDone ? undefined : setTimeout(() => this.#flush(), this.#retryAfter).unref();
    this.#retryAfter = Math.min(2 * this.#retryAfter, BATCH.milliseconds);
    // A reader that is always behind hears of its losses too, so long as the report itself would not be dropped.
    const hasRoom = this.#waitingBytes.own < MAX_WAITING_BYTES / 2;
    if (isDone || (hasRoom && performance.now() >= this.#reportAt)) this.#report();
  }

  /** A full disk is `broken`, and is tried again too, since it can be cleared. */
  #writeQueue(): 'done' | 'full' | 'broken' {
    for (;;) {
      // An empty write has the destination go on with what it holds.
      const isRetry = this.#current !== undefined;
      this.#current ??= this.#queue.shift();
      if (!this.#current) return 'done';
      this.#error = undefined;
      this.#destination.write(isRetry ? '' : this.#current.text);
      if (this.#error) return codeOf(this.#error) === 'EAGAIN' ? 'full' : 'broken';
      this.#waitingBytes[this.#current.kind] -= this.#current.bytes;
      this.#current = undefined;
    }
  }

  /** Blocks, since no timer fires once the process is exiting. */
  #writeWithin(milliseconds: number): 'done' | 'full' | 'broken' {
    const deadline = performance.now() + milliseconds;
    for (;;) {
      const result = this.#writeQueue();
      if (result !== 'full' || performance.now() >= deadline) return result;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, EXIT_RETRY_MS);
    }
  }

  #countDropped(lines: number): void {
    if (this.#dropped === 0) this.#reportAt = performance.now() + REPORT_EVERY_MS;
    this.#dropped += lines;
  }

  #report(): void {
    const lines = this.#dropped;
    this.#dropped = 0;
    if (lines > 0) this.#onDropped(lines);
  }
}
