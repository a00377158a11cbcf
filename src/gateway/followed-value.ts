import { readRegularFile } from './files.js';

/** A header's value or a secret, or the file that holds it, with the value that it had when the config was read. */
export type HeaderSource = string | { readonly file: string; readonly value: string };

const REREAD_AFTER = 1_000;

/** Whether this text can be sent as a header's value, and be read the same by every server. */
export function isHeaderValue(text: string): boolean {
  return /^[\t -~]+$/.test(text);
}

/** A file's text without the BOM and the line end that editors add. Throws if that is no header's value. */
export function headerValueIn(bytes: Buffer): string {
  const value = bytes.toString().trim();
  if (!isHeaderValue(value)) throw new Error('it does not hold one line of ASCII text');
  return value;
}

/** A value of the config that follows its file, if it has one, so that it can change without a reload. */
export class FollowedValue<T> {
  readonly #file: string | undefined;
  readonly #parse: (text: string) => T;
  readonly #warn: (problem: string) => void;
  #value: T;
  #readAt = performance.now();
  #isUnreadable = false;

  /** `parse` may throw. `warn` gets the rest of a sentence that the value's name begins. */
  constructor(source: HeaderSource, parse: (text: string) => T, warn: (problem: string) => void) {
    this.#file = typeof source === 'string' ? undefined : source.file;
    this.#parse = parse;
    this.#warn = warn;
    this.#value = parse(typeof source === 'string' ? source : source.value);
  }

  /** Reads synchronously, so that the first request after a quiet night carries no expired token. */
  current(): T {
    if (this.#file !== undefined && performance.now() - this.#readAt >= REREAD_AFTER) this.#reread(this.#file);
    return this.#value;
  }

  #reread(file: string): void {
    this.#readAt = performance.now();
    try {
      this.#value = this.#parse(headerValueIn(readRegularFile(file)));
      this.#isUnreadable = false;
    } catch (error) {
      // A file that is being replaced is missing or empty for a moment.
      if (this.#isUnreadable) return;
      this.#isUnreadable = true;
      this.#warn(`keeps its last value, since ${file} cannot be used: ${(error as Error).message}`);
    }
  }
}
