import type { Fallback } from '../client/fallback.js';
import type { Context } from './context.js';
import type { Path } from './mistakes.js';
import { ValueError } from './values.js';

const STATUSES_WITHOUT_BODY = new Set([204, 205, 304]);

/** Refuses a fallback that could not be sent as it is written. Otherwise that would first show in an outage. */
export function checkFallback({ status = 200, json, body }: Fallback, at: Path, context: Context): void {
  if (json !== undefined && body !== undefined) context.refuse(at, 'has both json and body; keep one');
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    context.refuse([...at, 'status'], 'is not valid; give a status from 200 to 599');
  }
  if (STATUSES_WITHOUT_BODY.has(status) && (json !== undefined || body)) {
    const problem = `cannot be sent with the status ${status}, which has no body; remove it, or give another status`;
    context.refuse([...at, json === undefined ? 'body' : 'json'], problem);
  }
  try {
    JSON.stringify(json, refuseLoss);
  } catch (error) {
    context.refuse([...at, 'json'], error instanceof ValueError ? error.message : 'is too large; shorten it');
  }
}

/** A replacer that throws for the YAML values that `JSON.stringify` would silently turn into something else. */
function refuseLoss(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // `value` has already been through its `toJSON`.
  const given = this[key];
  if (typeof given === 'number' && !Number.isFinite(given)) {
    throw new ValueError('has .inf or .nan, which JSON cannot hold; give a number, or put it in quotes');
  }
  if (given instanceof Set || given instanceof Map || given instanceof Uint8Array) {
    throw new ValueError('has a !!set, !!omap or !!binary, which JSON cannot hold; give a list, a mapping or text');
  }
  return value;
}
