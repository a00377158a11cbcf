import { readRegularFile } from '../files.js';
import { type RawHeaders, withHeader } from '../headers.js';

/** A header's value, or the file that holds it, with the value that it had when the config was read. */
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

/** The headers that a service gets on every request, in place of any that the client sent under those names. */
export class ServiceHeaders {
  readonly #values = new Map<string, string>();
  readonly #files = new Map<string, string>();
  readonly #unreadable = new Set<string>();
  readonly #warn: (message: string) => void;
  #readAt = performance.now();

  constructor(sources: Readonly<Record<string, HeaderSource>>, warn: (message: string) => void) {
    this.#warn = warn;
    for (const [name, source] of Object.entries(sources)) {
      const key = name.toLowerCase();
      this.#values.set(key, typeof source === 'string' ? source : source.value);
      if (typeof source !== 'string') this.#files.set(key, source.file);
    }
  }

  addTo(headers: RawHeaders): RawHeaders {
    if (this.#files.size > 0 && performance.now() - this.#readAt >= REREAD_AFTER) this.#reread();
    let result = headers;
    for (const [key, value] of this.#values) result = withHeader(result, key, value);
    return result;
  }

  /** Reads synchronously, before the request is sent, so that the first after a quiet night carries no expired token. */
  #reread(): void {
    this.#readAt = performance.now();
    for (const [key, file] of this.#files) {
      try {
        this.#values.set(key, headerValueIn(readRegularFile(file)));
        this.#unreadable.delete(key);
      } catch (error) {
        // A file that is being replaced is missing or empty for a moment.
        if (this.#unreadable.has(key)) continue;
        this.#unreadable.add(key);
        this.#warn(`The header ${key} keeps its last value, since ${file} cannot be used: ${(error as Error).message}`);
      }
    }
  }
}
