import { BacklogError } from './errors.js';
import type { Message, Payload } from './store.js';

export const LARGEST_PAYLOAD = 64 * 2 ** 20;
export const DEEPEST_NESTING = 500;
const LARGEST_RESULT = 4 * 2 ** 10;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** Takes a copy, so that what the caller does to its object afterwards changes no delivery. */
export function encodePayload(backlog: string, value: unknown): Payload {
  const refuse = (problem: string): never => {
    throw new BacklogError(backlog, 'INVALID_PAYLOAD', `cannot keep this payload: ${problem}`);
  };

  let payload: Payload;
  if (tagOf(value) === 'Uint8Array') {
    const format = globalThis.Buffer?.isBuffer(value) ? 'buffer' : 'bytes';
    payload = { format, bytes: new Uint8Array(value as Uint8Array) };
  } else {
    const change = changeByJson(value, []);
    if (change) refuse(`payload${change}; send JSON values or bytes`);
    payload = { format: 'json', bytes: encoder.encode(JSON.stringify(value)) };
  }
  if (payload.bytes.length > LARGEST_PAYLOAD) refuse(`it has ${payload.bytes.length} bytes, and the limit is 64 MiB`);
  return payload;
}

export function decodePayload({ format, bytes }: Payload): unknown {
  if (format === 'json') return JSON.parse(decoder.decode(bytes));
  return (format === 'buffer' && globalThis.Buffer?.from(bytes)) || new Uint8Array(bytes);
}

/** The JSON that is kept for what the option `result` gave. It throws if that cannot be kept as it is. */
export function encodeResult(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const change = changeByJson(value, []);
  if (change) throw new TypeError(`result()${change}; give a JSON value`);
  const json = JSON.stringify(value);
  if (encoder.encode(json).length > LARGEST_RESULT) throw new RangeError('result() is over 4 KiB; pick fewer fields');
  return json;
}

/** Whether two sends with one id are a repeat, and not a conflict. */
export function isSameMessage(a: Message, b: Message): boolean {
  return a.key === b.key && isSamePayload(a.payload, b.payload);
}

/** The order of an object's fields makes no difference. */
export function isSamePayload(a: Payload, b: Payload): boolean {
  if (a.format === 'json' || b.format === 'json') return a.format === b.format && canonical(a) === canonical(b);
  return hasSameBytes(a, b);
}

export function hasSameBytes(a: Payload, b: Payload): boolean {
  return a.bytes.length === b.bytes.length && a.bytes.every((byte, index) => byte === b.bytes[index]);
}

function canonical(payload: Payload): string {
  return JSON.stringify(decodePayload(payload), (_, value: unknown) =>
    tagOf(value) === 'Object'
      ? Object.fromEntries(Object.entries(value as object).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

/** Describes the first part of `value` that JSON would change, such as `.items[2] is undefined, which JSON drops`. */
function changeByJson(value: unknown, parents: object[]): string | undefined {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : ` is ${value}, which JSON turns into null`;
  if (value === undefined) return ' is undefined, which JSON drops';
  if (typeof value !== 'object') return ` is a ${typeof value}, which JSON cannot hold`;
  if (!isPlain(value)) return ` is an instance of ${value.constructor?.name || 'a class'}, which JSON would change`;
  if (parents.includes(value)) return ' contains itself';
  if (parents.length >= DEEPEST_NESTING) return ` is nested more than ${DEEPEST_NESTING} deep`;

  parents.push(value);
  for (const [name, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    // A field that is `undefined` reads the same once JSON has left it out. In an array it would become `null`.
    if (item === undefined && typeof name === 'string') continue;
    const change = changeByJson(item, parents);
    if (change) return (typeof name === 'number' ? `[${name}]` : `.${name}`) + change;
  }
  parents.pop();
  return undefined;
}

/** It avoids `instanceof`, since a test runner's sandbox has an `Object` of its own. */
function isPlain(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}
