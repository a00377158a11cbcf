import { readRegularFile } from '../files.js';
import { type HeaderSource, headerValueIn } from '../service/service-headers.js';
import type { Scheme } from './schemes.js';

const REREAD_AFTER = 1_000;

/** One of a route's secrets. If it is in a file, it follows that file, as a header's value does. */
export class Secret {
  readonly #file: string | undefined;
  readonly #scheme: Scheme;
  readonly #warn: (message: string) => void;
  #key: Buffer;
  #readAt = performance.now();
  #isUnreadable = false;

  constructor(source: HeaderSource, scheme: Scheme, warn: (message: string) => void) {
    this.#file = typeof source === 'string' ? undefined : source.file;
    this.#scheme = scheme;
    this.#warn = warn;
    this.#key = scheme.keyOf(typeof source === 'string' ? source : source.value);
  }

  get key(): Buffer {
    if (this.#file !== undefined && performance.now() - this.#readAt >= REREAD_AFTER) this.#reread(this.#file);
    return this.#key;
  }

  #reread(file: string): void {
    this.#readAt = performance.now();
    try {
      this.#key = this.#scheme.keyOf(headerValueIn(readRegularFile(file)));
      this.#isUnreadable = false;
    } catch (error) {
      if (this.#isUnreadable) return;
      this.#isUnreadable = true;
      this.#warn(`A secret keeps its last value, since ${file} cannot be used: ${(error as Error).message}`);
    }
  }
}
