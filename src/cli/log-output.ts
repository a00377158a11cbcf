// Writes the log without ever waiting for its reader, except for a moment at exit.
//
// Lines go out in order. Those that the reader has no room for wait in memory, where access lines and the gateway's own
// lines have an allowance each, so a flood of the first kind cannot cause the loss of the second. pino's destination
// has one allowance for all, and in its asynchronous mode it keeps the process alive for as long as writing fails.
import { writeSync } from 'node:fs';
import { codeOf } from '../gateway/errors.js';

/** For each kind of line, how much may wait. Later lines are dropped. */
const MAX_WAITING_BYTES = 4 * 2 ** 20;

/** Access lines are gathered up to this length or this age, so that many share one system call. */
const BATCH = { length: 32_768, milliseconds: 50 };

/** The wait for a full output starts short, to keep up with a quick reader, and doubles up to this. */
const LONGEST_RETRY_MS = 100;
const REPORT_EVERY_MS = 10_000;

/** At exit, all lines get this long. The gateway's own then get as long again. */
const EXIT_WAIT_MS = 500;
const EXIT_RETRY_MS = 5;

const NEWLINE = 0x0a;
const encoder = new TextEncoder();

type Kind = 'own' | 'access';

interface Chunk {
  readonly kind: Kind;
  /** Whole lines. */
  bytes: Uint8Array;
  written: number;
}

/** The log's way to a file descriptor. A pipe or a terminal must be in non-blocking mode. */
export class LogOutput {
  readonly #fd: number;
  readonly #onDropped: (lines: number) => void;
  #queue: Chunk[] = [];
  readonly #waitingBytes: Record<Kind, number> = { own: 0, access: 0 };
  #batch = '';
  readonly #batchTimer = setTimeout(() => this.#flush(), BATCH.milliseconds).unref();
  #retryTimer: NodeJS.Timeout | undefined;
  #retryAfter = 1;
  #dropped = 0;
  #reportAt = 0;
  #hasAccessLines = false;

  /** `onDropped` is called when there is room again to log how many lines were dropped. */
  constructor(fd: number, onDropped: (lines: number) => void) {
    this.#fd = fd;
    this.#onDropped = onDropped;
  }

  /** Writes one of the gateway's own lines, at once if there is room. */
  writeOwn(line: string): void {
    this.#queueBatch();
    this.#enqueue('own', line);
    this.#flush();
  }

  writeAccess(line: string): void {
    if (this.#batch === '') this.#batchTimer.refresh();
    this.#batch += line;
    if (this.#batch.length >= BATCH.length) this.#flush();
  }

  /**
   * Writes what it can as the process exits. The gateway's last line stays the last, after the count of dropped lines.
   * If access lines have filled the output and its reader has stopped, that line is returned, to be shown elsewhere.
   */
  finish(): Uint8Array | undefined {
    this.#queueBatch();
    const index = this.#queue.findLastIndex(({ kind, written }) => kind === 'own' && written === 0);
    const [last] = index < 0 ? [] : this.#queue.splice(index, 1);
    this.#writeWithin(EXIT_WAIT_MS);
    this.#dropAccessLines();
    this.#report();
    if (last) this.#queue.push(last);
    const isFull = this.#writeWithin(EXIT_WAIT_MS) === 'full';
    return isFull && this.#hasAccessLines ? last?.bytes : undefined;
  }

  #queueBatch(): void {
    if (this.#batch === '') return;
    this.#hasAccessLines = true;
    this.#enqueue('access', this.#batch);
    this.#batch = '';
  }

  #enqueue(kind: Kind, lines: string): void {
    const bytes = encoder.encode(lines);
    if (this.#waitingBytes[kind] + bytes.length > MAX_WAITING_BYTES) {
      this.#countDropped(bytes);
      return;
    }
    this.#waitingBytes[kind] += bytes.length;
    this.#queue.push({ kind, bytes, written: 0 });
  }

  #flush(): void {
    this.#queueBatch();
    clearTimeout(this.#retryTimer);
    const isDone = this.#writeQueue() === 'done';
    if (!isDone) {
      this.#retryTimer = setTimeout(() => this.#flush(), this.#retryAfter).unref();
      this.#retryAfter = Math.min(2 * this.#retryAfter, LONGEST_RETRY_MS);
    }
    // A reader that is always behind hears of its losses too, so long as the report itself would not be dropped.
    const hasRoom = this.#waitingBytes.own < MAX_WAITING_BYTES / 2;
    if (isDone || (hasRoom && performance.now() >= this.#reportAt)) this.#report();
  }

  /** A closed pipe or a full disk is `broken`. It is tried again too, since a disk can be cleared. */
  #writeQueue(): 'done' | 'full' | 'broken' {
    try {
      for (let chunk = this.#queue[0]; chunk; chunk = this.#queue[0]) {
        const written = writeSync(this.#fd, chunk.bytes, chunk.written);
        chunk.written += written;
        this.#waitingBytes[chunk.kind] -= written;
        this.#retryAfter = 1;
        if (chunk.written === chunk.bytes.length) this.#queue.shift();
      }
      return 'done';
    } catch (error) {
      return codeOf(error) === 'EAGAIN' ? 'full' : 'broken';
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

  /** A line that is partly written is kept, or the next line would be joined to it. */
  #dropAccessLines(): void {
    for (const chunk of this.#queue) {
      if (chunk.kind === 'own') continue;
      const end = chunk.written === 0 ? 0 : chunk.bytes.indexOf(NEWLINE, chunk.written - 1) + 1;
      this.#countDropped(chunk.bytes.subarray(end));
      chunk.bytes = chunk.bytes.subarray(0, end);
    }
    this.#queue = this.#queue.filter(({ bytes, written }) => written < bytes.length);
  }

  #countDropped(lines: Uint8Array): void {
    if (this.#dropped === 0) this.#reportAt = performance.now() + REPORT_EVERY_MS;
    for (let at = lines.indexOf(NEWLINE); at >= 0; at = lines.indexOf(NEWLINE, at + 1)) this.#dropped += 1;
  }

  #report(): void {
    const lines = this.#dropped;
    this.#dropped = 0;
    if (lines > 0) this.#onDropped(lines);
  }
}
