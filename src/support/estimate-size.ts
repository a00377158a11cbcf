// Estimates the memory that values hold, with a bounded amount of work.
//
// A small value is measured whole. A large one is sampled: of 1,000 rows, 4 are measured, and their sum is scaled up.
// That is right for rows that are alike, but it misses the one row that holds an attachment. So some samples are checked
// against a thorough measurement. When they prove wrong, the values that follow are all measured thoroughly.

import { type Clock, randomOf } from './clock.js';

/** How many `items` of each collection are read. After so many `objects`, just one value of each object is read. */
interface Effort {
  readonly items: number;
  readonly objects: number;
}

const QUICK: Effort = { items: 4, objects: 512 };
const THOROUGH: Effort = { items: 16_384, objects: 65_536 };

/** A record's fields are not alike, so at least this many are read. */
const FIELDS = 32;
const DEPTH = 32;

/** The share of samples that are checked. On 1,000 rows, the checks then cost about as much as the samples. */
const CHECKED_SHARE = 1 / 128;
/** How many samples in a row are checked: at first, and after samples have proved wrong. */
const FIRST_CHECKS = 8;
const CHECKS_AFTER_ERROR = 1_000;
/** Samples are wrong if the recent ones are off by this factor in sum. Errors that cancel out do no harm to a limit. */
const TOLERANCE = 1.5;
/** The weight that the earlier checks keep in that sum, at each new one. */
const DECAY = 7 / 8;

const OBJECT_BYTES = 48;
const FIELD_BYTES = 16;
const SMALL_BYTES = 512;

/** Sizes the values of one source, and learns whether they can be sampled. `clock` picks the samples. */
export class SizeEstimator {
  readonly #clock: Clock;
  #checks = 0;
  /** Every sample is checked until there have been this many checks. */
  #checksDue = FIRST_CHECKS;
  /** The recent checks' sums of bytes. */
  #sampled = 0;
  #measured = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The approximate size of `value` in bytes. It calls no getter of a field, and never throws. */
  sizeOf(value: unknown): number {
    const quick = new Measurement(QUICK, this.#clock);
    const estimate = quick.sizeOf(value, 0);
    if (quick.isWhole || !this.#needsCheck(estimate)) return estimate;

    const bytes = new Measurement(THOROUGH, this.#clock).sizeOf(value, 0);
    this.#sampled = DECAY * this.#sampled + estimate;
    this.#measured = DECAY * this.#measured + bytes;
    const isWrong = this.#measured > TOLERANCE * this.#sampled || this.#sampled > TOLERANCE * this.#measured;
    if (++this.#checks >= FIRST_CHECKS && isWrong) this.#checksDue = this.#checks + CHECKS_AFTER_ERROR;
    return bytes;
  }

  #needsCheck(estimate: number): boolean {
    // A sample that happens on the one huge row makes every row look huge.
    const isUnusual = estimate > this.#measured;
    return this.#checks < this.#checksDue || isUnusual || randomOf(this.#clock) < CHECKED_SHARE;
  }
}

/** One walk through a value. */
class Measurement {
  /** Whether nothing was left out of a sample. */
  isWhole = true;
  readonly #effort: Effort;
  readonly #clock: Clock;
  #objects = 0;
  /** The objects that may be in a cycle, or are too large to count twice. To list them all would take a third longer. */
  #seen: Set<object> | undefined;

  constructor(effort: Effort, clock: Clock) {
    this.#effort = effort;
    this.#clock = clock;
  }

  sizeOf(value: unknown, depth: number): number {
    // A string takes one or two bytes for each character, and does not tell which.
    if (typeof value === 'string') return 2 * value.length;
    if (!isObject(value) || depth > DEPTH || this.#seen?.has(value)) return 0;
    this.#objects++;
    try {
      const bytes = this.#sizeOfObject(value, depth);
      if (bytes > SMALL_BYTES) this.#remember(value);
      return bytes;
    } catch {
      // It is a proxy that refuses to be inspected.
      return OBJECT_BYTES;
    }
  }

  #sizeOfObject(object: object, depth: number): number {
    const { items } = this.#effort;
    if (Array.isArray(object)) return this.#sizeOfValues(object, undefined, items, depth);
    // A view keeps all of its buffer alive.
    if (ArrayBuffer.isView(object)) return OBJECT_BYTES + this.sizeOf(object.buffer, depth);
    // Not `instanceof`, which fails for a value from another realm.
    const kind = (object as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
    if (kind === 'ArrayBuffer' || kind === 'SharedArrayBuffer') return (object as ArrayBuffer).byteLength;
    if (kind === 'Blob' || kind === 'File') return (object as Blob).size;
    if (kind === 'Map' || kind === 'Set') return this.#sizeOfEntries(object as Map<unknown, unknown>, kind, depth);
    // An HTTP client's answer points to its request and its socket, and through them to much that it does not own.
    if (depth > 0 && isNodeStream(object)) return OBJECT_BYTES;
    return this.#sizeOfValues(Object.keys(object), object, Math.max(items, FIELDS), depth);
  }

  /** `list` holds the values, or their names in `record`. A random one is read from each of `most` equal ranges. */
  #sizeOfValues(list: readonly unknown[], record: object | undefined, most: number, depth: number): number {
    const count = list.length;
    const read = this.#howMany(count, most);
    let bytes = 0;
    for (let range = 0; range < read; range++) {
      const item = list[read === count ? range : Math.floor(((range + randomOf(this.#clock)) * count) / read)];
      const value = record ? Object.getOwnPropertyDescriptor(record, item as string)?.value : item;
      if (isObject(value)) this.#remember(record ?? list);
      bytes += this.sizeOf(value, depth + 1);
    }
    return scaled(bytes, read, count);
  }

  /** A map or a set can only be read from the start. */
  #sizeOfEntries(collection: Map<unknown, unknown>, kind: 'Map' | 'Set', depth: number): number {
    const read = this.#howMany(collection.size, this.#effort.items);
    this.#remember(collection);
    let left = read;
    let bytes = 0;
    for (const [key, value] of collection.entries()) {
      if (left-- === 0) break;
      // A set gives each of its values as the key too.
      bytes += FIELD_BYTES + this.sizeOf(key, depth + 1) + (kind === 'Map' ? this.sizeOf(value, depth + 1) : 0);
    }
    return scaled(bytes, read, collection.size);
  }

  #howMany(count: number, most: number): number {
    const read = Math.min(count, this.#objects < this.#effort.objects ? most : 1);
    if (read < count) this.isWhole = false;
    return read;
  }

  #remember(object: object): void {
    this.#seen ??= new Set();
    this.#seen.add(object);
  }
}

/** The size of an object with `count` values, if `read` of them take `bytes`. */
function scaled(bytes: number, read: number, count: number): number {
  return OBJECT_BYTES + count * FIELD_BYTES + (bytes && Math.ceil((bytes * count) / read));
}

function isNodeStream(object: object): boolean {
  return typeof Object.getPrototypeOf(object)?.pipe === 'function';
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
