// Estimates the memory that a value holds, with a bounded amount of work.
//
// A small value is measured whole. A large one is sampled: of 10,000 rows, 256 are measured, and their sum is scaled up.
// The samples are random, so that the errors of many estimates cancel out even if all the values have one shape.

import { type Clock, monotonicClock, randomOf } from './clock.js';

/** How many objects are measured at each depth. Each object divides its part of this budget among the objects in it. */
const BREADTH = 256;
const DEPTH = 32;

/** At least this many of an object's fields are read. A larger budget adds to that. */
const FIELDS = 32;

const OBJECT_BYTES = 48;
const FIELD_BYTES = 16;

/** The approximate size of `value` in bytes. It calls no getter of a field, and never throws. `clock` picks the samples. */
export function estimateSize(value: unknown, clock: Clock = monotonicClock): number {
  return isObject(value) ? sizeOfObject(value, BREADTH, 0, clock) : sizeOfPrimitive(value);
}

function sizeOfPrimitive(value: unknown): number {
  // A string takes one or two bytes for each character, and does not tell which.
  return typeof value === 'string' ? 2 * value.length : 0;
}

function sizeOfObject(object: object, budget: number, depth: number, clock: Clock, seen?: Set<object>): number {
  if (depth > DEPTH || seen?.has(object)) return 0;
  seen?.add(object);
  try {
    // A view keeps all of its buffer alive.
    if (ArrayBuffer.isView(object)) return OBJECT_BYTES + sizeOfObject(object.buffer, budget, depth, clock, seen);
    const kind = kindOf(object);
    if (kind === 'ArrayBuffer' || kind === 'SharedArrayBuffer') return (object as ArrayBuffer).byteLength;
    if (kind === 'Blob' || kind === 'File') return (object as Blob).size;
    // An HTTP client's answer points to its request and its socket, and through them to much that it does not own.
    if (depth > 0 && isNodeStream(object)) return OBJECT_BYTES;

    const { count, values } = fieldsOf(object, kind, FIELDS + 4 * budget, clock);
    let bytes = 0;
    const inner: object[] = [];
    for (const value of values) {
      if (isObject(value)) inner.push(value);
      else bytes += sizeOfPrimitive(value);
    }
    if (inner.length > 0) bytes += sizeOfAll(inner, budget, depth + 1, clock, seen ?? new Set([object]));
    return OBJECT_BYTES + count * FIELD_BYTES + Math.ceil(bytes && (bytes * count) / values.length);
  } catch {
    // It is a proxy that refuses to be inspected.
    return OBJECT_BYTES;
  }
}

function sizeOfAll(objects: object[], budget: number, depth: number, clock: Clock, seen: Set<object>): number {
  const chosen = sample(objects, budget, clock);
  let bytes = 0;
  for (const object of chosen) bytes += sizeOfObject(object, Math.floor(budget / chosen.length), depth, clock, seen);
  return (bytes * objects.length) / chosen.length;
}

/** How many values an object holds, and about `most` of them. */
function fieldsOf(object: object, kind: string, most: number, clock: Clock): { count: number; values: unknown[] } {
  if (Array.isArray(object)) return { count: object.length, values: sample(object, most, clock) };
  if (kind === 'Map' || kind === 'Set') {
    // These can only be read from the start. A set gives each of its values as the key too.
    const collection = object as Map<unknown, unknown>;
    const values: unknown[] = [];
    for (const [key, value] of collection.entries()) {
      if (values.push(key, kind === 'Map' ? value : undefined) >= most) break;
    }
    return { count: 2 * collection.size, values };
  }
  const keys = Object.keys(object);
  const values = sample(keys, most, clock).map((key) => Object.getOwnPropertyDescriptor(object, key)?.value);
  return { count: keys.length, values };
}

/** All the items if there are at most `most`, or else a random one from each of `most` equal ranges. */
function sample<T>(items: T[], most: number, clock: Clock): T[] {
  if (items.length <= most) return items;
  const step = items.length / most;
  const chosen: T[] = [];
  for (let index = 0; index < most; index++) chosen.push(items[Math.floor((index + randomOf(clock)) * step)] as T);
  return chosen;
}

/** Not `instanceof`, which fails for a value from another realm. */
function kindOf(object: object): string {
  return (object as { [Symbol.toStringTag]?: string })[Symbol.toStringTag] ?? '';
}

function isNodeStream(object: object): boolean {
  return 'pipe' in object && typeof Object.getPrototypeOf(object)?.pipe === 'function';
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
