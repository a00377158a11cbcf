import type { Payload } from '../../backlog/store.js';

/** What a routine gives back. */
export interface Reply<Lists> {
  readonly lists: Lists;
  /** The payloads that it attached, by `seq`. */
  readonly payloads: ReadonlyMap<number, Payload>;
}

export function payloadIn({ payloads }: Reply<unknown>, seq: number): Payload {
  const payload = payloads.get(seq);
  if (!payload) throw new Error(`entry ${seq} has lost its payload`);
  return payload;
}
