/** Follows a stream's bytes, in order to end it between two of its parts. */
export abstract class Boundaries {
  #isEnding = false;

  /** Whether the stream was told to end, and has reached a boundary. */
  get hasEnded(): boolean {
    return this.#isEnding && this.isAtBoundary();
  }

  endAtNext(): void {
    this.#isEnding = true;
  }

  /** Gives the part of `chunk` that comes before the stream's end. */
  take(chunk: Buffer): Buffer {
    let offset = 0;
    while (offset < chunk.length && !this.hasEnded) offset = this.advance(chunk, offset);
    return offset === chunk.length ? chunk : chunk.subarray(0, offset);
  }

  protected abstract isAtBoundary(): boolean;

  /** Reads on from `offset`, no further than the next boundary, and returns the new offset. */
  protected abstract advance(chunk: Buffer, offset: number): number;
}

const [LF, CR, COLON] = Buffer.from('\n\r:');

/** An empty line ends an event. A comment, which starts with a colon, begins none. */
export class EventBoundaries extends Boundaries {
  #isInEvent = false;
  #previous = LF;

  protected isAtBoundary(): boolean {
    return !this.#isInEvent && isLineEnd(this.#previous);
  }

  protected advance(chunk: Buffer, offset: number): number {
    const first = chunk[offset];
    const endsCrLf = first === LF && this.#previous === CR;
    if (isLineEnd(this.#previous) && !endsCrLf && first !== COLON) this.#isInEvent = !isLineEnd(first);
    let last = offset;
    while (last < chunk.length - 1 && !isLineEnd(chunk[last])) last += 1;
    if (chunk[last] === CR && chunk[last + 1] === LF) last += 1;
    this.#previous = chunk[last];
    return last + 1;
  }
}

function isLineEnd(byte: number | undefined): boolean {
  return byte === LF || byte === CR;
}

const CLOSE_OPCODE = 8;

/** The frames that a WebSocket's server sends, which have no mask (RFC 6455 §5.2). */
export class FrameBoundaries extends Boundaries {
  hasCloseFrame = false;
  #headerBytesRead = 0;
  /** The bytes of an extended length that have yet to come. */
  #lengthBytesLeft = 0;
  #payloadLeft = 0;

  protected isAtBoundary(): boolean {
    return this.#headerBytesRead === 0;
  }

  protected advance(chunk: Buffer, offset: number): number {
    const count = this.#hasHeader() ? Math.min(this.#payloadLeft, chunk.length - offset) : 1;
    if (this.#hasHeader()) this.#payloadLeft -= count;
    else this.#readHeader(chunk[offset] as number);
    if (this.#hasHeader() && this.#payloadLeft === 0) this.#headerBytesRead = 0;
    return offset + count;
  }

  #hasHeader(): boolean {
    return this.#headerBytesRead >= 2 && this.#lengthBytesLeft === 0;
  }

  #readHeader(byte: number): void {
    this.#headerBytesRead += 1;
    if (this.#headerBytesRead === 1) {
      this.hasCloseFrame ||= (byte & 0x0f) === CLOSE_OPCODE;
    } else if (this.#headerBytesRead === 2) {
      // 126 and 127 say that the length follows, in two bytes or in eight.
      const length = byte & 0x7f;
      if (length < 126) this.#payloadLeft = length;
      else this.#lengthBytesLeft = length === 126 ? 2 : 8;
    } else {
      this.#payloadLeft = this.#payloadLeft * 256 + byte;
      this.#lengthBytesLeft -= 1;
    }
  }
}
